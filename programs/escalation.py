"""Passing a doubtful question to a stronger model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.certainty import DOUBTFUL_BELOW, as_percent
from sourcewise.core.errors import RunError
from sourcewise.core.secrets import redact
from sourcewise.lm.context import CALL_OPTIONS, QUESTION, STAGE_SETTINGS, is_dry_run, is_scoring
from sourcewise.lm.errors import BudgetError
from sourcewise.lm.metering import announce, metered
from sourcewise.lm.providers import check_keys_are_apart, resolve_model
from sourcewise.lm.streaming import without_streaming_the_answer

AnswerWith = Callable[[dspy.BaseLM | None], Answer]
"""Answers the question with the given model, or with the one in use."""


@contextmanager
def escalating_to(model: str | dspy.BaseLM | None) -> Iterator[None]:
    """Have programs pass the questions that the model in use doubts to this one, if any, inside the `with` block."""
    stronger = CALL_OPTIONS.get().stronger_model
    if model:
        stronger = resolve_model(model)
        check_keys_are_apart(resolve_model(), stronger)
    with CALL_OPTIONS.update(stronger_model=stronger):
        yield


def with_escalation(answer_with: AnswerWith, below: float | None) -> Answer:
    """Answer with the model in use. If that fails, or its probability is under `below`, ask the stronger model."""
    stronger = CALL_OPTIONS.get().stronger_model
    if stronger is None:
        return answer_with(None)
    threshold = DOUBTFUL_BELOW if below is None else below

    try:
        with without_streaming_the_answer():
            first = _set_apart(answer_with, None)
    except RunError as error:
        if error.ends_run or error.is_outage or threshold == 0:
            raise
        failed = Answer.of(text=redact(str(error)))
        failed.model = resolve_model().model
        return _escalate(answer_with, stronger, failed)

    # A dry run cannot tell which answers will be doubtful, so it counts them all.
    if is_dry_run() and threshold > 0:
        return _escalate(answer_with, stronger, first)
    if first.probability is None:
        if first.usage.calls:
            first.warnings.append(f"{first.model} gave no probability, so the question was not escalated.")
        return first
    if first.probability >= threshold:
        return first

    try:
        return _escalate(answer_with, stronger, first)
    except RunError as error:
        # A score must not count an outage as the stronger model's work.
        if isinstance(error, BudgetError) or (error.is_outage and is_scoring()):
            raise
        first.warnings.append(f"{stronger.model} failed, so this is the answer of {first.model}. {redact(str(error))}")
        return first


def _escalate(answer_with: AnswerWith, stronger: dspy.BaseLM, first: Answer) -> Answer:
    """Return the stronger model's answer, which keeps the first one in `escalated_from`."""
    if first.probability is None:
        reason = f"{first.model} gave no usable answer"
    else:
        reason = f"{first.model} gave {as_percent(first.probability)} to its own answer"
    step = announce(f"Asked {stronger.model}, since {reason}")
    # The settings `profile` and `samples` speak of the first model.
    with QUESTION.update(first_model=resolve_model()), STAGE_SETTINGS.update(profile="auto", samples=0):
        answer = _set_apart(answer_with, stronger)
    answer.steps.insert(0, step)
    answer.escalated_from = {"model": first.model, "answer": first.answer, "probability": first.probability}
    return answer


@contextmanager
def on_the_first_model() -> Iterator[None]:
    """Keep work on a whole source, which serves every question, from the model that one question was escalated to."""
    with dspy.context(lm=QUESTION.get().first_model or dspy.settings.lm):
        yield


def _set_apart(answer_with: AnswerWith, lm: dspy.BaseLM | None) -> Answer:
    """Return one model's answer with its own warnings and cost, since the other's may be given in its place."""
    with CALL_OPTIONS.update(stronger_model=None), metered(holds_warnings=True) as meter:
        answer = answer_with(lm)
    answer.warnings += meter.warnings
    answer.usage = meter.usage
    return answer
