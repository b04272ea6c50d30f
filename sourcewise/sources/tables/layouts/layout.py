"""A table as it was found in a grid: the names of its columns, its rows of data, and what is said about them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile

from sourcewise.core.errors import InputError
from sourcewise.sources.tables.grid import Grid, Row

MOST_COLUMNS = 2000


@dataclass
class Layout:
    """One table of a grid, ready to be imported."""

    grid: Grid
    name: str
    header: list[str]
    rows: range | None = None
    """The numbers of the rows over which the body lies. None if the format says that all after the first do."""
    skipped: set[int] = field(default_factory=set)
    unmarked: dict[int, dict[str, str]] = field(default_factory=dict)
    """For each column, the cells that bear footnote marks, and their text without them."""
    sections: dict[int, str] = field(default_factory=dict)
    """The label of each section, by its first row. If there are any, the last column holds them."""
    comment: str = ""
    """The title and the notes."""
    units: dict[int, str] = field(default_factory=dict)
    column_comments: dict[int, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    guesses: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.header) > MOST_COLUMNS:
            raise InputError(f"{self.grid.place} has {len(self.header):,} columns, past the limit of {MOST_COLUMNS:,}.")

    def body(self) -> Iterator[Row]:
        """Yield the rows of data, stripped, and all as wide as the header."""
        width = len(self.header) - bool(self.sections)
        section = ""
        for number, cells in self._data_rows():
            if self.sections:
                section = self.sections.get(number, section)
            if number in self.skipped:
                continue
            if len(cells) != width:
                cells = self._fitted(number, cells, width)
            for column, texts in self.unmarked.items():
                cells[column] = texts.get(cells[column], cells[column])
            if self.sections:
                cells.append(section)
            yield number, cells

    def _data_rows(self) -> Iterator[Row]:
        rows = self.grid.stripped_rows()
        if self.rows is None:
            _, names = next(rows)
            yield from (row for row in rows if any(row[1]) and (row[1] != names or len(names) == 1))
            return
        start = self.rows.start
        for row in dropwhile(lambda row: row[0] < start, rows):
            if row[0] >= self.rows.stop:
                return
            if any(row[1]):
                yield row

    def _fitted(self, number: int, cells: list[str], width: int) -> list[str]:
        if any(cells[width:]):
            fields = max(at for at, cell in enumerate(cells, 1) if cell)
            raise InputError(
                f"{self.grid.place}, line {number} has {fields} fields, but the table has {width}. "
                f"Put a value that holds {self.grid.separator!r} in quotes, or name the --separator or --header-row."
            )
        return cells[:width] + [""] * (width - len(cells))
