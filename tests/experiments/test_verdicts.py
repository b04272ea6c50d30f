"""A verdict is rarely false, and says what else could explain it."""

import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from conftest import ROOT
from scripted import Reply, by_field, first_option, in_turn

import sourcewise
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.connection import open_experiment
from sourcewise.scoring.loop import Outcome
from sourcewise.scoring.statistics import score_interval

TRIALS = 1000
SHAPES = [(20, 1), (100, 1), (1, 20), (5, 30), (8, 20), (20, 10)]


def simulated(chance, kind, sources, questions, gain=0.0):
    """Two programs' scores. Their true difference is `gain`, and varies by source with an SD of 10 points."""
    n = sources * questions
    effects = 0.1 * (chance.exponential(size=sources) - 1 if kind == "skewed" else chance.normal(size=sources))
    shift = gain + np.repeat(effects * (sources > 1), questions)
    if kind == "binary":
        return (chance.random(n) < 0.5 - shift / 2) * 1.0, (chance.random(n) < 0.5 + shift / 2) * 1.0
    noise = chance.normal(0, 0.2, n) if kind == "graded" else np.where(chance.random(n) < 0.05, -0.76, 0.04)
    half = np.clip(shift + noise, -1, 1) / 2
    return 0.5 - half, 0.5 + half


