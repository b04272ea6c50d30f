"""Worked examples on a source's own tables. They are the same for every question, so a server reads them once."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sourcewise.core.text import name_words, singular_name
from sourcewise.sources.sql.samples import ISO_DAY
from sourcewise.sources.sql.schema import Column, Table, in_sql, text_literal, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.templates.catalogue import DATABASE_EXAMPLES, SHEET_EXAMPLES
from sourcewise.sources.sql.templates.slots import (
    LONGEST_VALUE,
    SHARE_DISTINCT_IN_A_NAME,
    Samples,
    descriptive_columns,
    is_short_text,
    sample_cells,
    table_slot,
)
from sourcewise.sources.sql.templates.template import Filled, Slot

MOST_TABLES = 6
LONGEST_TEXT = 3 * LONGEST_VALUE
"""A column with a longer cell holds prose, and serves neither as a name nor as a kind."""
RAREST_NAMES = 4


def worked_examples(source: Tabular, tables: Sequence[Table], *, values: bool) -> list[Filled]:
    """Return questions with their queries, on the tables in turn. Without `values`, none shows anything from a row."""
    return _cached_examples(source, source.revision, tuple(tables[:MOST_TABLES]), values)


@lru_cache(maxsize=64)
def _cached_examples(source: Tabular, revision: str, tables: tuple[Table, ...], values: bool) -> list[Filled]:
    """Fill each template from the table that has waited longest. `revision` is only part of the cache's key."""
    is_sheet = source.kind == "table" and len(tables) == 1
    templates = SHEET_EXAMPLES if is_sheet else DATABASE_EXAMPLES
    keyed_tables = with_implied_keys(tables)
    waiting = [_slots(source, table, keyed_tables, values) for table in tables]
    examples = []
    for template in templates:
        for slots in waiting:
            if template.fits(slots):
                examples.append(template.fill(slots))
                waiting.remove(slots)
                waiting.append(slots)
                break
    return examples


def _slots(source: Tabular, table: Table, keyed_tables: Sequence[Table], values: bool) -> dict[str, Slot]:
    """Return the slots that a table can fill, each from the column that suits it best."""
    dialect = source.guard.dialect
    keyed = next(other for other in keyed_tables if other.name == table.name)
    samples = sample_cells(source, table, descriptive_columns(keyed))
    columns = _chosen_columns(samples, dialect)

    slots = {"table": table_slot(table, dialect)}
    slots |= _child_slots(table, keyed_tables, dialect)
    for role, column in columns.items():
        slots[role] = _column_slot(column.name, dialect)
    if "name" in columns and "amount" in columns:
        amount = slots["amount"].sql
        has_one_row_a_name = _share_distinct(samples[columns["name"]]) > 1 / 2
        slots["of_one"] = Slot("", amount if has_one_row_a_name else f"sum({amount})")
    if values:
        cells = {role: samples[column] for role, column in columns.items()}
        slots |= _value_slots(cells, dialect)
    return slots


def _child_slots(table: Table, keyed_tables: Sequence[Table], dialect: str) -> dict[str, Slot]:
    """Return the slots for the first other table that refers to this one by a single column."""
    for child in keyed_tables:
        for key in child.keys:
            if len(key.columns) == 1 and key.other == table.name and child.name != table.name:
                return {
                    "key": _column_slot(key.other_columns[0], dialect),
                    "child_key": _column_slot(key.columns[0], dialect),
                    "child": table_slot(child, dialect),
                }
    return {}


def _chosen_columns(samples: Samples, dialect: str) -> dict[str, Column]:
    """Return the column for each of the slots `name`, `kind`, `amount` and `iso_date`, where one suits."""
    variety = {column: _share_distinct(cells) for column, cells in samples.items()}
    texts = []
    amounts = []
    dates = []
    for column, cells in samples.items():
        if column.type == "text" and all(len(str(cell)) <= LONGEST_TEXT for cell in cells):
            texts.append(column)
        if column.is_number and len(set(cells)) > 2:
            amounts.append(column)
        if all(ISO_DAY.match(str(cell)) for cell in cells):
            dates.append(column)

    def fitness_as_name(column: Column) -> tuple[bool, float]:
        return "name" in name_words(column.name), min(variety[column], SHARE_DISTINCT_IN_A_NAME)

    chosen = {}
    if texts:
        chosen["name"] = max(texts, key=fitness_as_name)
    kinds = [
        column
        for column in texts
        if column != chosen["name"] and variety[column] < SHARE_DISTINCT_IN_A_NAME and len(set(samples[column])) > 1
    ]
    if kinds:
        chosen["kind"] = min(kinds, key=lambda column: variety[column])
    if amounts:
        chosen["amount"] = amounts[-1]
    if dates and dialect == "sqlite":
        chosen["iso_date"] = dates[0]
    return chosen


def _value_slots(cells: dict[str, list[Any]], dialect: str) -> dict[str, Slot]:
    """Return two rare names, the commonest kind and the median amount, from the cells of each slot's column."""
    names = _texts_by_frequency(cells.get("name", []), dialect)[-RAREST_NAMES:]
    slots = dict(zip(("one", "two"), names, strict=False))
    kinds = _texts_by_frequency(cells.get("kind", []), dialect)
    if kinds:
        slots["common"] = kinds[0]
    numbers = sorted(cell for cell in cells.get("amount", []) if isinstance(cell, int | float))
    if numbers:
        median = str(numbers[len(numbers) // 2])
        slots["middle"] = Slot(median, median)
    return slots


def _texts_by_frequency(cells: list[Any], dialect: str) -> list[Slot]:
    """Return a slot for each short text among the cells, the commonest first."""
    texts = [cell for cell, _ in Counter(cells).most_common() if isinstance(cell, str)]
    return [Slot(text, text_literal(text, dialect)) for text in texts if is_short_text(text)]


def _column_slot(name: str, dialect: str) -> Slot:
    return Slot(singular_name(name), in_sql(name, dialect))


def _share_distinct(cells: list[Any]) -> float:
    return len(set(cells)) / len(cells)
