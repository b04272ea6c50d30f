"""Metrics by name. Each is a DSPy metric: `(example, prediction, trace=None)` gives a score from 0 to 1."""

from collections.abc import Callable
from typing import Any

from sourcewise.scoring.entities import hits_at_1, set_f1

Metric = Callable[..., Any]

METRICS: dict[str, Metric] = {"hits@1": hits_at_1, "f1": set_f1}