def run_of(scores, questions):
    outcomes = [
        Outcome(str(at), "?", [], source=str(at // questions), scores={"m": score}) for at, score in enumerate(scores)
    ]
    return Run("id", "name", "m", {}, outcomes=outcomes)


def verdicts(kind, sources, questions, gain=0.0, trials=TRIALS):
    chance = np.random.default_rng(0)
    pairs = (simulated(chance, kind, sources, questions, gain) for _ in range(trials))
    return [sourcewise.compare(*(run_of(each.tolist(), questions) for each in pair)).verdict for pair in pairs]


@pytest.mark.parametrize("kind", ["binary", "graded", "skewed"])
@pytest.mark.parametrize(("sources", "questions"), SHAPES)
def test_equal_programs_are_rarely_called_different(kind, sources, questions):
    assert verdicts(kind, sources, questions).count("no clear difference") >= 0.93 * TRIALS


@pytest.mark.parametrize("kind", ["binary", "graded", "skewed"])
def test_a_real_gain_is_usually_found(kind):
    assert verdicts(kind, 20, 10, gain=0.15, trials=300).count("better") >= 0.65 * 300


def test_a_scores_interval_covers_the_truth_where_sources_differ():
    chance, sources = np.random.default_rng(0), np.repeat(range(6), 25)
    samples = ((chance.random(150) < chance.beta(4, 4, 6)[sources]) * 1.0 for _ in range(TRIALS))
    intervals = [score_interval(scores.tolist(), sources.tolist()) for scores in samples]
    assert sum(low <= 0.5 <= high for low, high in intervals) >= 0.93 * TRIALS


@pytest.fixture
def evaluate(cli, server):
    return lambda data, name, *flags: cli("eval", data, "--name", name, *server.flags, "--no-track", "--json", *flags)


def test_a_gain_on_one_of_several_sources_is_no_clear_difference(cli, write):
    rows = [f"Question {at}?,yes,{write(f'{at // 10}.md', f'Text {at // 10}.').name}" for at in range(40)]
    data = write("q.csv", "\n".join(["question,answer,source", *rows]))
    for name, right in (("before", 0), ("after", 10)):
        lines = (json.dumps({"id": at, "answer": "yes" if at < right else "no"}) for at in range(40))
        predictions = write("p.jsonl", "\n".join(lines))
        for flags in (["--name", name], ["--name", f"{name}-one", "--only", "0"]):
            cli("score", data, "--predictions", predictions, "--no-track", *flags)
    several = cli("compare", "before", "after", "--json").json
    assert (several["wins"], several["sources"], several["verdict"]) == (10, 4, "no clear difference")
    assert "On these very sources B is better" in several["notes"][1]
    one = cli("compare", "before-one", "after-one").out
    assert "Verdict: better\nThe questions share one source, so the verdict is about that source" in one


def test_runs_on_other_content_are_flagged_and_those_on_a_copy_are_not(cli, evaluate, questions, films):
    evaluate(questions, "first")
    shutil.copy(films, "copy.txt")
    evaluate(questions, "copied", "--column", "source=", "--source", "copy.txt")
    films.write_text(films.read_text().replace("1979", "1978"))
    evaluate(questions, "edited")
    assert cli("compare", "first", "copied", "--json").json["warnings"] == []
    assert "Warning: the runs differ in the content of films.txt" in cli("compare", "first", "edited").out


@pytest.fixture
def counting(write, server, shop):
    server.script = by_field(text="SELECT count(*) FROM customers")
    return write(
        "counting.csv", "question,answer,source\n" + "".join(f"How many {'?' * n},4,shop.db\n" for n in range(6))
    )


def test_a_database_differs_only_if_its_rows_do(cli, evaluate, counting, database, monkeypatch):
    evaluate(counting, "first")
    database("VACUUM")
    evaluate(counting, "vacuumed")
    database("UPDATE customers SET name = 'Al' WHERE id = 1")
    evaluate(counting, "updated")
    monkeypatch.setattr("sourcewise.sources.sql.tabular.MOST_ROWS_HASHED", 2)
    for name in ("large", "larger"):
        database("INSERT INTO products (title) VALUES ('Rug')")
        evaluate(counting, name)
    assert "Warning" not in cli("compare", "first", "vacuumed").out
    assert "runs differ in the content of shop.db" in cli("compare", "first", "updated").out
    assert "may differ (too large to check)" in cli("compare", "large", "larger").out


def test_a_run_resumed_on_changed_rows_is_scored_on_todays(evaluate, server, counting, shop):
    server.weights = "v1"
    with closing(sqlite3.connect(shop)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; UPDATE products SET price = 1")
        assert evaluate(counting, "run", "--max-calls", 3, "--threads", 1).status == 1
        writer.executescript("INSERT INTO customers VALUES (4, NULL, NULL)")
        run = evaluate(counting, "run").json
    assert (run["n"], run["score"], run["usage"]["replayed_calls"], len(server.calls)) == (6, 1, 3, 6)


def test_a_run_resumed_on_a_corrected_view_is_scored_again(evaluate, server, counting, database):
    server.script = by_field(text="SELECT n FROM tally")
    database("CREATE VIEW tally AS SELECT 3 AS n")
    assert evaluate(counting, "run", "--max-calls", 3).status == 1
    database("DROP VIEW tally; CREATE VIEW tally AS SELECT 4 AS n")
    assert evaluate(counting, "run").json["score"] == 1


def test_a_run_on_unchanged_rows_continues(evaluate, server, counting):
    assert evaluate(counting, "run", "--max-calls", 3, "--no-cache").status == 1
    assert (evaluate(counting, "run", "--no-cache").json["n"], len(server.calls)) == (6, 6)


def test_rows_that_change_during_a_run_are_noted(evaluate, server, counting, database):
    server.script = lambda _: database("INSERT INTO products (title) VALUES ('Rug')") and "SELECT 4"
    assert "shop.db changed during this run" in evaluate(counting, "run").json["notes"][0]


@pytest.mark.parametrize("command", ["eval", "run"])
def test_two_live_runs_never_share_an_id(new_process, server, questions, write, command):
    write("study.toml", 'data = "questions.csv"\nprograms = ["structgpt"]\nbaseline = "structgpt"\n')
    started, second_is_done = threading.Event(), threading.Event()

    def hold_the_first_call(call):
        if not started.is_set():
            started.set()
            second_is_done.wait(60)
        return first_option(call)

    def start(name):
        own = [questions, "--name", name] if command == "eval" else ["study.toml", "--out", name]
        return new_process(command, *own, "--threads", 1, "--no-track", "--json", *server.flags)

    server.script = hold_the_first_call
    with ThreadPoolExecutor() as pool:
        first = pool.submit(start, "one")
        assert started.wait(60)
        second = start("two").json
        second_is_done.set()
    results = [first.result().json, second]
    evaluations = [each.get("rows", [each])[0] for each in results]
    assert results[0]["run_id"] != results[1]["run_id"]
    assert sourcewise.compare(*(each["run_id"] for each in evaluations)).n == 8
    assert evaluations[0]["run_id"] != evaluations[1]["run_id"]


@pytest.mark.parametrize(
    ("name", "content", "answer"),
    [
        ("films.txt", "Heat|directed_by|Mann\nAlien|directed_by|Scott\n", "Mann"),
        ("films.csv", "Film,Director,Year,Stars\nHeat,Mann,1995,4\nAlien,Scott,1979,5\n", "Mann"),
        ("films.md", "Mann directed Heat.", "Mann"),
        ("shop.db", None, "Ada"),
    ],
)
def test_a_leak_is_found_by_content_and_not_by_name(model, server, write, shop, name, content, answer):
    def is_flagged(source, gold=answer):
        data = sourcewise.load_dataset([{"question": "Who directed Heat?", "answer": gold}], source=source)
        return any("compiled on 1 of" in note for note in sourcewise.evaluate(program, data, **common).notes)

    server.script, common = in_turn(Reply("SELECT 1")), {"model": model, "track": False}
    source = write(name, content) if content else shop
    data = sourcewise.load_dataset([{"question": "Who directed Heat?", "answer": answer}], source=source)
    program = sourcewise.compile("auto", data, split="test", **common)
    assert is_flagged(shutil.copy(source, f"copy of {name}"))
    if content:
        assert is_flagged(write(f"edited/{name}", content.replace("Scott", "R Scott") + "\n"))
        assert not is_flagged(write(f"other/{name}", content.replace("Mann", "Bigelow")), "Bigelow")


def test_a_leak_is_still_found_for_a_released_program(model, questions):
    data = sourcewise.load_dataset(questions)
    run = sourcewise.evaluate(ROOT / "tests/released/0.1/structgpt.json", data, split="train", model=model, track=False)
    assert "compiled on" in run.notes[0]


def test_a_run_records_its_profile_and_a_comparison_says_that_two_differ(cli, server, write, shop):
    data = write("q.csv", "question,answer,source\nHow many customers?,3,shop.db\n")
    server.script = lambda call: "SELECT count(*) FROM customers"
    usual = cli("eval", data, "--name", "usual", "--no-track", "--json", *server.flags).json
    helped = cli("eval", data, "--name", "helped", "--set", "profile=small", "--json", *server.flags).json
    assert (usual["parameters"]["profile"], helped["parameters"]["profile"]) == ("capable", "small")
    client, _ = open_experiment()
    assert client.get_run(helped["run_id"]).data.params["profile"] == "small"
    assert "different profiles, capable for usual and small for helped" in cli("compare", "usual", "helped").out
    assert "profile" not in cli("compare", "usual", "usual").out
