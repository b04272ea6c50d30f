"""The chance that a query's result is not changed by a cell that a small model has misread."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sourcewise.lm.metering import metered
from sourcewise.programs.pearl.tables import OutputTable, as_database
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.traps import run_without_traps

MISREAD_SHARES = {"number": 0.03, "date": 0.05, "text": 0.2, "boolean": 0.12}
"""How often the default model misreads a cell of a field that it worded. Its tokens hardly tell which cell."""
TRIALS = 24
LEAST_CHANCE = 0.01


def chance_of_no_misreading(table: OutputTable) -> float:
    """Return the chance that all of a table's cells are right."""
    for_a_row = math.prod(1 - share for share in table.misread_shares.values())
    return max(for_a_row ** len(table.rows), LEAST_CHANCE)


def chance_of_the_same_result(
    queries: Sequence[str], tables: Mapping[str, OutputTable], seconds: float | None
) -> float:
    """Return how often the queries give the same rows after cells have been spoiled at the rate of misreading."""
    draws = random.Random(0)
    expected = _results(queries, tables, seconds)
    same = 0
    for _ in range(TRIALS):
        spoiled = {name: _spoiled(table, draws) for name, table in tables.items()}
        same += _results(queries, spoiled, seconds) == expected
    return (same + 0.5) / (TRIALS + 1)  # so few trials prove nothing


def _spoiled(table: OutputTable, draws: random.Random) -> OutputTable:
    """Return the table with a few cells given another value of their column, or none."""
    rows = [list(row) for row in table.rows]
    for column, share in table.misread_shares.items():
        values = list(dict.fromkeys([None, *(row[column] for row in rows)]))
        positions = {value: position for position, value in enumerate(values)}
        for row in rows:
            if draws.random() < share:
                # Listing the other values for each cell would take time that grows with the square of the rows.
                drawn = draws.randrange(max(len(values) - 1, 1))
                if drawn >= positions[row[column]]:
                    drawn = (drawn + 1) % len(values)
                row[column] = values[drawn]
    return replace(table, rows=rows)


def _results(queries: Sequence[str], tables: Mapping[str, OutputTable], seconds: float | None) -> list[Any] | None:
    """Return each query's rows, or None if one fails. What they warn of is not about the answer."""
    with as_database(tables, seconds) as database, metered(holds_warnings=True):
        try:
            return [run_without_traps(database, sql).result.rows for sql in queries]
        except QueryError:
            return None
