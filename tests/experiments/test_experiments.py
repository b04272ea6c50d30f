import csv
import random
import signal
import subprocess
import sys
import threading
import time

import datasets
import pytest
from conftest import ROOT
from scripted import Reply, by_field, copy_nearest_demo
from stories import story
from unsure import SURE, always, giving

import sourcewise
from sourcewise.experiments.suite.spec import read_spec

EXPERIMENT = """
data = "questions.csv"
programs = ["structgpt", {program = "structgpt", name = "hops", settings = {strategy = "stepwise"}, optimizers = []}]
optimizers = ["labels", "mine"]
seeds = [0, 1]
"""


@pytest.fixture
def experiment(write, questions, server):
    server.script = copy_nearest_demo
    return write("trial.toml", EXPERIMENT)


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def many(write, count):
    write("facts.md", "The answer is 7.")
    return write(
        "many.csv", "question,answer,source\n" + "".join(f"What is q{at}?,7,facts.md\n" for at in range(count))
    )


@pytest.mark.parametrize("calibrate", ["true", "false"])
def test_an_experiment_can_do_without_calibration(write, films, server, model, calibrate):
    giving(server, copy_nearest_demo, always(SURE))
    splits = ["train", "test", *["val"] * 10]
    rows = "".join(f"{split},Who directed Heat ({at})?,Michael Mann,films.txt\n" for at, split in enumerate(splits))
    write("questions.csv", f"split,question,answer,source\n{rows}")
    text = f'data = "questions.csv"\nprograms = "structgpt"\noptimizers = "labels"\ncalibrate = {calibrate}'
    sourcewise.run(write("trial.toml", text), model=model, track=False)
    assert any("(11)" in call.question for call in server.calls) == (calibrate == "true")


def test_an_experiment_always_has_zero_shot_and_a_baseline(cli, experiment, server, tmp_path):
    result = cli("run", experiment, "--no-track", *server.flags)
    rows = read_csv(tmp_path / "trial-results" / "results.csv")
    assert [(row["program"], row["optimizer"], row["seed"]) for row in rows] == [
        ("direct", "zero-shot", ""),
        ("structgpt", "zero-shot", ""),
        ("structgpt", "labels", "0"),
        ("structgpt", "labels", "1"),
        ("hops", "zero-shot", ""),
    ]
    assert (rows[2]["score"], rows[2]["vs_baseline_verdict"], rows[2]["cost"]) == ("1.0", "better", "unknown")
    assert (tmp_path / "trial-results" / "results.md").read_text() in result.out
    assert "structgpt was not compiled with mine" in result.out
    assert sourcewise.load_program(tmp_path / "trial-results" / "structgpt-labels-seed1.json").provenance["seed"] == 1
    seeds = cli("compare", "structgpt-labels-seed0", "structgpt-labels-seed1", "--json").json
    assert [seeds[side]["parameters"]["compile_seed"] for side in "ab"] == [0, 1]
    worse = ["compare", "structgpt-labels-seed0", "direct-zero-shot"]
    assert [cli(*worse, *flag).status for flag in ([], ["--fail-on-worse"])] == [0, 1]


def test_resplit_lets_an_experiment_compile_on_a_set_of_one_split(cli, write, server):
    many(write, 10)
    experiment = write("one.toml", 'data = "many.csv"\nprograms = ["direct"]\noptimizers = ["labels"]')
    server.script = lambda call: "7"
    assert cli("run", experiment, "--no-track", *server.flags).refused(2, "--resplit")
    assert "divided" in cli("run", experiment, "--no-track", "--resplit", *server.flags).out


def test_an_experiment_resumes_without_paying_twice_even_with_no_cache(cli, write, experiment, server):
    write("trial.toml", 'data = "questions.csv"\nprograms = "structgpt"\noptimizers = "labels"')
    command = ["run", experiment, "--no-track", "--no-cache", "--threads", 1, *server.flags]
    assert cli(*command, "--max-calls", 13).refused(1, "cap of 13")
    assert len(cli(*command, "--json").json["rows"]) == 3
    assert len(server.calls) == 3 * 8


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seeds", "seed", "The keys are"),
        ('"mine"', '"mime"', "Unknown optimizer 'mime'"),
        ("strategy", "tactic", "Unknown setting 'tactic'"),
        ("questions.csv", "$NO_SUCH/q.csv", "variable NO_SUCH"),
        ("seeds = [0, 1]", "split = 'dev'", "no 'dev' split"),
        ("seeds = [0, 1]", "metric = 'bleu'", "Unknown metric"),
        ("[0, 1]", "[0, 1", "not valid TOML"),
    ],
)
def test_a_bad_experiment_is_refused_before_any_call(cli, write, experiment, server, old, new, cause):
    write("trial.toml", EXPERIMENT.replace(old, new))
    assert cli("run", experiment, *server.flags).refused(2, cause)
    assert not server.calls


