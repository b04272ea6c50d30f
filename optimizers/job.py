"""What an optimizer is given."""

from dataclasses import dataclass

import dspy

from sourcewise.scoring.metrics import Metric


@dataclass(frozen=True)
class Job:
    trainset: list[dspy.Example]
    metric: Metric
    teacher: dspy.BaseLM | None = None
