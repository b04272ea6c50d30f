"""Schemas and rows as text for a model."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sourcewise.core.text import STOPWORDS, clip, name_words, one_line, stems
from sourcewise.sources.sql.schema import Table, in_sql

LONGEST_CELL = 200
WEIGHT_OF_A_TABLE_NAME = 2


def cell_text(value: Any) -> str:
    """Return a cell as a model sees it: on one line, and not too long."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else clip(one_line(str(value)), LONGEST_CELL)


def row_lines(rows: Mapping[int, Sequence[Any]]) -> list[str]:
    """Return a line for each row, which starts with the row's number."""
    return [f"row {number}: {' | '.join(map(cell_text, row))}" for number, row in rows.items()]


def rows_text(columns: Iterable[str], rows: Mapping[int, Sequence[Any]], caption: str = "") -> str:
    """Write rows under their columns' names. Naming the columns in each row, as the paper does, doubles the tokens."""
    lines = [f"columns: {' | '.join(columns)}", *row_lines(rows)]
    if caption:
        lines.insert(0, caption)
    return "\n".join(lines)


def definition(
    table: Table, dialect: str, columns: Sequence[str] | None = None, notes: Mapping[str, str] | None = None
) -> str:
    """Write a CREATE TABLE statement, with all the columns or only some, and a comment on those that have `notes`."""
    references = {}
    for key in table.keys:
        other = ".".join(in_sql(part, dialect) for part in key.other.split("."))
        for name, target in zip(key.columns, key.other_columns, strict=True):
            references[name] = f"REFERENCES {other}({in_sql(target, dialect)})"
    shown = set(table.column_names if columns is None else columns)
    listed = []
    for column in table.columns:
        if column.name not in shown:
            continue
        kind = references.get(column.name) or column.declared.lower() or column.type
        text = f"{in_sql(column.name, dialect)} {kind}"
        if notes and notes.get(column.name):
            note = notes[column.name].replace("*/", "* /")
            text += f" /* {note} */"
        listed.append(text)
    return f"CREATE TABLE {table.in_sql(dialect)} ({', '.join(listed)});"


def outline(table: Table, columns: Sequence[str]) -> str:
    """Return the shortest description of a table."""
    return f"{table.name}({', '.join(columns)})" if columns else table.name


def likeliest_columns(table: Table, question: str, most: int) -> list[str]:
    """Return up to `most` columns in their own order: those that the question names, then keys, then the first ones."""
    asked = stems(question)
    keys = {column for key in table.keys for column in key.columns}
    ranked = sorted(table.column_names, key=lambda name: (len(asked & stems(name)), name in keys), reverse=True)
    kept = set(ranked[:most])
    return [name for name in table.column_names if name in kept]


def by_relevance(tables: Sequence[Table], question: str) -> list[Table]:
    """Sort tables, so that those whose names and columns share the rarest words with the question come first."""
    asked = set(name_words(question)) - STOPWORDS
    frequency = Counter[str]()
    weights_by_table = []
    for table in tables:
        in_columns = asked.intersection(name_words(" ".join(table.column_names)))
        in_name = asked.intersection(name_words(table.name))
        weights = dict.fromkeys(in_columns, 1) | dict.fromkeys(in_name, WEIGHT_OF_A_TABLE_NAME)
        frequency.update(weights.keys())
        weights_by_table.append(weights)
    scored = []
    for table, weights in zip(tables, weights_by_table, strict=True):
        score = math.fsum(weight / frequency[word] for word, weight in weights.items())
        scored.append((score, table))
    scored.sort(key=lambda pair: pair[0], reverse=True)
    return [table for _, table in scored]
