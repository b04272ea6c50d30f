"""Plumbing on the real SmolLM2-135M-Instruct. It is too small for its scores to mean anything."""

import json
import sqlite3
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing

import dspy
import pytest
from stories import story

import sourcewise
from sourcewise.core.source import SourceText
from sourcewise.lm.embedded.server import stop_all
from sourcewise.lm.tokens import estimate_tokens
from sourcewise.programs.mixed import name_sources, vocabulary_of

pytestmark = pytest.mark.real_model
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = f"local/{REPOSITORY}"


def test_compile_eval_and_compare_on_a_real_model(cli, new_process, questions):
    flags = ["--model", MODEL, "--no-track", "--json"]
    assert cli("compile", questions, "--optimizer", "labels,bootstrap", "--out", "p.json", *flags).json["learned"]
    zero_shot = cli("eval", questions, *flags).json
    compiled = new_process("eval", questions, "--program", "p.json", *flags).json
    for run in (zero_shot, compiled):
        assert (run["n"], run["errors"], run["usage"]["calls"]) == (8, 0, 8)
        assert 0 < run["usage"]["cached_tokens"] < run["usage"]["prompt_tokens"]
    assert cli("compare", zero_shot["run_id"], compiled["run_id"], "--json").json["n"] == 8


def test_the_converted_model_speaks_sense():
    assert "Paris" in sourcewise.connect(MODEL)("What is the capital of France? Be brief.", max_tokens=400)[0]


def test_grammars_take_any_name(write):
    triples = write("g.txt", 'Heat|a\\b "c"|名前\nHeat|a\\b "c"|O\'Neil [x]\nHeat|größe|Zoë\n')
    graph = sourcewise.open_source(triples, kind="graph")
    answer = sourcewise.ask(graph, "What of Heat?", model=MODEL, settings={"strategy": "stepwise"})
    assert answer.values
    assert set(answer.values) <= {"名前", "O'Neil [x]", "Zoë"}


def test_the_server_is_on_loopback_behind_a_key():
    server = sourcewise.connect(MODEL).engine.backend.server
    assert server.url.startswith("http://127.0.0.1:")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{server.url}/props")


@pytest.mark.parametrize(
    "text",
    [
        "The committee met on Tuesday and agreed, after some debate, to postpone its decision.",
        "row 1: (year, 1896), (total, 1,980,417,814.28), (code, AB-00601)",
        "SELECT T1.Singer_ID FROM singer_in_concert AS T1 WHERE T1.age >= 20",
        "東京は日本の首都です。Привет, как дела?",
    ],
)
def test_the_estimate_of_tokens_errs_high(text):
    assert estimate_tokens(text) >= sourcewise.connect(MODEL).engine.count_tokens(text)


def test_a_gguf_file_is_served_as_it_is(films):
    weights = sourcewise.connect(MODEL).engine.backend.weights
    assert sourcewise.ask(films, "Who directed Heat?", model=f"local/{weights}").usage.calls == 1


def test_an_interrupted_conversion_leaves_nothing_behind(cli, films, tmp_path, monkeypatch):
    from huggingface_hub import snapshot_download

    folder = snapshot_download(REPOSITORY, allow_patterns=["*.json", "model.safetensors"], ignore_patterns=["*/*"])
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("gguf.GGUFWriter.write_tensors_to_file", interrupt)
    assert cli("ask", films, "-q", "Who directed Heat?", "--model", f"local/{folder}:F16").status == 130
    assert {path.suffix for path in (tmp_path / "cache" / "models").iterdir()} <= {".lock"}


def test_another_architecture_is_refused(cli, films, write, monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    write("bert/config.json", json.dumps({"model_type": "bert"}))
    write("bert/model.safetensors", "weights")
    assert cli("ask", films, "-q", "Who directed Heat?", "--model", "local/bert").refused(2, "Llama", "GGUF")


def test_the_repair_grammar_is_accepted_and_allows_only_real_names():
    stage = sourcewise.load_program("structgpt").database.repair
    inputs = {"tables": ["customers"], "columns": ['"full name"'], "failures": ["SELECT x"], "question": "Who?"}
    sql = stage(lm=sourcewise.connect(MODEL), database=SourceText(name="shop"), **inputs).sql
    assert " FROM customers" in sql


def test_a_second_command_does_not_read_the_document_again(new_process, write):
    command = ["ask", write("tale.md", story(700)), "--set", "answer_words=3", "--model", MODEL, "--json"]
    first, second = (new_process(*command, "-q", question).json["usage"] for question in ("Who came?", "Who left?"))
    assert first["cached_tokens"] < 50 < second["prompt_tokens"] - 50 < second["cached_tokens"]


def test_plans_are_valid_by_construction(write):
    tale, table = write("tale.md", "Mara left because the lamp broke."), write("t.csv", "name,age\nMara,30\n")
    asking = {"settings": {"attempts": 1, "answer_words": 5, "max_steps": 3}, "model": MODEL}
    assert sourcewise.ask(tale, "Why did Mara leave?", program="pearl", **asking).plan.startswith("1. step1 = ")
    planner = sourcewise.load_program("mixed", attempts=1).plan
    with dspy.context(lm=sourcewise.connect(MODEL)):
        plan = planner("How old is she?", vocabulary_of(name_sources(list(map(sourcewise.open_source, (tale, table))))))
    assert plan.steps[0].action == "ASK"


def test_a_real_reading_is_killed_and_resumed(new_process, write, home):
    book = write("book.md", story(600))
    flags = ["--set", "max_words=100", "--set", "answer_words=3", "--model", MODEL, "--no-cache", "--json"]
    command = ["ask", str(book), "-q", "Who came?", "--program", "readagent", *flags]
    with subprocess.Popen([sys.executable, "-m", "sourcewise", *command]) as process:
        while stored(home) < 4 and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    before, calls = stored(home), new_process(*command).json["usage"]["calls"]
    assert 4 <= before < stored(home) - 1
    # Each new pause or gist took one call or two, and the question took two.
    assert calls <= 2 * (stored(home) - 1 - before) + 2


def stored(home):
    try:
        with closing(sqlite3.connect(f"file:{home / 'sourcewise.db'}?mode=ro", uri=True)) as connection:
            return connection.execute("SELECT count(*) FROM memories").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def test_the_document_is_kept_though_a_short_call_came_last(new_process, write, films):
    stop_all()  # a running server would keep its prompts in another test's folder
    model, tale = sourcewise.connect(MODEL), write("tale.md", story(700))
    sourcewise.ask(tale, "Who came?", settings={"answer_words": 3}, model=model)
    assert sourcewise.ask(films, "Who directed Heat?", model=model).usage.calls
    stop_all()
    usage = new_process("ask", tale, "-q", "Who left?", "--set", "answer_words=3", "--model", MODEL, "--json").json[
        "usage"
    ]
    assert usage["prompt_tokens"] - usage["cached_tokens"] < 50
