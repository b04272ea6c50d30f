"""A grid: a file's or sheet's cells as they lie, before any header or type is known."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, time
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

Row = tuple[int, list[str]]
"""A row's number in its file, from 1, and its cells."""


class Stored(str):
    """A cell that its file stored as a number: the text is exact, whatever the locale of the text around it."""

    __slots__ = ()


@dataclass
class Grid:
    name: str
    rows: Callable[[], Iterator[Row]]
    """Can be called again: a large file is streamed twice, and never held."""
    place: str
    """The file, or file and sheet, for messages."""
    separator: str | None = None
    header_is_first: bool = False
    spans: list[tuple[int, int, int]] = field(default_factory=list)
    """Cells merged across columns, as (row number, first column, last column)."""
    warnings: list[str] = field(default_factory=list)
    guesses: dict[str, str] = field(default_factory=dict)

    @property
    def row_word(self) -> str:
        return "line" if self.separator else "row"


def stored_number(value: float) -> Stored:
    """Fifteen digits are all that a spreadsheet shows; more would only show binary rounding."""
    return Stored(value if isinstance(value, int) else int(value) if value.is_integer() else f"{value:.15g}")


def cell_of(value: Any) -> str:
    """A typed value, as a DataFrame or a Parquet file holds it."""
    if value is None or (isinstance(value, Real | Decimal) and value != value):
        return ""
    if isinstance(value, Decimal):
        return Stored(f"{value:f}")
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, Real) and not isinstance(value, bool):
        return stored_number(int(value) if isinstance(value, Integral) else float(value))
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
