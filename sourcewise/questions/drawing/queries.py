"""Drawing queries from a table or a database: each form in turn, filled in from its columns, keys and values."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from string import Formatter
from typing import Any, NamedTuple

from sourcewise.core.sensitive import is_sensitive
from sourcewise.core.text import name_words, spelled_words
from sourcewise.lm.context import GLOSSARY
from sourcewise.programs.structgpt.worked_examples import (
    LONGEST_VALUE,
    MOST_COLUMNS,
    MOSTLY,
    Slot,
    named_slot,
    sample_cells,
    telling_columns,
)
from sourcewise.questions.answers import order_mark, rows_in
from sourcewise.questions.drawing.drafts import (
    MOST_ANSWERS,
    Draft,
    in_turn,
    is_a_short_answer,
    nearest_rivals,
    spells,
)
from sourcewise.questions.drawing.wording import Wording
from sourcewise.scoring.examples import as_texts
from sourcewise.scoring.rankings import is_ranking
from sourcewise.signatures.sql_drafts import A_NOTE, DRAFTS, SIDES
from sourcewise.sources.sql.checks import is_tied
from sourcewise.sources.sql.guard import QueryError, Result
from sourcewise.sources.sql.parsing import names_used
from sourcewise.sources.sql.schema import Column, Table, quoted, text_literal, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps.running import run_without_traps

MOST_TABLES = 50
MOST_MISSES_IN_A_ROW = 30
WEIGHT_IN_THE_GLOSSARY = 4
VALUE_OF = {"one": "name", "common": "kind", "other": "kind", "middle": "amount", "day": "date"}
"""The slot of the column that each slot for a value belongs to."""


class _Filling(NamedTuple):
    slots: dict[str, Slot]
    spelled: set[str]
    """The slots whose values a question must spell, since no glossary or comment has other words for them."""


def query_drafts(source: Tabular, wording: Wording, chance: random.Random) -> Iterator[Draft]:
    filler, seen = _Filler(source, chance), set[str]()

    def worded(text: str, sql: str, filling: _Filling, text_form: str) -> str | None:
        if wording.leaves_plain(text):
            return text
        others = (_filled(*forms, filling, side) for forms in DRAFTS for side in SIDES)
        rivals = nearest_rivals(text, (each[0] for each in others if each))
        values = [filling.slots[name].words for name in filling.spelled & _slots_in(text_form)]
        return wording.reworded(text, rivals, partial(_spells_all, values), _notes(source, sql))

    def drafts_of(text_form: str, sql_form: str) -> Iterator[Draft]:
        misses = 0
        while (misses := misses + 1) <= MOST_MISSES_IN_A_ROW:
            filling, side = filler.filling(), chance.choice(SIDES)
            if not (filled := _filled(text_form, sql_form, filling, side)) or filled[1] in seen:
                continue
            text, sql = filled
            seen.add(sql)
            rows = _answer_rows(source, sql)
            if rows:
                word = partial(worded, text, sql, filling, text_form)
                yield Draft(as_texts(rows), word, sql, rows_in(rows), order_mark(source, sql, rows))
                misses = 0

    return in_turn(drafts_of(*forms) for forms in DRAFTS)


class _Filler:
    """Chooses a table, its neighbours, columns and values. Those that the glossary names are chosen more often."""

    def __init__(self, source: Tabular, chance: random.Random) -> None:
        self._chance, self._dialect = chance, source.guard.dialect
        self._glossary = f" {' '.join(name_words(GLOSSARY.get()))} "
        tables = with_implied_keys(source.tables)
        self._tables = {table.name: table for table in tables}
        keys = [key for table in tables for key in table.keys if key.other != key.table]
        # A draft names the tables and not the key, so it could mean either of two keys between them.
        between = Counter(frozenset((key.table, key.other)) for key in keys)
        self._keys = [key for key in keys if len(key.columns) == between[frozenset((key.table, key.other))] == 1]
        self._drawn = sorted(tables, key=lambda table: not self._is_defined(table.name))[:MOST_TABLES]
        self._is_full = cache(partial(_is_full, source))
        self._cells = cache(lambda table: sample_cells(source, table, _askable_columns(table)))

    def filling(self) -> _Filling:
        table = self._choose(self._drawn)
        slots, spelled = self._of_table(table, "table", "")
        if keys := [key for key in self._keys if key.other == table.name]:
            key = self._chance.choice(keys)
            child = self._of_table(self._tables[key.table], "child", "child_")
            slots |= child.slots | {"key": self._named(key.other_columns[0]), "child_key": self._named(key.columns[0])}
            slots |= self._full("key", table, key.other_columns[0])
            slots |= self._full("child_key", self._tables[key.table], key.columns[0])
            spelled |= child.spelled
            if onward := [each for each in self._keys if each.table == key.table and each.other != table.name]:
                far = self._chance.choice(onward)
                if far.other in self._tables:
                    beyond = self._of_table(self._tables[far.other], "far", "far_")
                    slots |= beyond.slots
                    spelled |= beyond.spelled
                    slots |= {"far_link": self._named(far.columns[0]), "far_key": self._named(far.other_columns[0])}
        return _Filling(slots, spelled)

    def _of_table(self, table: Table, own: str, prefix: str) -> _Filling:
        cells, chosen = self._cells(table), dict[str, Column]()
        for slot, suitable in _roles(table, cells).items():
            if free := [each for each in suitable if each not in chosen.values()]:
                chosen[slot] = self._choose(free)
        if others := [each for each in cells if each not in (chosen.get("name"), chosen.get("kind"))]:
            chosen["column"] = self._choose(others)
        slots, spelled = {slot: self._named(column.name) for slot, column in chosen.items()}, set()
        if own == "table" and (kind := chosen.get("kind")):
            slots |= self._full("kind", table, kind.name)
        for slot, of in VALUE_OF.items():
            if not (column := chosen.get(of)):
                continue
            usable = [cell for cell, count in Counter(cells[column]).items() if count == 1 or slot != "one"]
            if values := [each for each in _values(usable) if each not in slots.values()]:
                slots[slot] = self._chance.choice(values)
                if of != "date" and not (column.comment or self._is_defined(column.name)):
                    spelled.add(prefix + slot)
        named = {own: named_slot(table.name, self._dialect)._replace(sql=table.in_sql(self._dialect))}
        return _Filling(named | {prefix + slot: each for slot, each in slots.items()}, spelled)

    def _full(self, slot: str, table: Table, column: str) -> dict[str, Slot]:
        return {f"full_{slot}": self._named(column)} if self._is_full(table, column) else {}

    def _choose(self, among: Sequence[Any]) -> Any:
        weights = [WEIGHT_IN_THE_GLOSSARY if self._is_defined(each.name) else 1 for each in among]
        return self._chance.choices(among, weights)[0]

    def _is_defined(self, name: str) -> bool:
        return f" {' '.join(name_words(name))} " in self._glossary

    def _named(self, name: str) -> Slot:
        """A column's name keeps its ending: that of `species` or `sales` is no plural of what one row holds."""
        return named_slot(name, self._dialect)._replace(words=" ".join(spelled_words(name)) or name)


