"""What an optimizer is given, and what it can report besides the program."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import dspy

from sourcewise.core.errors import InputError
from sourcewise.lm.outages import escalating_outages
from sourcewise.lm.providers import resolve_model
from sourcewise.scoring.finding import look_up_recall
from sourcewise.scoring.metrics import Metric

DEFAULT_CALLS = 300
LOOK_UP_SHARE = 0.25


class UnsuitedError(InputError):
    """This optimizer has nothing to work on in this program."""


@dataclass(frozen=True)
class Trial:
    """One candidate of a search, with its results on the validation questions."""

    number: int
    choices: dict[str, Any]
    score: float
    tokens: float
    is_on_front: bool


@dataclass(frozen=True)
class Job:
    trainset: list[dspy.Example]
    metric: Metric
    teacher: dspy.BaseLM | None = None
    good_score: float = 1.0
    """From what score an answer counts as right. Free text rarely matches its reference word for word."""
    valset: list[dspy.Example] = field(default_factory=list)
    """For choosing among candidates. Empty if there is no such split: some training questions then serve."""
    calls: int = DEFAULT_CALLS
    """How many model calls each optimizer may make."""
    seed: int = 0
    key: str = ""
    """Differs between any two jobs with other data, metric or models."""
    trials: list[Trial] = field(default_factory=list)

    @escalating_outages()
    def is_right(self, example: dspy.Example, prediction: dspy.Prediction) -> bool:
        return float(self.metric(example, prediction)) >= self.good_score

    @escalating_outages()
    def objective(self, example: dspy.Example, prediction: dspy.Prediction, trace: Any = None) -> float:
        """The metric. A program that looks pages up earns part of its score by opening the right ones."""
        score = float(self.metric(example, prediction))
        recall = look_up_recall(example, prediction) if "look_ups" in prediction.get("measures", ()) else None
        return score if recall is None else (1 - LOOK_UP_SHARE) * score + LOOK_UP_SHARE * recall

    def teaching(self) -> AbstractContextManager[Any]:
        """Inside this block, the teacher answers if there is one."""
        return dspy.context(lm=self.teacher or resolve_model())  # type: ignore[no-any-return]
