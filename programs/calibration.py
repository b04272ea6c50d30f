"""Turning a model's certainty into the chance that its answer is right."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import PurePath

import dspy
import pydantic

from sourcewise.core.certainty import Certainty
from sourcewise.core.source import Source
from sourcewise.lm.backends.embedded import DEFAULT_MODEL
from sourcewise.local.lora import SHIPPED_FILE

LEAST_DOUBT = 1e-4
"""No sign counts as surer than this, since the last digits of a log-probability are noise."""
DIGITS = 4
SHIPPED_CALIBRATIONS_FILE = SHIPPED_FILE.with_name("calibrations.json")


class Calibration(pydantic.BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """A logistic regression on the signs of `features`, for one model on one kind of question."""

    model: str
    intercept: float
    weights: tuple[float, float, float]
    questions: int
    """How many validation questions it was fitted to."""
    escalate_below: float | None = pydantic.Field(default=None, ge=0, le=1)
    """The probability under which a stronger model did better on those questions, if one was tried."""

    def probability(self, certainty: Certainty) -> float:
        """Return the chance that an answer of this certainty is right."""
        terms = [weight * value for weight, value in zip(self.weights, features(certainty), strict=True)]
        log_odds = self.intercept + sum(terms)
        # This is the logistic function, in a form that cannot overflow.
        return (1 + math.tanh(log_odds / 2)) / 2


def model_label(name: str) -> str:
    """Return a model's name without the folders of its weights, which differ between machines."""
    if name.startswith("local/"):
        return f"local/{PurePath(name).name}"
    return name


Calibrations = pydantic.TypeAdapter(dict[str, Calibration])


@cache
def shipped_calibrations() -> dict[str, Calibration]:
    """Return the default model's calibrations, by `question_kind`."""
    return Calibrations.validate_json(SHIPPED_CALIBRATIONS_FILE.read_bytes())


def question_kind(sources: Sequence[Source], choices: Sequence[str]) -> str:
    """Return the name under which a question is calibrated, such as `database`, `mixed` or `document choice`."""
    kinds = {source.kind for source in sources}
    kind = kinds.pop() if len(kinds) == 1 else "mixed"
    if choices:
        return f"{kind} choice"
    return kind


def features(certainty: Certainty) -> tuple[float, float, float]:
    """Return the log-odds of the tokens and of the vote, and how little doubt the whole reply holds.

    A sign that is missing counts as even odds, so one calibration serves answers with a vote and without.
    """
    sureness = 0.0
    if certainty.log_probability is not None:
        sureness = -math.log(LEAST_DOUBT - certainty.log_probability)
    return _log_odds(certainty.token_probability), _log_odds(certainty.agreement), sureness


def _log_odds(probability: float | None) -> float:
    if probability is None:
        return 0.0
    bounded = min(max(probability, LEAST_DOUBT), 1 - LEAST_DOUBT)
    return math.log(bounded / (1 - bounded))


def calibration_for(compiled: Mapping[str, Calibration], kind: str, lm: dspy.BaseLM) -> Calibration | None:
    """Return a program's own calibration, or else the shipped one. Neither says anything of another model."""
    own = compiled.get(kind)
    if own and own.model == model_label(lm.model):
        return own
    if lm.model == DEFAULT_MODEL:
        return shipped_calibrations().get(kind)
    return None


def probability_of(certainty: Certainty, calibration: Calibration | None) -> float | None:
    """Return the chance that an answer is right, or None if there is no sign of it."""
    if certainty.uncalibrated is None:
        return None
    if calibration is None:
        return round(certainty.uncalibrated, DIGITS)
    return round(calibration.probability(certainty), DIGITS)
