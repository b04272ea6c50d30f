"""Plumbing on the real SmolLM2-135M-Instruct. It is too small for its scores to mean anything."""

import json
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Literal

import dspy
import pytest
from dspy.lm15 import Config, Message, Request
from stories import story

import sourcewise
from sourcewise.lm.grammars import one_of, prose
from sourcewise.lm.providers import parameter_count
from sourcewise.lm.stage import Stage
from sourcewise.lm.tokens import estimate_tokens
from sourcewise.local.client import RemoteModel
from sourcewise.local.files import weights_version
from sourcewise.local.hub import download
from sourcewise.local.protocol import Setup
from sourcewise.programs.mixed.source_names import name_sources, vocabulary_of
from sourcewise.signatures.structgpt import A_QUERY
from sourcewise.sources.opening import open_sources

pytestmark = pytest.mark.real_model
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = f"local/{REPOSITORY}"
BESIDE_THE_TEXT = 150  # tokens of a question, and of the call that checks an unsupported answer


@pytest.fixture(params=["openvino", "llama.cpp"])
def engine(request):
    if request.param == "openvino":
        pytest.importorskip("openvino_genai")
    return request.param


@pytest.fixture
def lm(engine):
    return sourcewise.connect(MODEL, engine=engine, cache=False)


def test_compile_eval_and_compare_on_a_real_model(cli, new_process, questions, engine):
    flags = ["--model", MODEL, "--engine", engine, "--no-track", "--json"]
    assert cli("compile", questions, "--optimizer", "labels,bootstrap", "--out", "p.json", *flags).json["learned"]
    zero_shot = cli("eval", questions, *flags).json
    compiled = new_process("eval", questions, "--program", "p.json", *flags).json
    for run in (zero_shot, compiled):
        assert (run["n"], run["errors"], run["usage"]["calls"] >= 8) == (8, 0, True)
        assert 0 < run["usage"]["cached_tokens"] < run["usage"]["prompt_tokens"]
    assert cli("compare", zero_shot["run_id"], compiled["run_id"], "--json").json["n"] == 8


def test_a_second_command_replays_the_first(cli, new_process, films, questions, engine):
    flags = ["--model", MODEL, "--engine", engine, "--json"]
    for command in (["ask", films, "-q", "Who directed Heat?"], ["eval", questions, "--limit", 1, "--no-track"]):
        first = cli(*command, *flags).json["usage"]
        assert new_process(*command, *flags).json["usage"]["replayed_calls"] == first["calls"] > 0


def test_the_converted_model_speaks_sense(lm):
    assert "Paris" in lm("What is the capital of France? Be brief.", max_tokens=400)[0]


def test_the_server_is_on_loopback_behind_a_key():
    weights = sourcewise.connect(MODEL, engine="llama.cpp").engine.backend.weights
    setup = Setup(engine="llama.cpp", weights=weights, version=weights_version(weights), window=256)
    with RemoteModel(setup).loaded() as server:
        assert server.url.startswith("http://127.0.0.1:")
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(f"{server.url.removesuffix('/v1')}/props")


@pytest.mark.parametrize(
    "text",
    [
        "The committee met on Tuesday and agreed, after some debate, to postpone its decision.",
        "row 1: (year, 1896), (total, 1,980,417,814.28), (code, AB-00601)",
        "SELECT T1.Singer_ID FROM singer_in_concert AS T1 WHERE T1.age >= 20",
    ],
)
def test_the_estimate_of_tokens_errs_high(text):
    assert estimate_tokens(text) >= sourcewise.connect(MODEL).engine.count_tokens(text)


def test_a_gguf_file_is_served_as_it_is(films, engine):
    weights = sourcewise.connect(MODEL, engine="llama.cpp").engine.backend.weights
    model = sourcewise.connect(f"local/{weights}", engine=engine)
    assert sourcewise.ask(films, "Who directed Heat?", model=model).usage.completion_tokens > 0
    assert model.engine.backend.engine == engine


