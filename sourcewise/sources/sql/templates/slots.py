"""The tables, columns and values of a source that can fill a template's slots."""

from typing import Any

from sourcewise.core.sensitive import is_sensitive
from sourcewise.core.text import name_words, singular_name
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.profiles import hidden_columns
from sourcewise.sources.sql.schema import Column, Table, quoted
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.templates.template import Slot

MOST_COLUMNS = 30
ROWS_SAMPLED = 50
LONGEST_VALUE = 30
SHARE_DISTINCT_IN_A_NAME = 0.9
"""A column with at least this share of distinct values tells rows apart. One with less holds kinds."""

Samples = dict[Column, list[Any]]
"""The first filled cells of each column."""


def table_slot(table: Table, dialect: str) -> Slot:
    """Return the slot for a table, which a question names in the singular."""
    return Slot(singular_name(table.name), table.in_sql(dialect))


def is_short_text(text: str) -> bool:
    """Tell whether a value is short and plain enough to stand in a question."""
    return len(text) <= LONGEST_VALUE and text.isprintable()


def descriptive_columns(table: Table) -> list[Column]:
    """Return the columns that are neither ids nor keys."""
    keys = {key.columns[0] for key in table.keys if len(key.columns) == 1}
    return [column for column in table.columns if column.name not in keys and name_words(column.name)[-1:] != ["id"]]


def sample_cells(source: Tabular, table: Table, columns: list[Column]) -> Samples:
    """Return the first filled cells of each column. A column with any credential or personal number is left out."""
    dialect = source.guard.dialect
    hidden = hidden_columns(source, table)
    columns = [column for column in columns[:MOST_COLUMNS] if column.name not in hidden]
    listed = ", ".join(quoted(column.name, dialect) for column in columns)
    try:
        rows = source.guard.fetch(f"SELECT {listed} FROM {table.in_sql(dialect)} LIMIT {ROWS_SAMPLED}").rows
    except QueryError:
        return {}
    samples = {}
    for position, column in enumerate(columns):
        filled = [row[position] for row in rows if row[position] not in (None, "")]
        if filled and not any(is_sensitive(column.name, cell) for cell in filled):
            samples[column] = filled
    return samples
