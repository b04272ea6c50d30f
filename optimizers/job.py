"""What an optimizer is given."""

from dataclasses import dataclass

import dspy

from sourcewise.scoring.metrics import Metric


@dataclass(frozen=True)
class Job:
    trainset: list[dspy.Example]
    metric: Metric
    teacher: dspy.BaseLM | None = None
    good_score: float = 1.0
    """From what score an answer counts as right. Free text rarely matches its reference word for word."""

    def is_right(self, example: dspy.Example, prediction: dspy.Prediction) -> bool:
        return float(self.metric(example, prediction)) >= self.good_score
