"""A run's score by the share answered, and the calibration of its probabilities."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import by_stage

from sourcewise.scoring.confidence import expected_calibration_error, surest_first


@pytest.fixture
def score(cli, write):
    """Score answers that are right or wrong, each with its probability."""

    def run(answers, *flags):
        write("facts.md", "The answer is 7.")
        write(
            "q.csv", "question,answer,source\n" + "".join(f"What is q{at}?,7,facts.md\n" for at in range(len(answers)))
        )
        lines = []
        for at, (probability, is_right) in enumerate(answers):
            lines.append(json.dumps({"id": at, "answer": "7" if is_right else "8", "probability": probability}))
        return cli("score", "q.csv", "--predictions", write("theirs.jsonl", "\n".join(lines)), "--no-track", *flags)

    return run


def test_the_surest_half_and_the_calibration_error_are_shown_and_stored(cli, score, tmp_path):
    answers = [(0.25, False), (0.95, True), (0.25, True), (0.95, True), (0.25, False), (0.75, True), (0.25, False)]
    answers.append((0.75, False))
    confidence = score(answers, "--json", "--out", "out.jsonl").json["confidence"]
    assert confidence["surest_half"] == 0.75
    assert confidence["calibration_error"] == pytest.approx((2 * 0.05 + 2 * 0.25 + 4 * 0) / 8)
    assert [(part["questions"], part["score"]) for part in confidence["shares"][1::4]] == [(2, 1), (5, 0.65), (8, 0.5)]
    saved = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [line["probability"] for line in saved] == [probability for probability, _ in answers]
    assert cli("compare", "theirs", "theirs", "--json").json["a"]["confidence"] == confidence
    assert ["50%", "4", "0.7500", "75.0%", "0"] in [line.split() for line in score(answers).out.splitlines()]


@pytest.mark.parametrize("unknown", [None, "high", 85, float("nan")])
def test_an_answer_with_no_probability_is_the_least_sure(score, unknown):
    confidence = score([(unknown, False), (0.0, True)], "--json").json["confidence"]
    assert (confidence["surest_half"], confidence["calibration_error"], confidence["without_probability"]) == (1, 1, 1)
    assert score([(unknown, True)], "--json").json["confidence"] is None


@given(st.lists(st.tuples(st.sampled_from([None, 0.0, 0.5, 1.0]), st.sampled_from([0.0, 1.0])), min_size=1))
def test_the_order_of_the_questions_does_not_matter(answers):
    ranked = surest_first(*zip(*answers, strict=True))
    assert ranked == surest_first(*zip(*reversed(answers), strict=True))
    assert sum(ranked) == pytest.approx(sum(score for _, score in answers))


def test_errors_in_two_directions_do_not_cancel():
    assert expected_calibration_error([1.0, 0.0], [False, True]) == 1


def test_an_escalating_run_says_what_each_model_answered_and_cost(cli, write, server, tmp_path):
    def answer(call):
        return "" if call.body["model"] == "scripted" and "hard" in call.question else "7"

    server.script = by_stage(AnswerFromText=answer)
    write("facts.md", "The answer is 7.")
    write("q.csv", "question,answer,source\nWhat is easy?,7,facts.md\nWhat is hard?,7,facts.md\n")
    command = ["eval", "q.csv", "--program", "direct", "--escalate", "strong", "--no-track", *server.flags]
    parts = cli(*command, "--json", "--out", "out.jsonl").json["by_model"]
    assert {model: (part["n"], part["score"]) for model, part in parts.items()} == {
        "scripted": (1, 1),
        "strong": (1, 1),
    }
    assert [json.loads(line)["model"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == list(parts)
    assert "By the model that answered" in cli(*command).out
    assert cli(*command, "--ray", "auto").refused(2, "--escalate")
