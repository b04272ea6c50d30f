import json
from pathlib import Path

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Reply, copy_nearest_demo, first_option, in_turn

import sourcewise
from sourcewise.scoring.metrics import METRICS
from sourcewise.scoring.statistics import paired_interval, score_interval


@pytest.fixture
def evaluate(cli, server, questions):
    return lambda *flags: cli("eval", questions, *server.flags, "--no-track", "--json", *flags)


def test_compile_evaluate_and_compare(cli, evaluate, server, questions):
    server.script = copy_nearest_demo
    assert cli("compile", questions, "--out", "p.json", "--no-track", *server.flags).status == 0
    before, after = evaluate().json, evaluate("--program", "p.json", "--out", "predictions.jsonl").json
    assert (before["n"], before["metric"], before["score"], after["score"]) == (8, "hits@1", 1 / 8, 1)
    assert after["usage"]["calls"] == 8
    first = json.loads(Path("predictions.jsonl").read_text().splitlines()[0])
    assert (first["id"], first["answer"]) == ("0", ["Ridley Scott"])

    comparison = cli("compare", before["run_id"], after["run_id"][:8], "--json").json
    assert [comparison[key] for key in ("n", "difference", "wins", "losses", "verdict")] == [8, 7 / 8, 7, 0, "better"]
    assert "Verdict: worse" in cli("compare", "auto-labels", "auto-zero-shot").out
    assert "no clear difference" in cli("compare", "auto-labels", "auto-labels").out


def test_runs_on_different_questions_are_not_compared(cli, evaluate):
    first, second = evaluate("--limit", 3).json, evaluate().json
    assert cli("compare", first["run_id"], second["run_id"]).refused(2, "different questions")
    assert cli("compare", first["run_id"], "nothing").refused(2, "no run 'nothing'", second["run_id"])


def test_failed_questions_count_as_wrong_and_are_listed(evaluate, server):
    def script(call):
        if "directed X" in call.question:
            return Reply("directed_by", delay=0.6)
        return Reply("no idea") if "starred in" in call.question else first_option(call)

    server.script = script
    run = evaluate("--timeout", 0.3).json
    assert (run["n"], run["errors"], run["score"], list(run["failed"])) == (8, 3, 0, ["0", "4", "5"])


def test_the_cap_is_hard_and_a_repeat_pays_for_no_finished_question(evaluate, server):
    assert evaluate("--max-calls", 5, "--threads", 4, "--no-cache").refused(1, "cap of 5")
    assert len(server.calls) == 5
    assert evaluate("--no-cache").json["n"] == 8
    assert len(server.calls) == 8


def test_a_dead_server_ends_the_run_and_keeps_its_progress(evaluate, server):
    server.script = in_turn("directed_by", "directed_by", Reply("no", 401))
    assert evaluate("--threads", 1, "--no-cache").refused(1, "key was refused")
    server.script = first_option
    result = evaluate("--no-cache")
    assert "2 of 8 questions are done" in result.err
    assert (result.json["errors"], len(server.calls)) == (0, 9)


def test_any_dspy_module_can_be_evaluated(model, questions):
    class Constant(dspy.Module):
        def forward(self, source, question):
            return dspy.Prediction(answer="1979")

    assert sourcewise.evaluate(Constant(), questions, model=model, track=False).score == 1 / 8


def test_the_demo_runs_from_its_bundled_files(cli, server):
    server.script = copy_nearest_demo
    out = cli("demo", *server.flags, "--no-track").out
    assert "Verdict: better" in out
    assert "sourcewise ask " in out


@pytest.mark.parametrize(
    ("values", "hits", "f1"),
    [(["heat"], 1, 2 / 3), (["Alien", "Heat"], 0, 0.5), (["It is Heat"], 0, 0), (["Heat 2"], 0, 0), ([], 0, 0)],
)
def test_entity_metrics_are_strict(values, hits, f1):
    example, answer = dspy.Example(answer=["Heat", "Thief"]), sourcewise.Answer.of(values)
    assert (METRICS["hits@1"](example, answer), METRICS["f1"](example, answer)) == (hits, pytest.approx(f1))


def test_a_few_wins_are_not_yet_a_clear_difference():
    assert paired_interval([1] * 5)[0] < 0 < paired_interval([1] * 6)[0]
    assert score_interval([1] * 45 + [0] * 5) == pytest.approx((0.786, 0.957), abs=0.001)


@given(st.lists(st.sampled_from([-1, -0.25, 0, 0.5, 1]), min_size=1, max_size=40))
def test_the_paired_interval_holds_the_difference_and_is_symmetric(differences):
    low, high = paired_interval(differences)
    assert -1 <= low <= sum(differences) / len(differences) <= high <= 1
    assert paired_interval([-each for each in differences]) == pytest.approx((-high, -low))


def test_repeating_a_capped_run_gets_past_questions_that_always_fail(cli, evaluate, server):
    server.script = in_turn(Reply("dire", finish_reason="length"))
    assert evaluate("--max-calls", 4, "--threads", 1).status == 1
    server.script = first_option
    assert evaluate("--max-calls", 4, "--threads", 1).status == 1
    assert "starred" in server.calls[4].question
    assert evaluate("--name", "renamed").json["errors"] == 0
    assert cli("compare", "renamed", "renamed").status == 0


def test_a_program_that_can_answer_nothing_is_bad_input(evaluate):
    assert evaluate("--set", "strategy=nearest").refused(2, "labels")


@pytest.mark.parametrize("command", ["eval", "compile"])
def test_an_output_never_replaces_an_input(cli, server, questions, films, command):
    before = questions.read_text(), films.read_text()
    for path in (questions, films):
        assert cli(command, questions, "--out", path.name, *server.flags, "--no-track").refused(2, "reads it")
    assert (questions.read_text(), films.read_text()) == before