@pytest.mark.parametrize("path", sorted((ROOT / "examples" / "experiments").glob("*.toml")), ids=lambda path: path.stem)
def test_the_shipped_experiments_are_valid(path):
    assert len(read_spec(path).entries()) > 1


def test_mlflow_nests_an_experiments_runs_and_holds_its_pictures(cli, write, experiment, server, home):
    from mlflow import MlflowClient

    write(
        "trial.toml",
        'data = "questions.csv"\nprograms = "structgpt"\noptimizers = "labels,optuna"\noptimizer_calls = 12',
    )
    parent = cli("run", experiment, "--json", *server.flags).json["run_id"]
    client = MlflowClient(f"sqlite:///{home / 'mlflow.db'}")
    runs = {run.info.run_name: run for run in client.search_runs(client.get_run(parent).info.experiment_id)}
    compiling, zero_shot = runs["compile-structgpt-labels,optuna"], runs["structgpt-zero-shot"]

    def files(run_id):
        return {each.path for each in client.list_artifacts(run_id)}

    assert {run.data.tags["mlflow.parentRunId"] for run in (compiling, zero_shot)} == {parent}
    assert runs["trial-0"].data.tags["mlflow.parentRunId"] == compiling.info.run_id
    assert files(parent) >= {"scores.png", "score_against_tokens.png", "gained_and_lost.json", "results.csv"}
    assert files(compiling.info.run_id) == {"pareto_front.png", "prompt_diff.txt", "program.json"}
    assert "questions.json" in files(zero_shot.info.run_id)
    assert zero_shot.data.metrics["faults/selection/SelectPath"] == 8 * (1 - zero_shot.data.metrics["score"]) > 0


def test_wrong_answers_are_counted_by_the_stage_at_fault(write, model, server):
    write("t.csv", "name,city,age\nAnn,Rome,30\nBen,Oslo,40\n")
    write("d.md", "The key is in the garden.")
    rows = "Which city is Ann in?,Rome,t.csv\nWhere is the key?,the garden,d.md\nWhich city is Ben in?,Oslo,t.csv\n"
    server.script = by_field(
        method="read",
        columns=lambda call: ["city"] if "Ann" in call.question else Reply("?"),
        rows=["row 2"],
        text="Peru",
    )
    run = sourcewise.evaluate("auto", write("q.csv", f"question,answer,source\n{rows}"), model=model, track=False)
    assert [(outcome.fault["kind"], outcome.fault["stage"]) for outcome in run.outcomes] == [
        ("selection", "SelectRows"),
        ("unsupported", "AnswerFromText"),
        ("format", "SelectColumns"),
    ]


def test_columns_are_mapped_and_a_dataset_will_do(cli, write, films, server, model):
    data = write("q.csv", "Prompt,answer,Gold\nWho directed Heat?,ignored,Michael Mann\n")
    flags = ["--column", "question=prompt", "--column", "answer=Gold", "--source", films, "--no-track", "--json"]
    assert cli("eval", data, *flags, *server.flags).json["score"] == 1
    rows = datasets.Dataset.from_list(
        [{"Question": "Who directed Heat?", "answer": ["Michael Mann"], "source": str(films)}]
    )
    assert sourcewise.evaluate("auto", rows, model=model, track=False).score == 1
    assert list(sourcewise.load_dataset(datasets.DatasetDict(train=rows, validation=rows))) == [
        "train",
        "validation",
        "test",
    ]
    with pytest.raises(sourcewise.InputError, match="row 1: the answer is missing"):
        sourcewise.load_dataset([rows[0], {"question": "Who?"}], source=films)


def test_the_metric_suits_the_answers_or_is_the_users_own(cli, write, server):
    server.script, data = lambda call: "It is 7 now.", many(write, 2)
    write(
        "mine.py",
        "def short(example, prediction):\n    return 1 / len(prediction.answer.split())\nbad = lambda a, b: 5",
    )
    command = ["eval", data, "--no-track", *server.flags]
    assert [cli(*command, "--json").json[key] for key in ("metric", "score")] == ["number", 1]
    for path in ("mine:short", "mine.py:short"):
        assert [cli(*command, "--metric", path, "--json").json[key] for key in ("metric", "score")] == ["short", 0.25]
    assert cli(*command, "--metric", "mine.py:bad").refused(2, "from 0 to 1")
    assert cli(*command, "--metric", "mine.py:none").refused(2, "module:function")


def test_a_dry_run_sends_and_keeps_nothing_and_is_close(cli, write, server, home, tmp_path):
    write("book.txt", story(6000))
    data = write("q.csv", "question,answer,source\nWho came?,rain,book.txt\nWho left?,wind,book.txt\n")
    command = ["eval", data, "--program", "readagent", "--out", "out.jsonl", "--json", *server.flags]
    estimate = cli(*command, "--dry-run").json["usage"]
    assert (server.calls, estimate["cost"], (tmp_path / "out.jsonl").exists()) == ([], "unknown", False)
    assert {path.name for path in home.iterdir()} <= {"imports"}
    assert cli(*command, "--no-track").json["usage"]["calls"] == estimate["calls"]


