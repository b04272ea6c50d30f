"""Whether a query ranks its rows, and which of them tie."""

from collections import Counter
from typing import Any

from sourcewise.sources.sql.guard import QueryError, Result
from sourcewise.sources.sql.parsing import parse, to_sql
from sourcewise.sources.sql.tabular import Tabular


def is_ranking(source: Tabular, sql: str) -> bool:
    """Return whether the query orders its own result. The ORDER BY of a subquery or a window does not."""
    return _ordered_query(source, sql) is not None


def ranks_of(source: Tabular, sql: str, result: Result) -> list[int]:
    """Return the place of each row of the result, the same for rows that tie; empty if the query sets no order.

    The query is run with its ties broken one way and then the other. A tie ends where both have given the same rows.
    """
    query = _ordered_query(source, sql)
    if query is None or len(result.rows) < 2:
        return []
    try:
        rising = _with_ties_broken(source, query, len(result.columns), "ASC")
        falling = _with_ties_broken(source, query, len(result.columns), "DESC")
    except QueryError:  # a column of a type that has no order
        rising = falling = result.rows
    if not len(rising) == len(falling) == len(result.rows):
        rising = falling = result.rows

    ranks = []
    rank = 0
    surplus: Counter[tuple[Any, ...]] = Counter()
    for one, other in zip(rising, falling, strict=True):
        ranks.append(rank)
        for row, change in ((one, 1), (other, -1)):
            surplus[row] += change
            if not surplus[row]:
                del surplus[row]
        if not surplus:
            rank += 1
    return ranks


def _ordered_query(source: Tabular, sql: str) -> Any:
    """Return the parsed query that has the ORDER BY, which may stand in brackets; None if there is none."""
    query: Any = parse(source, sql)
    if query is None:
        return None
    if not query.args.get("order"):
        query = query.unnest()
    return query if query.args.get("order") else None


def _with_ties_broken(source: Tabular, query: Any, width: int, direction: str) -> list[tuple[Any, ...]]:
    columns = [f"{position} {direction}" for position in range(1, width + 1)]
    return source.guard.run(to_sql(source, query.order_by(*columns, dialect=source.guard.dialect))).rows
