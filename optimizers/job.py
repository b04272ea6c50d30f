"""What an optimizer is given, and what it can report besides the program."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError
from sourcewise.lm.halting import escalating_outages
from sourcewise.programs.profile import using_profile
from sourcewise.scoring.finding import look_up_recall
from sourcewise.scoring.metrics import Metric

DEFAULT_CALLS = 300
LOOK_UP_SHARE = 0.25
METRIC = "metric"
PAGE_RECALL = "page recall"


class UnsuitedError(InputError):
    """This optimizer has nothing to work on in this program."""


@dataclass(frozen=True)
class Trial:
    """One candidate of a search, with its results on the validation questions."""

    number: int
    choices: dict[str, Any]
    score: float
    tokens: float
    """The mean for a question."""
    is_on_front: bool
    """Whether it is on the Pareto front of score against tokens."""
    scores: tuple[float, ...] = ()
    """The score of each question."""


@dataclass(frozen=True)
class Job:
    """The questions, metric, teacher and limits of one `compile`."""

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

    @property
    def metrics(self) -> dict[str, Metric]:
        """The parts of the objective, by name."""
        return {METRIC: self.score, PAGE_RECALL: _page_recall}

    @escalating_outages()
    def score(self, example: dspy.Example, prediction: dspy.Prediction) -> float:
        """Return the metric's score."""
        return float(self.metric(example, prediction))

    def is_right(self, example: dspy.Example, prediction: dspy.Prediction) -> bool:
        """Tell whether the prediction scores well enough to count as right."""
        return self.score(example, prediction) >= self.good_score

    def objective(self, example: dspy.Example, prediction: dspy.Prediction, trace: Any = None) -> float:
        """Return the score that a search maximises, as a DSPy metric."""
        return objective_of({name: metric(example, prediction) for name, metric in self.metrics.items()})

    def teaching(self) -> AbstractContextManager[None]:
        """Have the teacher, if there is one, answer the calls inside the `with` block."""
        return teaching(self.teacher)


def objective_of(scores: Mapping[str, Any]) -> float:
    """Return the score that a search maximises: the metric, mixed with page recall if pages were looked up."""
    score: float = scores[METRIC]
    recall: float | None = scores.get(PAGE_RECALL)
    if recall is None:
        return score
    return (1 - LOOK_UP_SHARE) * score + LOOK_UP_SHARE * recall


def _page_recall(example: dspy.Example, prediction: dspy.Prediction) -> float | None:
    if not isinstance(prediction, Answer) or prediction.measures.get("look_ups") is None:
        return None
    return look_up_recall(example, prediction)


@contextmanager
def teaching(teacher: dspy.BaseLM | None) -> Iterator[None]:
    """Have the teacher, or with none the student, answer the calls inside the `with` block."""
    if teacher is None:
        yield
        return
    # The setting `profile` speaks of the student.
    with dspy.context(lm=teacher), using_profile("auto"):
        yield
