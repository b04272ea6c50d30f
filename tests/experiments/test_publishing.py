"""What `run` writes for a paper: several models, pooled seeds, charts and results by question."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path
from statistics import stdev

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scripted import copy_nearest_demo, first_option
from stories import careful_reader, story

import sourcewise
from sourcewise.cli.run import SeveralModelFlags
from sourcewise.experiments.suite.report import file_name
from sourcewise.experiments.tracking.charts import Result, charts_of, frontier
from sourcewise.experiments.tracking.models import save_model
from sourcewise.lm.calls.model import engine_of
from sourcewise.local.lora import Card, Lora

STUDY = 'data = "questions.csv"\nprograms = "structgpt"\noptimizers = "labels"\n'


def read_csv(name):
    with Path(name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_each_model_has_its_own_rows_baseline_and_files(cli, write, questions, server):
    server.script = lambda call: copy_nearest_demo(call) if call.body["model"] == "scripted" else first_option(call)
    command = ["run", write("study.toml", STUDY), "--out", "out", "--no-track", *server.flags, "--model", "org/dull"]
    assert cli(*command, "--dry-run", "--json").json["usage"]["calls"] >= 2 * 3 * 8
    assert not server.calls

    result = cli(*command)
    rows = {(row["model"], row["optimizer"]): row for row in read_csv("out/results.csv") if row["program"] != "direct"}
    assert rows["scripted", "labels"]["vs_zero_shot_verdict"] == "better"
    assert float(rows["org/dull", "labels"]["vs_zero_shot"]) == 0
    assert "| org/dull | structgpt | labels |" in result.out
    assert "different models" not in result.out
    assert sourcewise.load_program("out/org_dull-structgpt-labels.json").provenance["student"] == "org/dull"

    again = cli("score", questions, "--predictions", "out/scripted-structgpt-labels.jsonl", "--no-track", "--json")
    assert again.json["score"] == float(rows["scripted", "labels"]["score"])
    assert json.loads(Path("out/scripted-direct-zero-shot.jsonl").read_text().splitlines()[0])["model"] == "scripted"
    assert {path.name for path in Path("out").glob("*.png")} == {"scores.png", "score_against_tokens.png"}


def test_seeds_are_pooled_and_each_question_counts_once(write, questions, server, model):
    server.script = lambda call: copy_nearest_demo(call) if len(server.calls) <= 3 * 8 else first_option(call)
    report = sourcewise.run(write("study.toml", f"{STUDY}seeds = [0, 1]"), model=model, track=False).to_dict()
    *_, zero_shot, first, second = report["rows"]
    pooled = report["pooled"][-1]
    assert first["score"] > second["score"]
    assert (len(report["pooled"]), pooled["seeds"], pooled["n"]) == (3, 2, 8)
    assert pooled["score"] == pytest.approx((first["score"] + second["score"]) / 2)
    assert pooled["spread"] == pytest.approx(stdev([first["score"], second["score"]]))
    assert pooled["vs_zero_shot"] == pytest.approx(pooled["score"] - zero_shot["score"])
    assert pooled["high"] - pooled["low"] > first["high"] - first["low"]


def test_equal_readagent_rows_cost_the_same_and_reading_stands_apart(write, server, model):
    write("book.txt", story(2000))
    write("q.csv", "question,answer,source\nWho came?,rain,book.txt\nWho left?,wind,book.txt\n")
    server.script = careful_reader
    study = 'data = "q.csv"\nbaseline = "readagent"\nprograms = ["readagent", {program = "readagent", name = "again"}]'
    report = sourcewise.run(write("study.toml", study), model=model, track=False)
    first, second = report.to_dict()["pooled"]
    assert first["tokens_per_question"] == second["tokens_per_question"] > 0
    assert report.rows[0].run.usage.tokens - report.rows[1].run.usage.tokens == first["reading_tokens"] > 0
    assert "| Tokens to read |" in report.markdown()


@pytest.mark.parametrize(("prices", "is_drawn"), [((0.0, 0.002), True), ((None, 0.002), False), ((0.0, 0.0), False)])
def test_prices_are_charted_only_if_all_are_known(prices, is_drawn):
    results = [Result("$a_b$", 0.5, (0.3, 0.7), 100, price, True, []) for price in prices]
    assert ("score_against_price.png" in charts_of(results, "f1")) == is_drawn


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
def test_the_frontier_is_the_points_that_nothing_beats(points):
    def is_beaten(point):
        return any(other != point and other[0] <= point[0] and other[1] >= point[1] for other in points)

    assert frontier(points) == sorted({point for point in points if not is_beaten(point)})


def test_runs_with_long_names_get_files_of_their_own():
    names = {file_name("é" * 300 + end, ".jsonl") for end in "ab"}
    assert [len(name.encode()) < 255 for name in names] == [True, True]


def test_the_manuals_gate_passes_the_accepted_program_and_fails_a_worse_one(cli, questions, server, home, monkeypatch):
    manual = (ROOT / "docs" / "comparing.md").read_text().partition("## Gating a program in CI")[2]
    accept, *gate = (shlex.split(line) for line in re.findall(r"^sourcewise (.*)", manual, re.MULTILINE))

    def status_of(command):
        return cli(*command, *(["--no-track", *server.flags] if command[0] == "eval" else [])).status

    server.script = copy_nearest_demo
    cli("compile", questions, "--optimizer", "labels", "--out", "program.json", "--no-track", *server.flags)
    assert status_of(accept) == 0
    monkeypatch.setenv("SOURCEWISE_HOME", str(home.with_name("ci")))
    assert list(map(status_of, gate)) == [0, 0, 0]
    sourcewise.save_program(sourcewise.load_program("auto"), "program.json")
    assert list(map(status_of, gate)) == [0, 0, 1]


def test_a_model_carries_its_adapter(tmp_path, home):
    name = "base_model.model.model.layers.0.self_attn.q_proj"
    factors = {f"{name}.lora_{side}.weight": np.ones((2, 2), np.float16) for side in "AB"}
    lora = Lora.of(factors, Card(model="some/model", head_size=2, scales={"q_proj": 1}, signatures=["WriteSql"]))
    program = sourcewise.load_program("structgpt")
    program.stages()["database.write"].lora = lora
    (tmp_path / "scratch").mkdir()
    model = save_model(program, tmp_path / "scratch").rename(tmp_path / "elsewhere")
    shutil.rmtree(home)
    shutil.rmtree(tmp_path / "scratch")
    loaded = sourcewise.load_program(model / "data" / "program.json")
    assert loaded.stages()["database.write"].lora.path == model / "data" / lora.name


@pytest.mark.parametrize(("first", "is_on_the_server"), [("served", False), ("openai/served", True)])
def test_a_providers_name_stays_on_the_server_unless_another_model_is_there(server, first, is_on_the_server):
    flags = SeveralModelFlags(model=[first, "openai/gpt-4.1"], base_url=server.url)
    models = flags.call(lambda model, threads: model)
    assert [engine_of(lm).options["base_url"] for lm in models] == [
        server.url,
        server.url if is_on_the_server else None,
    ]
