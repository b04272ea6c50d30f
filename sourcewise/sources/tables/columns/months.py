"""Giving each month one spelling, in a column that has both Jun and June."""

import sqlite3

from sourcewise.sources.sql.schema import Table, quoted
from sourcewise.sources.tables.dates import MONTH_NUMBERS

CELLS_SAMPLED = 100
FEWEST_MONTHS = 6
"""With fewer, Jan and June may be people."""
_MONTH_BY_SPELLING = {"sept": "september"} | {month[:size]: month for month in MONTH_NUMBERS for size in (3, None)}


def unify_months(connection: sqlite3.Connection, table: Table, name: str) -> dict[str, str]:
    """Write each month of a column in its commonest spelling. Return what was replaced, and by what."""
    column = quoted(name)
    rows = f"FROM {quoted(table.name)} WHERE {column} IS NOT NULL"
    sample = [_month(cell) for (cell,) in connection.execute(f"SELECT {column} {rows} LIMIT {CELLS_SAMPLED}")]
    if 2 * sample.count(None) >= len(sample):
        return {}
    commonest: dict[str, str] = {}
    replaced = {}
    for (cell,) in connection.execute(f"SELECT {column} {rows} GROUP BY 1 ORDER BY count(*) DESC, 1").fetchall():
        month = _month(cell)
        if month and commonest.setdefault(month, cell) != cell:
            replaced[cell] = commonest[month]
    if len(commonest) < FEWEST_MONTHS:
        return {}
    for old, new in replaced.items():
        connection.execute(f"UPDATE {quoted(table.name)} SET {column} = ? WHERE {column} = ?", [new, old])
    return replaced


def _month(cell: object) -> str | None:
    return _MONTH_BY_SPELLING.get(str(cell).lower().removesuffix("."))