def _is_full(source: Tabular, table: Table, column: str) -> bool:
    dialect = source.guard.dialect
    with suppress(QueryError):
        empty = f"SELECT 1 FROM {table.in_sql(dialect)} WHERE {quoted(column, dialect)} IS NULL LIMIT 1"
        return not source.guard.fetch(empty).rows
    return False


def _askable_columns(table: Table) -> list[Column]:
    return [each for each in telling_columns(table) if each.type != "blob"][:MOST_COLUMNS]


def _roles(table: Table, cells: dict[Column, list[Any]]) -> dict[str, list[Column]]:
    """The columns that suit each slot."""
    texts = [each for each in cells if each.type == "text" and _values(cells[each])]
    unique = [each for each in texts if len(set(cells[each])) >= MOSTLY * len(cells[each])]
    varied = [each for each in cells if len(set(cells[each])) > 1]
    names = [each for each in texts if "name" in name_words(each.name)]
    own = [each for each in names if {*name_words(each.name)} <= {"name", *name_words(table.name)}]
    numbers = [each for each in varied if all(isinstance(cell, int | float) for cell in cells[each])]
    return {
        "name": own or names or unique[:1],
        "kind": [each for each in texts if each in varied and each not in unique],
        "amount": [each for each in numbers if not {*cells[each]} <= {0, 1}],
        "date": [each for each in varied if each.type == "date"],
    }


def _values(cells: list[Any]) -> list[Slot]:
    """Those that a question can spell. Servers disagree on what a backslash in a literal means."""
    texts = {str(cell): isinstance(cell, int | float) for cell in cells}
    usable = (text for text in texts if len(text) <= LONGEST_VALUE and text.isprintable() and "\\" not in text)
    return [
        Slot(text.removesuffix(".0"), text) if texts[text] else Slot(text.strip(), text_literal(text))
        for text in usable
    ]


def _slots_in(form: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(form) if name}


def _filled(text: str, sql: str, filling: _Filling, side: dict[str, tuple[str, str]]) -> tuple[str, str] | None:
    slots = filling.slots | {name: Slot(*pair) for name, pair in side.items()}
    if not _slots_in(text + sql) <= slots.keys():
        return None
    words, names = ({name: slot[at] for name, slot in slots.items()} for at in range(2))
    return text.format(**words), sql.format(**names)


def _answer_rows(source: Tabular, sql: str) -> list[tuple[Any, ...]]:
    """The query's rows; none unless they are few, whole and public, and hang on no tie, trap or doubt."""
    with suppress(QueryError):
        result = source.guard.run(sql)
        rows = result.rows
        distinct = list(dict.fromkeys(rows))
        answers = as_texts(distinct)
        is_whole = all(cell is not None for row in rows for cell in row) and answers != ["0"]
        is_short = len(rows) <= MOST_ANSWERS and is_a_short_answer(answers)
        if is_whole and is_short and not _is_private(result) and _is_beyond_doubt(source, sql, result):
            return rows if is_ranking(source, sql) else distinct
    return []


def _is_private(result: Result) -> bool:
    """Columns are chosen by their first rows, and a later one may still hold a secret."""
    return any(is_sensitive(*cell) for row in result.rows for cell in zip(result.columns, row, strict=True))


def _is_beyond_doubt(source: Tabular, sql: str, result: Result) -> bool:
    """Whether a user who asked for this query would get this very result."""
    if source.doubts_about(sql) or is_tied(source, sql, len(result.rows)):
        return False
    return run_without_traps(source, sql).result.rows == result.rows


def _spells_all(values: list[str], question: str) -> bool:
    return all(spells(question, value) for value in values)


def _notes(source: Tabular, sql: str) -> str:
    used = names_used(source, sql)
    columns = (each for table in source.tables for each in table.columns if each.name in used.get(table.name, ()))
    said = ((each.name, " ".join(filter(None, [each.comment, each.unit]))) for each in columns)
    return "; ".join(A_NOTE.format(column=name, comment=comment) for name, comment in said if comment)
