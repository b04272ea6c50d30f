"""What a workbook knows of a sheet beyond its cells' values."""

from dataclasses import dataclass, field
from typing import NamedTuple

Position = tuple[int, int]
"""A cell's row and column, from 0."""


class Run(NamedTuple):
    """A stretch of a cell's rich text."""

    text: str
    is_raised: bool


@dataclass
class SheetDetails:
    """What a sheet's formatting says of its cells."""

    rich_texts: dict[Position, list[Run]] = field(default_factory=dict)
    """The cells that hold a superscript."""
    codes: dict[Position, str] = field(default_factory=dict)
    """Numbers that their format pads with zeros, as they are shown."""
    merges: list[tuple[Position, Position]] = field(default_factory=list)
    """The corners of merged cells, for a format in which calamine does not find them."""
    hidden_rows: int = 0
    hidden_columns: int = 0
    warnings: list[str] = field(default_factory=list)
