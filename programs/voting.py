"""Asking again in doubt: further samples of an answer vote by their results."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from sourcewise.core.answer import Answer
from sourcewise.lm.calls.model import engine_of
from sourcewise.lm.context import STAGE_SETTINGS, sampling
from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.metering import metered
from sourcewise.lm.providers import concurrently, resolve_model
from sourcewise.lm.streaming import without_streaming_the_answer

SAMPLES_OF_A_FREE_MODEL = 5
SURE_ABOVE = 0.25
"""A reply that the model would write again so often is not sampled again: a vote would lose as much as it wins."""
Attempt = Callable[[], Answer]
"""One way to answer a question. It calls stages, and can be made again."""


def result_of(answer: Answer) -> Hashable:
    """Return what two answers must share to agree: their values, in any order."""
    return frozenset(Counter(str(value).strip().casefold() for value in answer.values).items())


def by_vote(attempt: Attempt) -> Answer:
    """Make the attempt. If the model is in doubt, sample it again, and return the answer that most samples give."""
    first = weighed(attempt)
    if not is_worth_sampling(first):
        return first
    return majority([first, *further_samples(attempt)])


def weighed(attempt: Attempt) -> Answer:
    """Make the attempt. An answer that brings no certainty gets that of the last call, which gave it.

    Since another attempt may win, the answer carries its own warnings, and the outputs that a user has added.
    """
    with metered(holds_warnings=sample_count() > 0) as meter:
        answer = attempt()
    if not answer.certainty.is_known:
        answer.certainty = meter.certainty
    if meter.holds_warnings:
        answer.warnings += meter.warnings
    meter.add_outputs_to(answer)
    return answer


def sample_count() -> int:
    """Return how many further samples are drawn in doubt: as the setting says, or else some if they cost nothing."""
    setting = STAGE_SETTINGS.get().samples
    if setting is not None:
        return setting
    if engine_of(resolve_model()).backend.is_free:
        return SAMPLES_OF_A_FREE_MODEL
    return 0


def is_worth_sampling(answer: Answer, sure_above: float = SURE_ABOVE) -> bool:
    """Whether to sample again. A model that gives no probabilities is sampled only if the user has asked for that."""
    log_probability = answer.certainty.log_probability
    if log_probability is None:
        return bool(STAGE_SETTINGS.get().samples)
    return sample_count() > 0 and math.exp(log_probability) <= sure_above


def further_samples(attempt: Attempt, count: int | None = None) -> list[Answer]:
    """Make the attempt again `count` times, each with a seed of its own. One that fails is "not found"."""

    def sample(number: int) -> Answer:
        with sampling(number), without_streaming_the_answer(), passing_over_a_failed_call():
            return weighed(attempt)
        return Answer.of()

    if count is None:
        count = sample_count()
    return concurrently(sample, range(1, count + 1))


def majority(answers: Sequence[Answer], key: Callable[[Answer], Hashable] = result_of, abstained: int = 0) -> Answer:
    """Return the earliest answer with the commonest result, and put the votes in its certainty.

    An attempt that found nothing may have failed, so it votes for no result. But where the first found nothing, that
    is a result like any other: one stray sample must not answer a question that has no answer.
    `abstained` counts further attempts that are known to have failed.
    """
    found = list(answers)
    if answers[0].status != "not_found":
        found = [answer for answer in answers if answer.status != "not_found"]
    results = [key(answer) for answer in found]
    result, votes = Counter(results).most_common(1)[0]
    winner = found[results.index(result)]
    voters = len(answers) + abstained
    winner.certainty = replace(winner.certainty, votes=votes, voters=voters)
    winner.steps.append(f"Asked again in doubt: {votes} of {voters} attempts gave this result")
    return winner
