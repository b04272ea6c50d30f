"""A block: where one of a grid's tables lies, and which rows there are not its data."""

from dataclasses import dataclass, field

from sourcewise.sources.tables.grid import Line
from sourcewise.sources.tables.layouts.head import Head

MOST_LABELS = 300


@dataclass
class Block:
    """One table's head, and the rows of the grid over which its body lies."""

    head: Head
    last_row: int = 0
    skipped: set[int] = field(default_factory=set)
    """The rows inside it that are not data, such as its header at a page break."""
    notes: list[Line] = field(default_factory=list)
    labels: list[Line] = field(default_factory=list)
    """The first `MOST_LABELS` rows of its body that hold one cell, as the labels of sections do."""
    first_short_line: int | None = None
    is_summary: bool = False
    """Whether it sums up the table above it, under that table's header."""
    is_doubtful: bool = False
    """Whether its header might be a row of the table above it."""

    @property
    def end(self) -> int:
        """The number of its last row, whether of data or of notes."""
        return max([self.last_row, self.head.first_body_row - 1, *(line.number for line in self.notes)])

    @property
    def rows(self) -> range:
        return range(self.head.first_body_row, self.last_row + 1)
