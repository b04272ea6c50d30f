"""Schemas and rows as text for a model."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sourcewise.core.text import STOPWORDS, clip, name_words, one_line, stems
from sourcewise.sources.sql.schema import Table, in_sql

LONGEST_CELL = 200


def cell_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else clip(one_line(str(value)), LONGEST_CELL)


def row_lines(rows: Mapping[int, Sequence[Any]]) -> list[str]:
    return [f"row {number}: {' | '.join(map(cell_text, row))}" for number, row in rows.items()]


def rows_text(columns: Iterable[str], rows: Mapping[int, Sequence[Any]], caption: str = "") -> str:
    """Columns are named once: naming them in each row, as the paper does, doubles the tokens."""
    return "\n".join([*([caption] if caption else []), f"columns: {' | '.join(columns)}", *row_lines(rows)])


def definition(
    table: Table, dialect: str, columns: Sequence[str] | None = None, notes: Mapping[str, str] | None = None
) -> str:
    """A CREATE TABLE statement, with all the columns or only some, and with a comment on those that have `notes`."""
    references = {}
    for key in table.keys:
        other = ".".join(in_sql(part, dialect) for part in key.other.split("."))
        for name, target in zip(key.columns, key.other_columns, strict=True):
            references[name] = f"REFERENCES {other}({in_sql(target, dialect)})"
    shown, listed = set(table.column_names if columns is None else columns), []
    for column in (each for each in table.columns if each.name in shown):
        kind = references.get(column.name) or column.declared.lower() or column.type
        note = (notes or {}).get(column.name, "").replace("*/", "* /")
        listed.append(f"{in_sql(column.name, dialect)} {kind}{f' /* {note} */' if note else ''}")
    return f"CREATE TABLE {table.in_sql(dialect)} ({', '.join(listed)});"


def outline(table: Table, columns: Sequence[str]) -> str:
    """The shortest description of a table."""
    return f"{table.name}({', '.join(columns)})" if columns else table.name


def likeliest_columns(table: Table, question: str, most: int) -> list[str]:
    """Up to `most` columns in their own order: keys and those that the question names, then the first ones."""
    asked, keys = stems(question), {column for key in table.keys for column in key.columns}
    ranked = sorted(table.column_names, key=lambda name: -len(asked & stems(name)) - 0.5 * (name in keys))
    kept = set(ranked[:most])
    return [name for name in table.column_names if name in kept]


def by_relevance(tables: Sequence[Table], question: str) -> list[Table]:
    """The tables whose names and columns share the rarest words with the question come first."""
    asked = set(name_words(question)) - STOPWORDS
    in_name = [asked.intersection(name_words(table.name)) for table in tables]
    in_columns = [asked.intersection(name_words(" ".join(table.column_names))) for table in tables]
    frequency = Counter(word for found in zip(in_name, in_columns, strict=True) for word in found[0] | found[1])
    scores = [
        sum((2 if word in named else 1) / frequency[word] for word in named | held)
        for named, held in zip(in_name, in_columns, strict=True)
    ]
    return [table for _, table in sorted(zip(scores, tables, strict=True), key=lambda scored: -scored[0])]
