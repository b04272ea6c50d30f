"""Metrics by name. Each is a DSPy metric: `(example, prediction, trace=None)` gives a score from 0 to 1.

One that is never the main metric may give None, for a question that it does not apply to.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sourcewise.scoring.answer_match import answer_match
from sourcewise.scoring.denotation import denotation, number
from sourcewise.scoring.entities import hits_at_1, lenient_hits_at_1, set_f1
from sourcewise.scoring.examples import gold_of, is_ambiguous, is_scored_by_sql
from sourcewise.scoring.execution import execution, execution_without_distinct
from sourcewise.scoring.finding import look_up_recall
from sourcewise.scoring.gold import stated_tables
from sourcewise.scoring.overlap import rouge, token_f1
from sourcewise.scoring.wtq import wtq_accuracy
from sourcewise.sources.opening import open_sources
from sourcewise.sources.tables.numbers import read_number

Metric = Callable[..., Any]


def of_an_answer(metric: Metric) -> Metric:
    """Make a metric give nothing for an ambiguous answer, which could otherwise match an empty gold one."""

    def scored(example: Any, prediction: Any, trace: Any = None) -> Any:
        return 0.0 if is_ambiguous(prediction) else metric(example, prediction)

    return scored


_OF_ANSWERS: dict[str, Metric] = {
    "accuracy": denotation,
    "answer_match": answer_match,
    "execution": execution,
    "execution_without_distinct": execution_without_distinct,
    "f1": set_f1,
    "hits@1": hits_at_1,
    "lenient_hits@1": lenient_hits_at_1,
    "rouge1": partial(rouge, "rouge1"),
    "rouge2": partial(rouge, "rouge2"),
    "rougeL": partial(rouge, "rougeL"),
    "number": number,
    "token_f1": token_f1,
    "wtq_accuracy": wtq_accuracy,
}
METRICS: dict[str, Metric] = {
    **{name: of_an_answer(metric) for name, metric in _OF_ANSWERS.items()},
    "look_up_recall": look_up_recall,
}
BY_SQL = ("execution", "execution_without_distinct")
GOOD_SCORES = {"token_f1": 0.5, "rouge1": 0.4, "rouge2": 0.2, "rougeL": 0.3}
"""From what score an optimizer takes a free-text answer as right. For other metrics it is 1."""


def metrics_for(examples: Sequence[Any]) -> list[str]:
    """Return the metrics that suit a user's own questions, the main one first."""
    if all(map(is_scored_by_sql, examples)):
        return ["execution"]
    kinds = {source.kind for example in examples for source in open_sources(example["source"])}
    is_open = [not example.get("choices") for example in examples]
    if kinds == {"graph"} and all(is_open):
        # The first value alone says nothing of pairings, or of the rest of a ranking.
        if any(map(_has_rows_or_order, examples)):
            return ["accuracy", "hits@1", "f1"]
        return ["hits@1", "f1"]
    if kinds != {"document"}:
        return ["accuracy", "answer_match"] if any(is_open) else ["accuracy"]
    if not any(is_open):
        return ["accuracy", "look_up_recall"]
    if all(map(_is_one_number, examples)):
        return ["number", "look_up_recall"]
    return ["token_f1", "rougeL", "look_up_recall"]


def _has_rows_or_order(example: Any) -> bool:
    answer, *spelled = stated_tables(example)
    return answer.is_structured or any(table.ranks for table in spelled)


def _is_one_number(example: Any) -> bool:
    """Return whether the answer is a number, or any one of several."""
    return bool(gold_of(example)) and all(map(read_number, gold_of(example))) and not _has_rows_or_order(example)
