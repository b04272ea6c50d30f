"""Metrics by name. Each is a DSPy metric: `(example, prediction, trace=None)` gives a score from 0 to 1."""

from collections.abc import Callable, Sequence
from typing import Any

from sourcewise.scoring.denotation import denotation
from sourcewise.scoring.entities import hits_at_1, lenient_hits_at_1, set_f1
from sourcewise.scoring.examples import case_of, is_scored_by_sql
from sourcewise.scoring.execution import execution
from sourcewise.scoring.wtq import wtq_accuracy

Metric = Callable[..., Any]

METRICS: dict[str, Metric] = {
    "accuracy": denotation,
    "execution": execution,
    "f1": set_f1,
    "hits@1": hits_at_1,
    "lenient_hits@1": lenient_hits_at_1,
    "wtq_accuracy": wtq_accuracy,
}


def metrics_for(examples: Sequence[Any]) -> list[str]:
    """The metrics that suit a user's own questions, the main one first."""
    if all(map(is_scored_by_sql, examples)):
        return ["execution"]
    on_graphs = all(case_of(example).source.kind == "graph" and not example.get("choices") for example in examples)
    return ["hits@1", "f1"] if on_graphs else ["accuracy"]
