"""An outage gives no verdict, and a verdict says what besides the program could explain it."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from scripted import Reply, by_stage

import sourcewise
from sourcewise.experiments.tracking.connection import open_experiment

DOWN = Reply("down", 500)


def number_in(call):
    return int(re.search(r"What is (\d+)\?", call.question.rpartition("Question:")[2])[1])


def knowing(call):
    return f"SELECT {number_in(call)}"


def failing_on_a_third(call):
    return DOWN if number_in(call) % 3 == 0 else knowing(call)


@pytest.fixture
def sums(write, shop, server):
    server.script = knowing
    return write("sums.csv", "question,answer,source\n" + "".join(f"What is {n}?,{n},shop.db\n" for n in range(1, 31)))


@pytest.fixture
def evaluate(cli, server, sums):
    def evaluated(name, *flags, script=knowing, track="--no-track"):
        server.script = script
        server.calls.clear()
        return cli("eval", sums, "--name", name, "--threads", 1, track, *server.flags, *flags)

    return evaluated


def test_an_outage_gives_no_verdict_and_only_its_questions_are_asked_again(cli, evaluate, server):
    evaluate("a", "--no-cache")
    stricken = evaluate("b", "--no-cache", script=failing_on_a_third)
    assert "b: no score, since 10 of 30 questions met an outage" in stricken.out
    assert "%" not in stricken.out
    for pair in (("a", "b"), ("b", "a")):
        gate = cli("compare", *pair, "--fail-on-worse")
        assert (gate.status, "No verdict" in gate.out, "10 of 30" in gate.out, "points" in gate.out) == (3, 1, 1, 0)
    found = cli("compare", "a", "b", "--json").json
    assert (found["verdict"], found["n"], found["losses"], found["b"]["unanswered"]) == ("no verdict", 20, 0, 10)

    again = evaluate("b", "--no-cache", "--json").json
    assert sorted(map(number_in, server.calls)) == list(range(3, 31, 3))
    assert (again["run_id"], again["n"], again["score"]) == (found["b"]["run_id"], 30, 1)
    gate = cli("compare", "a", "b", "--fail-on-worse")
    assert (gate.status, "no clear difference" in gate.out, "Warning" in gate.out) == (0, True, False)


def test_a_programs_own_failures_count_and_are_not_asked_again(cli, evaluate, server):
    def careless(call):
        return {1: Reply("refused", 400), 2: Reply("SELECT", finish_reason="length")}.get(number_in(call) % 3)

    evaluate("a")
    evaluate("b", script=lambda call: careless(call) or (DOWN if number_in(call) == 3 else knowing(call)))
    run = evaluate("b", "--json").json
    assert (list(map(number_in, server.calls)), run["errors"], run["unanswered"]) == ([3], 20, 0)
    assert cli("compare", "a", "b", "--fail-on-worse").status == 1


def test_a_run_of_another_name_leaves_the_stricken_one_alone(cli, evaluate, server):
    evaluate("a", script=failing_on_a_third)
    evaluate("b")
    assert (len(server.calls), cli("compare", "a", "b", "--json").json["verdict"]) == (30, "no verdict")


def test_an_outage_survives_saving_and_scoring_and_replaces_no_complete_file(cli, evaluate, sums):
    evaluate("a", "--out", "r.jsonl")
    complete = Path("r.jsonl").read_text()
    assert evaluate("b", "--out", "r.jsonl", script=failing_on_a_third).refused(1, "r.partial.jsonl")
    assert Path("r.jsonl").read_text() == complete
    cli("score", sums, "--predictions", "r.partial.jsonl", "--name", "scored", "--no-track")
    assert cli("compare", "a", "scored", "--json").json["verdict"] == "no verdict"


def test_an_experiment_fails_if_an_outage_leaves_its_earlier_table_in_place(cli, server, sums, write):
    study = write("study.toml", f'data = "{sums.name}"\nprograms = "direct"')
    arguments = ["run", study, "--out", "out", "--no-cache", "--no-track", *server.flags]
    server.script = lambda call: "1"
    assert cli(*arguments).status == 0
    complete = Path("out/results.csv").read_text()
    server.script = failing_on_a_third
    assert cli(*arguments).refused(1, "results.partial.csv")
    assert Path("out/results.csv").read_text() == complete


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_partial_file_goes_once_the_repeat_is_complete_unless_it_was_edited(evaluate, is_edited):
    evaluate("a", "--out", "r.jsonl")
    evaluate("b", "--out", "r.jsonl", script=failing_on_a_third)
    partial = Path("r.partial.jsonl")
    if is_edited:
        partial.write_text(partial.read_text() + "\n")
    assert evaluate("b", "--out", "r.jsonl").status == 0
    assert partial.exists() == is_edited


def test_missing_lines_count_as_wrong_and_are_named_beside_the_verdict(cli, evaluate, sums, write):
    evaluate("a")
    cli("score", sums, "--predictions", write("few.jsonl", '{"id": 0, "answer": 1}'), "--no-track")
    assert "Verdict: worse\nWarning: few has no line for 29 of 30" in cli("compare", "a", "few").out


def test_mlflow_has_no_score_or_verdict_until_the_questions_are_answered(cli, evaluate):
    flags = ("--limit", 6, "--json")
    evaluate("a", *flags, track="--track")
    run_id = evaluate("b", *flags, script=lambda call: DOWN if number_in(call) % 2 else knowing(call), track="--track")
    cli("compare", "a", "b")
    client, experiment = open_experiment()
    (compared,) = client.search_runs([experiment], "tags.kind = 'compare'")
    assert (compared.data.tags["verdict"], compared.data.metrics) == ("no verdict", {})
    assert list(client.get_run(run_id.json["run_id"]).data.metrics) == ["unanswered"]
    evaluate("b", *flags, track="--track")
    metrics = client.get_run(run_id.json["run_id"]).data.metrics
    assert (metrics["score"], metrics["unanswered"]) == (1, 0)


def test_an_experiment_has_no_verdict_for_a_stricken_row_and_continues_it(cli, server, sums, write):
    def table():
        with Path("out/results.csv").open(newline="") as file:
            return [(row["score"], row["vs_baseline"], row["vs_baseline_verdict"]) for row in csv.DictReader(file)]

    study = write("study.toml", 'data = "sums.csv"\nprograms = ["structgpt"]\n')
    command = ("run", study, "--out", "out", "--threads", 1, "--no-track", "--no-cache", *server.flags)
    server.script = lambda call: failing_on_a_third(call) if len(server.calls) > 30 else knowing(call)
    shown = cli(*command).out
    assert ("no score" in shown, "no verdict" in shown, "worse" in shown) == (True, True, False)
    assert table() == [("1.0", "", ""), ("", "", "no verdict")]
    server.script = knowing
    server.calls.clear()
    assert cli(*command).status == 0
    assert (len(server.calls), table()[1]) == (10, ("1.0", "0.0", "no clear difference"))


@pytest.mark.parametrize("optimizer", ["gepa", "mipro", "optuna"])
def test_an_outage_chooses_no_candidate(cli, server, sums, optimizer):
    def script(call):
        if call.stage in ("ProposeInstruction", "ReflectOnInstruction"):
            return "Write one query."
        return DOWN if is_down and len(server.calls) > 5 and number_in(call) % 2 else knowing(call)

    server.script = script
    command = ["compile", sums, "--split", "test", "--optimizer", optimizer, "--optimizer-calls", 40, "--out", "p.json"]
    command += ["--threads", 1, "--no-track", *server.flags]
    is_down = True
    assert cli(*command).refused(1, "outage", "Repeat the command")
    assert not Path("p.json").exists()
    is_down = False
    finished = cli(*command, "--json").json
    assert finished["usage"]["replayed_calls"] > 0
    assert any("against 100.0% before" in line for line in finished["report"])


@pytest.mark.parametrize(("before", "after"), [(None, None), ("v1", "v2")])
def test_other_weights_are_not_scored_from_old_replies_or_trials(cli, evaluate, server, sums, before, after):
    command = ["compile", sums, "--split", "test", "--optimizer", "optuna", "--optimizer-calls", 30, "--out", "p.json"]
    scores = []
    for server.weights, script in ((before, knowing), (after, lambda _: "SELECT 0")):
        scores.append(evaluate("run", "--json", script=script).json["score"])
        report = cli(*command, "--no-track", "--json", *server.flags).json["report"]
        scores.append(re.search(r"scores ([\d.]+%)", " ".join(report))[1])
    assert scores == [1, "100.0%", 0, "0.0%"]


def test_a_stricken_run_is_not_continued_on_other_weights(evaluate, server):
    server.weights = "v1"
    evaluate("run", script=failing_on_a_third)
    server.weights = "v2"
    assert evaluate("run", "--json", script=lambda _: "SELECT 0").json["score"] == 0


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--model", "larger"], "different models, scripted for a and larger for b"),
        (["--context-window", 4000], "window behind the model's name"),
        (["--reply-tokens", 500], "room for a reply"),
        (["--embedder", "vectors"], "embeds documents"),
    ],
)
def test_a_verdict_names_another_model(cli, evaluate, flags, phrase):
    evaluate("a", script=lambda _: "SELECT 0")
    evaluate("b", *flags)
    found = cli("compare", "a", "b", "--json").json
    assert found["verdict"] == "better"
    assert phrase in " ".join(found["warnings"])


def test_a_verdict_names_other_weights_labels_or_metric_code(cli, evaluate, server, sums, write):
    flags = ("--metric", "own.py:mark", "--limit", 2)
    write("own.py", "def mark(example, prediction):\n    return 0\n")
    server.weights = "v1"
    evaluate("a", *flags)
    write("own.py", "def mark(example, prediction):\n    return 1.0\n")
    server.weights = "v2"
    sums.write_text(sums.read_text().replace("source\n", "source,ordered\n").replace(".db\n", ".db,yes\n"))
    evaluate("b", *flags)
    shown = cli("compare", "a", "b").out
    assert all(phrase in shown for phrase in ("weights", "code of the metric", "order or gold queries"))


def test_a_compiled_file_names_its_student_and_teacher(cli, server, questions):
    server.script = by_stage()
    cli("compile", questions, "--teacher", "wise", "--out", "p.json", "--no-track", *server.flags)
    saved = Path("p.json").read_text()
    provenance = json.loads(saved)["provenance"]
    assert (provenance["student"], provenance["teacher"], "127.0.0.1" in saved) == ("scripted", "wise", False)
    assert sourcewise.load_program("p.json").provenance == provenance


@pytest.mark.parametrize("optimizer", ["gepa", "mipro", "optuna"])
def test_a_locked_database_chooses_no_candidate(cli, server, sums, shop, optimizer):
    def script(call):
        if call.stage in ("ProposeInstruction", "ReflectOnInstruction"):
            return "Write one query."
        if len(server.calls) > 5 and not writer.in_transaction:
            writer.execute("BEGIN EXCLUSIVE")
        return "SELECT count(*) FROM sqlite_master"

    server.script = script
    command = ["compile", sums, "--split", "test", "--optimizer", optimizer, "--optimizer-calls", 40, "--out", "p.json"]
    with closing(sqlite3.connect(shop, check_same_thread=False)) as writer:
        result = cli(*command, "--sql-timeout", 0.2, "--threads", 1, "--no-track", *server.flags)
    assert result.refused(1, "locked", "Repeat the command")
    assert not Path("p.json").exists()


def test_a_comparison_says_when_one_stage_had_another_model(server, model, questions):
    program = sourcewise.load_program("structgpt")
    sourcewise.evaluate(program, questions, model=model, name="a", track=False)
    program.stages()["graph.select_path"].lm = sourcewise.connect("larger", base_url=server.url)
    sourcewise.evaluate(program, questions, model=model, name="b", track=False)
    assert "differ in the model of a single stage" in str(sourcewise.compare("a", "b", track=False).to_dict())
