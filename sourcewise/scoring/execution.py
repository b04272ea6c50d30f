"""Execution accuracy: whether a query returns the gold query's rows."""

import re
from collections import Counter
from typing import Any

from sourcewise.scoring.examples import gold_result, predicted_sql, tabular_source
from sourcewise.sources.sql.guard import QueryError

Rows = list[tuple[Any, ...]]


def execution(example: Any, prediction: Any, trace: Any = None) -> float:
    """Equal bags of rows, with the columns in any order. Row order counts only if the gold query has ORDER BY."""
    gold = gold_result(example).rows
    try:
        predicted = tabular_source(example).guard.run(predicted_sql(prediction)).rows
    except QueryError:
        return 0.0
    return float(same_rows(gold, predicted, ordered=bool(re.search(r"order\s+by", example["sql"], re.IGNORECASE))))


def same_rows(gold: Rows, predicted: Rows, *, ordered: bool) -> bool:
    if not gold or len(gold) != len(predicted) or len(gold[0]) != len(predicted[0]):
        return not gold and not predicted
    wanted, given = list(zip(*gold, strict=True)), list(zip(*predicted, strict=True))
    if ordered:
        return Counter(wanted) == Counter(given)

    def extends(placed: Rows, rest: Rows) -> bool:
        """Whether some order of the remaining columns completes the match."""
        if Counter(zip(*placed, strict=True)) != Counter(zip(*wanted[: len(placed)], strict=True)):
            return False
        distinct = {column: at for at, column in enumerate(rest)}
        return not rest or any(
            extends([*placed, column], rest[:at] + rest[at + 1 :]) for column, at in distinct.items()
        )

    return extends([], given)
