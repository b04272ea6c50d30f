"""An answer's whole result, under its header."""

from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.readings import Reading

Table = tuple[list[str], list[list[Any]]]
"""A header, and rows as wide as it."""


def table_of(answer: Answer | Reading) -> Table:
    """Return the values as rows. Columns that no query has named get plain names."""
    rows = [value if isinstance(value, list) else [value] for value in answer.values]
    width = max(map(len, rows), default=len(answer.columns) or 1)
    if len(answer.columns) == width:
        header = answer.columns
    elif width == 1:
        header = ["answer"]
    else:
        header = [f"column {number}" for number in range(1, width + 1)]
    return header, _padded(rows, width)


def result_of(answer: Answer) -> Table:
    """Return what a file or a chart shows. If that depends on how a table is read, a first column says which way."""
    if not answer.readings:
        return table_of(answer)
    header: list[str] = []
    rows = []
    for reading in answer.readings:
        own_header, own_rows = table_of(reading)
        header = max(header, own_header, key=len)
        rows += [[f"With {reading.flags}", *row] for row in own_rows or [[]]]
    return ["reading", *header], _padded(rows, len(header) + 1)


def causes_of(answer: Answer) -> list[str]:
    """Return what in the files leaves an ambiguous answer open, each cause once."""
    return list(dict.fromkeys(cause for reading in answer.readings for cause in reading.causes))


def note_on(answer: Answer) -> str:
    """Return what a reader of the values alone would miss."""
    return " ".join([answer.caveat, *causes_of(answer)]).strip()


def _padded(rows: list[list[Any]], width: int) -> list[list[Any]]:
    return [row + [None] * (width - len(row)) for row in rows]
