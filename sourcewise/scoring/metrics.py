"""Metrics by name. Each is a DSPy metric: `(example, prediction, trace=None)` gives a score from 0 to 1.

One that is never the main metric may give None, for a question that it does not apply to.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sourcewise.scoring.answer_match import answer_match
from sourcewise.scoring.denotation import denotation, number
from sourcewise.scoring.entities import hits_at_1, lenient_hits_at_1, set_f1
from sourcewise.scoring.examples import gold_of, is_scored_by_sql
from sourcewise.scoring.execution import execution, execution_without_distinct
from sourcewise.scoring.finding import look_up_recall
from sourcewise.scoring.overlap import rouge, token_f1
from sourcewise.scoring.wtq import wtq_accuracy
from sourcewise.sources.opening import open_sources
from sourcewise.sources.tables.numbers import read_number

Metric = Callable[..., Any]

METRICS: dict[str, Metric] = {
    "accuracy": denotation,
    "answer_match": answer_match,
    "execution": execution,
    "execution_without_distinct": execution_without_distinct,
    "f1": set_f1,
    "hits@1": hits_at_1,
    "lenient_hits@1": lenient_hits_at_1,
    "look_up_recall": look_up_recall,
    **{kind: partial(rouge, kind) for kind in ("rouge1", "rouge2", "rougeL")},
    "number": number,
    "token_f1": token_f1,
    "wtq_accuracy": wtq_accuracy,
}
BY_SQL = ("execution", "execution_without_distinct")
GOOD_SCORES = {"token_f1": 0.5, "rouge1": 0.4, "rouge2": 0.2, "rougeL": 0.3}
"""From what score an optimizer takes a free-text answer as right. For other metrics it is 1."""


def metrics_for(examples: Sequence[Any]) -> list[str]:
    """The metrics that suit a user's own questions, the main one first."""
    if all(map(is_scored_by_sql, examples)):
        return ["execution"]
    kinds = {source.kind for example in examples for source in open_sources(example["source"])}
    is_open = [not example.get("choices") for example in examples]
    if kinds == {"graph"} and all(is_open):
        return ["hits@1", "f1"]
    if kinds != {"document"}:
        return ["accuracy", "answer_match"] if any(is_open) else ["accuracy"]
    if not any(is_open):
        return ["accuracy", "look_up_recall"]
    is_numbers = all(gold_of(example) and all(map(read_number, gold_of(example))) for example in examples)
    return [*(["number"] if is_numbers else ["token_f1", "rougeL"]), "look_up_recall"]
