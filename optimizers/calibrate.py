"""Fitting a program's probabilities to its validation questions, and choosing below which to escalate."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise

import dspy
import numpy as np

from sourcewise.core.certainty import Certainty
from sourcewise.core.errors import RunError, SourcewiseError
from sourcewise.core.progress import progress
from sourcewise.core.secrets import redact
from sourcewise.lm.call_limit import limit_calls
from sourcewise.lm.calls.model import engine_of
from sourcewise.lm.context import is_dry_run, scoring
from sourcewise.lm.halting import judging_candidates
from sourcewise.lm.providers import concurrently, resolve_model
from sourcewise.optimizers.job import Job
from sourcewise.programs.base import Program
from sourcewise.programs.calibration import DIGITS, Calibration, features, model_label, question_kind
from sourcewise.programs.escalation import escalating_to
from sourcewise.programs.saved import load_program
from sourcewise.sources.opening import open_sources

FEWEST_QUESTIONS = 10
TOO_SURE_TO_ESCALATE = 0.9
PRICE_OF_AN_ESCALATION = 0.2
"""In right answers: the stronger model is worth asking where it gains at least one for every five questions."""
NO_THRESHOLD = "No threshold for --escalate was chosen."
_ANCHORS = (
    (replace(Certainty.of_tokens([-10.0]), votes=1, voters=6), False),
    (replace(Certainty.of_tokens([0.0]), votes=6, voters=6), True),
)
"""A hopeless answer that is wrong and a certain one that is right, so that any questions give a fit that rises."""


@dataclass(frozen=True)
class Judged:
    """A validation question, with how sure the model was of its answer and whether that was right."""

    example: dspy.Example
    certainty: Certainty
    is_right: bool


def calibrate(program: Program, job: Job, stronger: dspy.BaseLM | None = None) -> list[str]:
    """Give the program a calibration for each kind of validation question, and return lines on how that went.

    It runs on the model in use, in at most `job.calls` calls. With a `stronger` model it also chooses the probability
    below which to escalate, for which that model answers the less sure of those questions.
    """
    lm = resolve_model()
    by_kind: dict[str, list[Judged]] = defaultdict(list)
    if _can_calibrate(job):
        with scoring(), judging_candidates(), limit_calls(job.calls):
            for judged in _judge_all(program, job):
                kind = question_kind(open_sources(judged.example.source), judged.example.get("choices") or ())
                by_kind[kind].append(judged)

    report = []
    calibrations = dict(program.calibrations)
    for kind, answers in by_kind.items():
        if len(answers) < FEWEST_QUESTIONS:
            continue
        calibration = fit(answers, model_label(lm.model))
        right = sum(judged.is_right for judged in answers)
        report.append(f"Calibrated on {len(answers):,} validation questions ({kind}), of which {right:,} were right")
        if stronger:
            calibration, line = _with_threshold(program, job, answers, calibration, stronger)
            report.append(line)
        calibrations[kind] = calibration
    program.calibrations = calibrations

    if stronger and not report:
        report.append(
            f"{NO_THRESHOLD} That takes {FEWEST_QUESTIONS} validation questions of one kind, "
            "and a model that gives probabilities."
        )
    return report


def calibrate_if_free(program: Program, job: Job) -> list[str]:
    """Calibrate only on a model that is at hand, and never fail: for a compile that otherwise needs no model."""
    if not _can_calibrate(job):
        return []
    lm = resolve_model()
    if not engine_of(lm).backend.is_at_hand:
        return [f"Not calibrated, since {lm.model} is not on this machine. --calibrate has it answer the questions."]
    try:
        return calibrate(program, job)
    except SourcewiseError as error:
        return [f"Not calibrated. {error}"]


def fit(answers: Sequence[Judged], model: str) -> Calibration:
    """Return the logistic regression of rightness on certainty. A sign that would count the wrong way is left out."""
    from sklearn.linear_model import LogisticRegression

    points = [*_ANCHORS, *((judged.certainty, judged.is_right) for judged in answers)]
    signs = np.array([features(certainty) for certainty, _ in points])
    labels = [is_right for _, is_right in points]
    while True:
        regression = LogisticRegression().fit(signs, labels)
        (weights,) = regression.coef_
        if weights.min() >= 0:
            break
        signs[:, weights.argmin()] = 0
    return Calibration(
        model=model,
        intercept=regression.intercept_[0].round(DIGITS),
        weights=tuple(weights.round(DIGITS)),
        questions=len(answers),
    )


def _can_calibrate(job: Job) -> bool:
    return len(job.valset) >= FEWEST_QUESTIONS and engine_of(resolve_model()).backend.offers_log_probabilities


def _judge_all(program: Program, job: Job) -> list[Judged]:
    """Return the answers that have a certainty. A model that gives none is found out at its first answer."""
    answers: list[Judged] = []
    waiting = list(job.valset)
    with progress("Calibrating", len(waiting)) as advance:

        def judge(example: dspy.Example) -> Judged | None:
            judged = _judge(program, job, example)
            advance()
            return judged

        while waiting and not answers:
            first = judge(waiting.pop(0))
            if first and not first.certainty.is_known and not is_dry_run():
                return []
            if first:
                answers.append(first)
        answers += [judged for judged in concurrently(judge, waiting) if judged]
    return [judged for judged in answers if judged.certainty.is_known or is_dry_run()]


def _judge(program: Program, job: Job, example: dspy.Example) -> Judged | None:
    """Answer a question, and score it. Return None if it failed, or if no model had a part in it."""
    try:
        answer = program(**example.inputs())
        is_right = job.is_right(example, answer)
    except Exception as error:  # a user's metric may raise anything, which must not cost what was compiled
        if getattr(error, "ends_run", False):
            raise
        return None
    if not answer.usage.calls:
        return None
    return Judged(example, answer.certainty, is_right)


def _with_threshold(
    program: Program, job: Job, answers: Sequence[Judged], calibration: Calibration, stronger: dspy.BaseLM
) -> tuple[Calibration, str]:
    """Return the calibration with a threshold for escalating, if the questions can show one, and a line on that."""

    def probability(judged: Judged) -> float:
        return calibration.probability(judged.certainty)

    doubtful = sorted((judged for judged in answers if probability(judged) < TOO_SURE_TO_ESCALATE), key=probability)
    if not doubtful:
        return calibration, f"{NO_THRESHOLD} None of those answers was in doubt."
    try:
        with scoring(), judging_candidates(), escalating_to(stronger):
            threshold, gain = _best_threshold(program, job, doubtful, probability)
    except RunError as error:
        return calibration, f"{NO_THRESHOLD} {redact(str(error))}"
    escalated = sum(probability(judged) < threshold for judged in answers)
    won = round(gain + escalated * PRICE_OF_AN_ESCALATION)
    passed = f"{escalated:,} of the {len(answers):,} questions"
    line = f"Chose escalate_below={threshold:g}, which passes {passed} to {stronger.model}, and wins {won:,}"
    return calibration.model_copy(update={"escalate_below": threshold}), line


def _best_threshold(
    program: Program, job: Job, doubtful: Sequence[Judged], probability: Callable[[Judged], float]
) -> tuple[float, float]:
    """Escalate these questions, the least sure first. Return the threshold that gains most, and that gain."""
    gains = concurrently(partial(_gain, load_program(program, escalate_below=1), job), doubtful)

    # A threshold lies halfway between two questions' probabilities, so those that tie stay together.
    totals = {0.0: 0.0}
    neighbours = pairwise([*map(probability, doubtful), TOO_SURE_TO_ESCALATE])
    for (lower, upper), total in zip(neighbours, accumulate(gains), strict=True):
        if lower < upper:
            totals[round((lower + upper) / 2, DIGITS)] = total
    return max(totals.items(), key=lambda threshold_and_gain: threshold_and_gain[1])


def _gain(always_escalating: Program, job: Job, first: Judged) -> float:
    """Return the right answers that escalating this question wins, less its price."""
    second = _judge(always_escalating, job, first.example) or first
    return second.is_right - first.is_right - PRICE_OF_AN_ESCALATION
