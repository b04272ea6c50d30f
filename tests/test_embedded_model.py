"""Plumbing on the real SmolLM2-135M-Instruct. It is too small for its scores to mean anything."""

import json
import urllib.error
import urllib.request

import pytest

import sourcewise
from sourcewise.core.source import SourceText
from sourcewise.lm.tokens import estimate_tokens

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
    graph = write("g.txt", 'Heat|a\\b "c"|名前\nHeat|a\\b "c"|O\'Neil [x]\nHeat|größe|Zoë\n')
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
