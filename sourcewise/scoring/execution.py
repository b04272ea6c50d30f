"""Execution accuracy: whether an answer has the gold query's rows."""

import re
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.scoring.examples import gold_result, is_official, predicted_sql, tabular_source
from sourcewise.scoring.gold import given_table, query_tables
from sourcewise.scoring.tables import same_rows, same_table
from sourcewise.scoring.versions import mistakes_a_version
from sourcewise.sources.sql.guard import QueryError

_QUOTED_OR_DISTINCT = re.compile(r"""('[^']*'|"[^"]*"|`[^`]*`)|\bdistinct\b(?!\s+from\b)""", re.IGNORECASE)


def execution(example: Any, prediction: Any, trace: Any = None) -> float:
    """Score whether the two results are equal bags of rows, with the columns in any order.

    Row order counts only if the gold query has ORDER BY.
    A benchmark scores the query as it was written. On a user's own questions, the answer that they would get is
    scored, and rows that tie may come in any order.
    """
    if is_official(example):
        return _agree(example, predicted_sql(prediction, as_written=True))
    given = given_table(example, prediction, may_be_sql=True)
    if given is None:
        return 0.0
    matched = (gold for gold in query_tables(example) if same_table(gold, given, counts_repeats=True))
    return float(any(not mistakes_a_version(example, gold, given) for gold in matched))


def execution_without_distinct(example: Any, prediction: Any, trace: Any = None) -> float:
    """Score `execution` of both queries as written but without any DISTINCT, which is Spider's official default."""
    sql = predicted_sql(prediction, as_written=True)
    try:
        return _agree({**example, "sql": _without_distinct(example["sql"])}, _without_distinct(sql))
    except InputError:  # the gold query needs it to run, or to stay within the limits
        return _agree(example, sql)


def _without_distinct(sql: str) -> str:
    return _QUOTED_OR_DISTINCT.sub(lambda found: found[1] or "", sql)


def _agree(example: Any, sql: str) -> float:
    """Score a query against the gold one, by the benchmark's own rules."""
    gold = gold_result({**example, "official": True}).rows
    try:
        predicted = tabular_source(example).guard.run(sql).rows
    except QueryError:
        return 0.0
    is_ordered = bool(re.search(r"order\s+by", example["sql"], re.IGNORECASE))
    return float(same_rows(gold, predicted, ordered=is_ordered))
