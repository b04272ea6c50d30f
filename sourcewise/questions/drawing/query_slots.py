"""Choosing at random the tables, columns and values that fill a drawn query's slots."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from sourcewise.core.text import name_words, spelled_words
from sourcewise.lm.context import STAGE_SETTINGS
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.schema import Column, Table, in_sql, quoted, text_literal, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.templates.slots import (
    SHARE_DISTINCT_IN_A_NAME,
    Samples,
    descriptive_columns,
    is_short_text,
    sample_cells,
    table_slot,
)
from sourcewise.sources.sql.templates.template import Slot

MOST_TABLES = 50
WEIGHT_IN_THE_GLOSSARY = 4
COLUMN_OF_VALUE = {"one": "name", "common": "kind", "other": "kind", "middle": "amount", "day": "date"}
"""For each slot that holds a value, the slot of the column that it comes from."""

Named = TypeVar("Named", Table, Column)


@dataclass
class DrawnSlots:
    """One random choice for every slot that the source can fill."""

    slots: dict[str, Slot] = field(default_factory=dict)
    to_spell: set[str] = field(default_factory=set)
    """The slots whose values a question must spell, since no glossary or comment has other words for them."""


class SlotSampler:
    """Chooses a table, its neighbours, columns and values. Those that the glossary names are chosen more often."""

    def __init__(self, source: Tabular, rng: random.Random) -> None:
        self._source = source
        self._rng = rng
        self._dialect = source.guard.dialect
        self._glossary = _padded_words(STAGE_SETTINGS.get().glossary)
        self._samples = cache(self._read_samples)
        self._suitable = cache(lambda table: _suitable_columns(table, self._samples(table)))
        self._values = cache(self._find_values)
        self._has_no_null = cache(self._check_for_no_null)

        tables = with_implied_keys(source.tables)
        self._tables = {table.name: table for table in tables}
        self._main_tables = sorted(tables, key=lambda table: not self._is_in_glossary(table.name))[:MOST_TABLES]
        keys = [key for table in tables for key in table.keys if key.other != key.table]
        # A draft names the tables and not the key, so it could mean either of two keys between them.
        keys_between = Counter(frozenset((key.table, key.other)) for key in keys)
        self._keys = [
            key for key in keys if len(key.columns) == 1 and keys_between[frozenset((key.table, key.other))] == 1
        ]

    def draw(self) -> DrawnSlots:
        """Return the slots of a table, of a child that refers to it, and of a far table that the child refers to."""
        drawn = DrawnSlots()
        table = self._choose(self._main_tables)
        self._add_table(drawn, table, "table")

        child_keys = [key for key in self._keys if key.other == table.name]
        if not child_keys:
            return drawn
        child_key = self._rng.choice(child_keys)
        child = self._tables[child_key.table]
        self._add_table(drawn, child, "child")
        self._add_key(drawn, "key", table, child_key.other_columns[0])
        self._add_key(drawn, "child_key", child, child_key.columns[0])

        far_keys = [key for key in self._keys if key.table == child.name and key.other != table.name]
        if not far_keys:
            return drawn
        far_key = self._rng.choice(far_keys)
        if far_key.other in self._tables:
            self._add_table(drawn, self._tables[far_key.other], "far")
            drawn.slots["far_link"] = self._column_slot(far_key.columns[0])
            drawn.slots["far_key"] = self._column_slot(far_key.other_columns[0])
        return drawn

    def _add_table(self, drawn: DrawnSlots, table: Table, role: str) -> None:
        """Add a table with some of its columns and values. `role` is "table", "child" or "far"."""
        is_main = role == "table"
        prefix = "" if is_main else f"{role}_"
        columns = self._choose_columns(table)
        slots = {name: self._column_slot(column.name) for name, column in columns.items()}
        if is_main and "kind" in columns and self._has_no_null(table, columns["kind"].name):
            slots["full_kind"] = slots["kind"]

        for name, column_slot in COLUMN_OF_VALUE.items():
            column = columns.get(column_slot)
            if column is None:
                continue
            taken = set(slots.values())
            values = [value for value in self._values(table, column, name == "one") if value not in taken]
            if not values:
                continue
            slots[name] = self._rng.choice(values)
            if column_slot != "date" and not column.comment and not self._is_in_glossary(column.name):
                drawn.to_spell.add(prefix + name)

        drawn.slots[role] = table_slot(table, self._dialect)
        for name, slot in slots.items():
            drawn.slots[prefix + name] = slot

    def _add_key(self, drawn: DrawnSlots, name: str, table: Table, column: str) -> None:
        drawn.slots[name] = self._column_slot(column)
        if self._has_no_null(table, column):
            drawn.slots[f"full_{name}"] = drawn.slots[name]

    def _choose_columns(self, table: Table) -> dict[str, Column]:
        """Return a different column for each slot that one suits, and for `column` any but the name and the kind."""
        chosen: dict[str, Column] = {}
        for name, suitable in self._suitable(table).items():
            unused = [column for column in suitable if column not in chosen.values()]
            if unused:
                chosen[name] = self._choose(unused)
        others = [column for column in self._samples(table) if column not in (chosen.get("name"), chosen.get("kind"))]
        if others:
            chosen["column"] = self._choose(others)
        return chosen

    def _choose(self, candidates: Sequence[Named]) -> Named:
        weights = [WEIGHT_IN_THE_GLOSSARY if self._is_in_glossary(item.name) else 1 for item in candidates]
        return self._rng.choices(candidates, weights)[0]

    def _is_in_glossary(self, name: str) -> bool:
        return _padded_words(name) in self._glossary

    def _column_slot(self, name: str) -> Slot:
        """Return a column's slot. It keeps its ending: that of `species` or `sales` is no plural of a row's value."""
        return Slot(" ".join(spelled_words(name)) or name, in_sql(name, self._dialect))

    def _read_samples(self, table: Table) -> Samples:
        columns = [column for column in descriptive_columns(table) if column.type != "blob"]
        return sample_cells(self._source, table, columns)

    def _find_values(self, table: Table, column: Column, must_name_one_row: bool) -> list[Slot]:
        counts = Counter(self._samples(table)[column])
        return _value_slots([cell for cell, count in counts.items() if count == 1 or not must_name_one_row])

    def _check_for_no_null(self, table: Table, column: str) -> bool:
        sql = f"SELECT 1 FROM {table.in_sql(self._dialect)} WHERE {quoted(column, self._dialect)} IS NULL LIMIT 1"
        try:
            return not self._source.guard.fetch(sql).rows
        except QueryError:
            return False


def _padded_words(text: str) -> str:
    """Return the text's words with a space on both sides, so that `in` matches only whole words."""
    return f" {' '.join(name_words(text))} "


