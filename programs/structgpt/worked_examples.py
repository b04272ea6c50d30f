"""Worked examples on a source's own tables. They are the same for every question, so a server reads them once."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from string import Formatter
from typing import Any, NamedTuple

from sourcewise.core.sensitive import is_sensitive
from sourcewise.core.text import name_words, singular_name
from sourcewise.signatures.sql_examples import FOR_A_DATABASE, FOR_A_SHEET
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.profiles import ISO_DAY, hidden_columns
from sourcewise.sources.sql.schema import Column, Table, in_sql, quoted, text_literal, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular

MOST_TABLES = 6
MOST_COLUMNS = 30
ROWS_SAMPLED = 50
LONGEST_VALUE = 30
MOSTLY = 0.9


class Slot(NamedTuple):
    words: str
    sql: str


def worked_examples(source: Tabular, tables: Sequence[Table], *, values: bool) -> list[tuple[str, str]]:
    """Questions and their queries, on the tables in turn. Without `values`, none shows anything from a row."""
    return _worked(source, source.revision, tuple(tables[:MOST_TABLES]), values)


@lru_cache(maxsize=64)
def _worked(source: Tabular, revision: str, tables: tuple[Table, ...], values: bool) -> list[tuple[str, str]]:
    """`revision` is only part of the cache's key."""
    waiting, examples = [_slots(source, table, tables, values) for table in tables], []
    for question, sql in FOR_A_SHEET if source.kind == "table" and len(tables) == 1 else FOR_A_DATABASE:
        needed = {name for _, name, _, _ in Formatter().parse(question + sql) if name}
        if slots := next((each for each in waiting if needed <= each.keys()), None):
            words, names = ({name: slot[at] for name, slot in slots.items()} for at in range(2))
            examples.append((question.format(**words), sql.format(**names)))
            waiting.append(waiting.pop(waiting.index(slots)))
    return examples


def _slots(source: Tabular, table: Table, tables: Sequence[Table], values: bool) -> dict[str, Slot]:
    dialect = source.guard.dialect
    named = partial(named_slot, dialect=dialect)
    slots = {"table": named(table.name)._replace(sql=table.in_sql(dialect))}
    keys = [(each, key) for each in with_implied_keys(tables) for key in each.keys if len(key.columns) == 1]
    for child, key in reversed(keys):
        if key.other == table.name != child.name:
            slots |= {"key": named(key.other_columns[0]), "child_key": named(key.columns[0])}
            slots["child"] = named(child.name)._replace(sql=child.in_sql(dialect))
    keyed = next(each for each in with_implied_keys(tables) if each.name == table.name)
    cells = sample_cells(source, table, telling_columns(keyed)[:MOST_COLUMNS])
    texts = [
        each for each in cells if each.type == "text" and all(len(str(x)) <= 3 * LONGEST_VALUE for x in cells[each])
    ]
    variety = {each: len(set(cells[each])) / len(cells[each]) for each in cells}
    name = max(texts, key=lambda each: ("name" in name_words(each.name), min(variety[each], MOSTLY)), default=None)
    repeating = (each for each in texts if each != name and variety[each] < MOSTLY and len(set(cells[each])) > 1)
    kind = min(repeating, key=variety.__getitem__, default=None)
    amount = next((each for each in reversed(cells) if each.is_number and len(set(cells[each])) > 2), None)
    days = (each for each in cells if all(ISO_DAY.match(str(cell)) for cell in cells[each]))
    if dialect == "sqlite" and (day := next(days, None)):
        slots["day"] = named(day.name)
    chosen = {"name": name, "kind": kind, "amount": amount}
    slots |= {slot: named(column.name) for slot, column in chosen.items() if column}
    if name and amount:
        own = slots["amount"].sql
        slots["of_one"] = Slot("", own if variety[name] > 1 / 2 else f"sum({own})")
    return slots | (
        _values(dialect, *(cells[column] if column else [] for column in chosen.values())) if values else {}
    )


def named_slot(name: str, dialect: str) -> Slot:
    return Slot(singular_name(name), in_sql(name, dialect))


def telling_columns(table: Table) -> list[Column]:
    """Those that are neither ids nor keys."""
    joining = {key.columns[0] for key in table.keys if len(key.columns) == 1}
    return [each for each in table.columns if each.name not in joining and name_words(each.name)[-1:] != ["id"]]


def sample_cells(source: Tabular, table: Table, columns: list[Column]) -> dict[Column, list[Any]]:
    """Return the first filled cells of each column. A column with any credential or personal number is left out."""
    dialect = source.guard.dialect
    hidden = hidden_columns(source, table)
    columns = [column for column in columns if column.name not in hidden]
    listed = ", ".join(quoted(column.name, dialect) for column in columns)
    try:
        rows = source.guard.fetch(f"SELECT {listed} FROM {table.in_sql(dialect)} LIMIT {ROWS_SAMPLED}").rows
    except QueryError:
        return {}
    sampled = {}
    for column, cells in zip(columns, zip(*rows, strict=True), strict=False):
        filled = [cell for cell in cells if cell not in (None, "")]
        if filled and not any(is_sensitive(column.name, cell) for cell in filled):
            sampled[column] = filled
    return sampled


def _values(dialect: str, names: list[Any], kinds: list[Any], amounts: list[Any]) -> dict[str, Slot]:
    def short(cells: list[Any]) -> list[Slot]:
        texts = (cell for cell, _ in Counter(cells).most_common() if isinstance(cell, str))
        return [
            Slot(text, text_literal(text, dialect))
            for text in texts
            if len(text) <= LONGEST_VALUE and text.isprintable()
        ]

    numbers = sorted(each for each in amounts if isinstance(each, int | float))
    found = dict(zip(("one", "two"), short(names)[-4:], strict=False)) | dict(
        zip(["common"], short(kinds), strict=False)
    )
    return found | ({"middle": Slot(*[str(numbers[len(numbers) // 2])] * 2)} if numbers else {})