@pytest.mark.parametrize("program", ["pearl", "mixed", "structgpt"])
def test_a_dry_run_prices_a_known_model(cli, write, shop, program):
    source = write("a.md", "Some text.") if program == "pearl" else shop
    command = ["ask", source, "-q", "Who?", "--program", program, "--model", "openai/gpt-4.1-mini", "--dry-run"]
    usage = cli(*command, "--json").json["usage"]
    assert 1 <= usage["calls"] <= 4
    assert usage["cost"] == pytest.approx(
        (0.4 * usage["prompt_tokens"] + 1.6 * usage["completion_tokens"]) / 1e6, abs=1e-6
    )
    assert "$0.000" in cli(*command).out


def test_a_dry_run_of_an_experiment_counts_its_compiling(cli, write, experiment, server, tmp_path):
    write("trial.toml", 'data = "questions.csv"\nprograms = "structgpt"\noptimizers = ["mipro,gepa", "optuna"]')
    assert cli("run", experiment, "--dry-run", "--json", *server.flags).json["usage"]["calls"] > 4 * 8
    assert (server.calls, (tmp_path / "trial-results").exists()) == ([], False)


def test_an_unknown_price_is_not_zero(cli, films, server):
    assert "cost unknown" in cli("ask", films, "-q", "Who directed Heat?", *server.flags).out


def test_a_batch_keeps_its_order_its_failures_and_its_text(cli, write, server, tmp_path):
    source = write("a.md", "The formula is =SUM(A1) in Köln.")
    server.script = lambda call: Reply(status=400) if "Why" in call.question else "=SUM(A1)"
    for questions in (
        write("q.txt", "Well, what is it?\n\nWhy?\n"),
        write("q.csv", "Question\nWell, what is it?\nWhy?\n"),
    ):
        assert (
            cli("ask", source, "--questions", questions, "--out", "a.csv", "--json", *server.flags).json["errors"] == 1
        )
        first, second = read_csv(tmp_path / "a.csv")
        assert (first["question"], first["answer"], second["status"]) == ("Well, what is it?", "'=SUM(A1)", "failed")
        assert first["evidence"] == "a.md: The formula is =SUM(A1) in Köln."
    assert cli("ask", source, "--questions", questions, "--out", questions, *server.flags).refused(2, "reads it")
    assert cli("ask", source, "--questions", questions, *server.flags).refused(2, "--out")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_run_stopped_at_call_30_pays_for_no_finished_call_again(cli, write, server, stop):
    reached, released = threading.Event(), threading.Event()

    def script(call):
        if len(server.calls) == 30:
            reached.set()
            released.wait(30)
        return "7"

    server.script = script
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C, and so would its child
    command = ["eval", str(many(write, 40)), "--no-track", "--threads", "1", "--json", *server.flags]
    with subprocess.Popen([sys.executable, "-m", "sourcewise", *command], stderr=subprocess.PIPE, text=True) as process:
        assert reached.wait(60)
        time.sleep(0.5)  # Python misses a signal that comes just as it begins to wait
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    released.set()
    run = cli(*command).json
    assert (run["n"], run["score"], len(server.calls)) == (40, 1, 41)


def test_with_a_tenth_of_replies_faulty_no_question_is_lost_or_counted_twice(write, server):
    chance = random.Random(0)
    faults = [Reply(status=429), Reply(status=500), Reply("7", delay=1.5), Reply(""), Reply("<html>", is_raw=True)]
    server.script = lambda call: chance.choice(faults) if chance.random() < 0.1 else "7"
    model = sourcewise.connect("scripted", base_url=server.url, timeout=1)
    run = sourcewise.evaluate("direct", many(write, 1000), model=model, threads=32, track=False)
    assert [outcome.id for outcome in run.outcomes] == list(map(str, range(1000)))
    assert all(
        outcome.answer == ["7"] or "model" in outcome.error or "call" in outcome.error for outcome in run.outcomes
    )
    assert 0 < run.errors == round(1000 * (1 - run.score)) < 80


def test_the_table_names_the_model_and_shows_warnings_and_other_measures(cli, write, server, tmp_path):
    write("long.md", story(3000))
    write("long.csv", "question,answer,source\n" + "".join(f"Who is q{at}?,Ann,long.md\n" for at in range(4)))
    server.script = lambda _: "Ann"
    experiment = write("long.toml", 'data = "long.csv"\nprograms = "retrieve"')
    result = cli("run", experiment, "--limit", 2, "--context-window", 2048, "--no-track", *server.flags)
    assert "on 2 questions, with scripted" in result.out
    assert "- direct-zero-shot, 2 of 2: The text was cut" in result.out
    assert "| compression |" in result.out
    row = read_csv(tmp_path / "long-results" / "results.csv")[0]
    assert (row["model"], float(row["rougeL"])) == ("scripted", 1)