def test_an_interrupted_conversion_leaves_nothing_behind(cli, films, tmp_path, monkeypatch, engine):
    folder = download(REPOSITORY, None)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("gguf.GGUFWriter.write_tensors_to_file", interrupt)
    assert (
        cli("ask", films, "-q", "Who directed Heat?", "--model", f"local/{folder}:F16", "--engine", engine).status
        == 130
    )
    assert {path.suffix for path in (tmp_path / "cache" / "models").iterdir()} <= {".lock"}


def test_another_architecture_is_refused(cli, films, write, monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    write("bert/config.json", json.dumps({"model_type": "bert"}))
    write("bert/model.safetensors", "weights")
    assert cli("ask", films, "-q", "Who directed Heat?", "--model", "local/bert").refused(2, "Llama", "GGUF")


def test_replies_with_several_outputs_follow_their_grammar(lm):
    class Rate(dspy.Signature):
        """Rate the film."""

        film: str = dspy.InputField()
        stars: int = dspy.OutputField()
        tags: list[Literal["long", "sad"]] = dspy.OutputField()
        seen: bool = dspy.OutputField()

    rated = Stage(Rate)(lm=lm, film="Heat")
    assert (type(rated.stars), type(rated.seen), set(rated.tags) <= {"long", "sad"}) == (int, bool, True)


def copied(lm, text, grammar):
    turns = [Message.user(f"Copy: {text}"), Message.assistant(text)] * 3
    config = Config(max_tokens=60, temperature=0, extensions={"grammar": grammar})
    return lm(Request(model=lm.model, messages=tuple(turns[:-1]), config=config)).text


def test_the_grammar_of_sql_allows_a_common_table_expression(lm):
    sql = "WITH a AS (SELECT größe FROM t WHERE note = 'a;b')\nSELECT * FROM a;"
    assert copied(lm, sql, A_QUERY.grammar) == sql


@pytest.mark.parametrize("instruction", ["Retell the story.", "Retell the story", "What does Mr. Gray do?"])
def test_the_grammar_of_a_plan_lets_an_order_end_as_well_as_a_question(lm, instruction):
    plan = f"1. step1 = SUMMARIZE(CTX) : {instruction}"
    assert copied(lm, plan, sourcewise.load_program("pearl").document.action_library().grammar(2)) == plan


def test_a_second_command_does_not_read_the_document_again(new_process, write, engine):
    flags = ["--set", "answer_words=3", "--model", MODEL, "--engine", engine, "--json"]
    command = ["ask", write("tale.md", story(700)), *flags]
    first, second = (new_process(*command, "-q", question).json["usage"] for question in ("Who came?", "Who left?"))
    assert first["cached_tokens"] < 50 < second["prompt_tokens"] - BESIDE_THE_TEXT < second["cached_tokens"]


def test_plans_are_valid_by_construction(write, lm):
    tale = write("tale.md", "Mara left because the lamp broke.")
    table = write("t.csv", "name,age\nMara,30\n")
    asking = {"settings": {"attempts": 1, "answer_words": 5, "max_steps": 3}, "model": lm}
    assert sourcewise.ask(tale, "Why did Mara leave?", program="pearl", **asking).plan.startswith("1. step1 = ")
    planner = sourcewise.load_program("mixed", attempts=1).across.plan
    with dspy.context(lm=lm):
        plan = planner("How old is she?", vocabulary_of(name_sources(list(map(sourcewise.open_source, (tale, table))))))
    assert plan.steps[0].action == "ASK"


def test_a_real_reading_is_killed_and_resumed(new_process, write, home):
    book = write("book.md", story(600))
    settings = ["--set", "max_words=100", "--set", "pagination=model", "--set", "answer_words=3"]
    flags = [*settings, "--model", MODEL, "--no-cache", "--json"]
    command = ["ask", str(book), "-q", "Who came?", "--program", "readagent", *flags]
    with subprocess.Popen([sys.executable, "-m", "sourcewise", *command]) as process:
        while stored(home) < 4 and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    before = stored(home)
    calls = new_process(*command).json["usage"]["calls"]
    assert 4 <= before < stored(home) - 1
    # Each new pause or gist took one call or two, and the question took two.
    assert calls <= 2 * (stored(home) - 1 - before) + 2


def stored(home, table="memories"):
    try:
        with closing(sqlite3.connect(f"file:{home / 'sourcewise.db'}?mode=ro", uri=True)) as connection:
            return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def test_the_document_is_kept_though_a_short_call_came_last(new_process, write, films, lm, engine):
    tale = write("tale.md", story(700))
    sourcewise.ask(tale, "Who came?", settings={"answer_words": 3}, model=lm)
    assert sourcewise.ask(films, "Who directed Heat?", settings={"samples": 0}, model=lm).usage.calls
    flags = ["--set", "answer_words=3", "--model", MODEL, "--engine", engine, "--json"]
    usage = new_process("ask", tale, "-q", "Who left?", *flags).json["usage"]
    assert usage["prompt_tokens"] - usage["cached_tokens"] < BESIDE_THE_TEXT


def test_a_grammar_allows_only_its_options_however_they_overlap(lm):
    steps = ["in_language", "~in_language", "starred_actors", "~starred_actors", "written_by"]
    chance = random.Random(0)

    def is_held_to(options):
        return lm("Which films share a writer?", grammar=f"root ::= {one_of(options)}", max_tokens=80)[0] in options

    offers = [{" > ".join(chance.choices(steps, k=chance.randint(1, 3))) for _ in range(30)} for _ in range(16)]
    assert all(ThreadPoolExecutor(8).map(is_held_to, offers))


@pytest.mark.parametrize("option", ["Breiðablik", "Océan 1", '"Eric"', "a\\b\tc", "O'Neil [x]", "名a\n1"])
def test_a_grammar_keeps_every_character_of_an_option(lm, option):
    assert lm("Hello", grammar=f"root ::= {one_of([option])}", max_tokens=30) == [option]


@pytest.mark.parametrize("text", ["It cost €3.", "It’s 2–3 “days”.", "한국", "Größe, Москва, 東京"])
def test_prose_may_have_any_sign_and_script(lm, text):
    assert copied(lm, text, prose(20)) == text


def test_prose_ends_with_the_sentence_that_passes_its_length(lm):
    (told,) = lm("Tell a very long story.", grammar=prose(60), max_tokens=400)
    assert (len(told.split()) < 100, told[-1] in ".!?") == (True, True)


def test_lines_with_no_full_stop_end_once_they_pass_their_length(lm):
    rows = "".join(f"| {number} | {number * number} |\n" for number in range(1, 30))
    (table,) = lm(f"Copy this table.\n\n{rows}", grammar=prose(20, lines=True), max_tokens=150)
    assert 0 < len(table.split()) < 60


def test_a_cut_reply_is_refused_and_tokens_are_the_models_own(lm):
    from tokenizers import Tokenizer

    with pytest.raises(sourcewise.RunError, match="cut off"):
        lm("Count from one to a hundred.", max_tokens=3)
    text = "Row  12: 1,980.28\n\n\tZoë's 名前"
    assert lm.engine.count_tokens(text) == len(Tokenizer.from_pretrained(REPOSITORY).encode(text).ids)


def test_questions_asked_together_read_their_document_once(lm, write):
    tale = write("tale.md", f"{lm.engine.backend.engine} {story(500)}")
    questions = [f"Who came {n}?" for n in range(6)]
    outcomes = sourcewise.ask_all(tale, questions, settings={"answer_words": 3}, model=lm)
    read = sorted(each.usage.prompt_tokens - each.usage.cached_tokens for each in outcomes)
    assert not any(each.error for each in outcomes)
    assert read[-2] < BESIDE_THE_TEXT < 400 < read[-1]


def test_a_query_is_not_charged_for_the_time_that_the_model_takes(lm, write, shop):
    (database,) = open_sources(shop, sql_timeout=2)
    sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT max(i) FROM n"
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(
            sourcewise.ask, write("a.txt", story(3000, seed=7)), "Where?", choices=["a", "b"], model=lm
        )
        results = [database.guard.run(sql).rows]
        while not reading.done():
            results.append(database.guard.run(sql).rows)
    assert (reading.result().status, {rows[0] for rows in results}) == ("answered", {(20000,)})


def test_ctrl_c_ends_a_run_cleanly(write, engine, home):
    data = write("q.csv", "question,answer\n" + "".join(f"Who came {at}?,rain\n" for at in range(400)))
    flags = ["--source", str(write("tale.md", story(300))), "--model", MODEL, "--engine", engine, "--no-track"]
    with subprocess.Popen(
        [sys.executable, "-m", "sourcewise", "eval", str(data), *flags, "--set", "answer_words=3"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while not stored(home, "results") and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in said) == (130, False)


def test_an_engine_reports_to_nobody(films, engine, tmp_path):
    weights = sourcewise.connect(MODEL, engine=engine).engine.backend.weights
    code = """
import sys
sys.addaudithook(lambda event, args: event == "socket.getaddrinfo" and print("HOST", args[0]))
import sourcewise
print(sourcewise.ask(sys.argv[1], "Who directed Heat?", model=sys.argv[2]).status, "torch" in sys.modules)
"""
    # OpenVINO keeps quiet by itself under CI, so the child must not look like that.
    command = [sys.executable, "-c", code, films, f"local/{weights}"]
    environment = {"HOME": str(tmp_path)}
    lines = subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stdout.splitlines()
    assert set(lines[:-1]) <= {"HOST 127.0.0.1"}
    assert (lines[-1].split()[1], (tmp_path / "intel").exists()) == ("False", False)


def test_a_memory_made_on_llama_cpp_serves_on_either_engine(lm, write):
    book = write("book.md", story(250))
    asking = {"program": "readagent", "settings": {"max_words": 100, "answer_words": 3, "sure_above": 0}}
    first = sourcewise.ask(book, "Who came?", model=sourcewise.connect(MODEL, engine="llama.cpp"), **asking)
    assert sourcewise.ask(book, "Who left?", model=lm, **asking).usage.calls <= 3 < first.usage.calls


def test_granites_multipliers_are_folded_into_the_weights(engine, tmp_path, monkeypatch):
    """The small model, rewritten as a Granite that computes the same."""
    import ml_dtypes  # noqa: F401
    from safetensors.numpy import load_file, save_file

    folder = shutil.copytree(download(REPOSITORY, None), tmp_path / "granite")
    multipliers = {
        "embedding_multiplier": 8,
        "attention_multiplier": 1 / 64,
        "residual_multiplier": 0.25,
        "logits_scaling": 2,
    }
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, **multipliers, "model_type": "granite"}))
    undone = {"embed_tokens": 1 / 8, "q_proj": 8, "o_proj": 4, "down_proj": 4, "norm": 16}
    weights = load_file(folder / "model.safetensors")
    scaled = {key: values.astype("float32") * undone.get(key.split(".")[-2], 1) for key, values in weights.items()}
    save_file(scaled, folder / "model.safetensors")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    model = sourcewise.connect(f"local/{folder}", engine=engine)
    assert "Paris" in model("What is the capital of France? Be brief.", max_tokens=400)[0]


def test_the_size_is_that_of_the_weights(lm):
    lm.engine.count_tokens("Hello")  # until they are downloaded, the name tells
    assert parameter_count(lm) == pytest.approx(134_515_008, rel=0.001)
