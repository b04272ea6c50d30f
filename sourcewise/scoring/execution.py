"""Execution accuracy: whether a query returns the gold query's rows."""

import re
from collections import Counter
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.scoring.examples import gold_result, predicted_sql, tabular_source
from sourcewise.sources.sql.guard import QueryError

Rows = list[tuple[Any, ...]]
_QUOTED_OR_DISTINCT = re.compile(r"""('[^']*'|"[^"]*"|`[^`]*`)|\bdistinct\b(?!\s+from\b)""", re.IGNORECASE)


def execution(example: Any, prediction: Any, trace: Any = None) -> float:
    """Equal bags of rows, with the columns in any order. Row order counts only if the gold query has ORDER BY."""
    return _agree(example, predicted_sql(prediction))


def execution_without_distinct(example: Any, prediction: Any, trace: Any = None) -> float:
    """The same after every DISTINCT is taken out of both queries, as Spider's official scorer does by default."""
    try:
        return _agree(
            {**example, "sql": _without_distinct(example["sql"])}, _without_distinct(predicted_sql(prediction))
        )
    except InputError:  # the gold query needs it to run, or to stay within the limits
        return execution(example, prediction)


def _without_distinct(sql: str) -> str:
    return _QUOTED_OR_DISTINCT.sub(lambda found: found[1] or "", sql)


def _agree(example: Any, sql: str) -> float:
    gold = gold_result(example).rows
    try:
        predicted = tabular_source(example).guard.run(sql).rows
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