def _suitable_columns(table: Table, samples: Samples) -> dict[str, list[Column]]:
    """Return the columns that suit each of the slots `name`, `kind`, `amount` and `date`."""
    names = []
    unique_texts = []
    kinds = []
    amounts = []
    dates = []
    for column, cells in samples.items():
        distinct = set(cells)
        is_varied = len(distinct) > 1
        if column.type == "text" and _value_slots(cells):
            if "name" in name_words(column.name):
                names.append(column)
            if len(distinct) >= SHARE_DISTINCT_IN_A_NAME * len(cells):
                unique_texts.append(column)
            elif is_varied:
                kinds.append(column)
        is_a_flag = distinct <= {0, 1}
        if is_varied and not is_a_flag and all(isinstance(cell, int | float) for cell in cells):
            amounts.append(column)
        if is_varied and column.type == "date":
            dates.append(column)

    # In `albums`, `album_name` names the row and `artist_name` does not.
    own_words = {"name", *name_words(table.name)}
    own_names = [column for column in names if own_words.issuperset(name_words(column.name))]
    return {"name": own_names or names or unique_texts[:1], "kind": kinds, "amount": amounts, "date": dates}


def _value_slots(cells: list[Any]) -> list[Slot]:
    """Return a slot for each different value that a question can spell."""
    slots = []
    for text, cell in {str(cell): cell for cell in cells}.items():
        if not is_short_text(text) or "\\" in text:  # servers disagree on what a backslash in a literal means
            continue
        if isinstance(cell, int | float):
            slots.append(Slot(text.removesuffix(".0"), text))
        else:
            slots.append(Slot(text.strip(), text_literal(text)))
    return slots
