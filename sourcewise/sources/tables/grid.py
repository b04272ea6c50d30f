"""A grid: a file's or sheet's cells as they lie, before any header or type is known."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, time
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

Row = tuple[int, list[str]]
"""A row's number in its file, from 1, and its cells."""


class Stored(str):
    """A cell that its file stored as a number: the text is exact, whatever the locale of the text around it."""

    __slots__ = ()


class Marked(str):
    """A cell's text without the footnote marks that a workbook shows raised beside it."""

    marks: tuple[str, ...] = ()


class Span(NamedTuple):
    """Cells that are merged across columns."""

    row: int
    first: int
    last: int


class Line(NamedTuple):
    """A row that holds something."""

    number: int
    cells: list[str]
    gap: int
    """How many blank rows stand directly above it."""

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(filter(None, self.cells))

    @property
    def text(self) -> str:
        return " ".join(" ".join(self.cells).split())

    @property
    def is_lone(self) -> bool:
        return len(self.cells) - self.cells.count("") == 1

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass
class Grid:
    """The cells of one file or sheet, and what its format says about them."""

    name: str
    rows: Callable[[], Iterator[Row]]
    """Can be called again: a large file is streamed each time, and never held."""
    place: str
    """The file, or file and sheet, for messages."""
    separator: str | None = None
    header_is_first: bool = False
    """Whether the format itself says that the first row is the header and all the others are data."""
    spans: list[Span] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What is certain, and so is shown by `inspect` alone."""
    guesses: dict[str, str] = field(default_factory=dict)

    @property
    def row_word(self) -> str:
        return "line" if self.separator else "row"

    def stripped_rows(self) -> Iterator[Row]:
        # Only text files are all plain text, and the quicker way would turn a Stored or Marked cell into that.
        strip = str.strip if self.separator else _stripped
        return ((number, list(map(strip, cells))) for number, cells in self.rows())

    def lines(self) -> Iterator[Line]:
        """Yield the rows that hold something, with their cells stripped."""
        gap = 0
        for number, cells in self.stripped_rows():
            if any(cells):
                yield Line(number, cells, gap)
                gap = 0
            else:
                gap += 1

    def spans_in(self, line: Line) -> dict[int, int]:
        """Return the last column of each merged cell in a row, by its first."""
        return {span.first: span.last for span in self.spans if span.row == line.number}


def _stripped(cell: str) -> str:
    return cell.strip() if type(cell) is str else cell


def stored_number(value: float) -> Stored:
    """Write a number as a spreadsheet shows it, to fifteen digits: more would only show binary rounding."""
    if isinstance(value, int) or value.is_integer():
        return Stored(int(value))
    return Stored(f"{value:.15g}")


def cell_of(value: Any) -> str:
    """Return the cell for a typed value, as a DataFrame or a Parquet file holds it."""
    if value is None or (isinstance(value, Real | Decimal) and value != value):
        return ""
    if isinstance(value, Decimal):
        return Stored(f"{value:f}")
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, Real) and not isinstance(value, bool):
        return stored_number(int(value) if isinstance(value, Integral) else float(value))
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
