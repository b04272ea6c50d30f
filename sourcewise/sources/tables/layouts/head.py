"""The head of a table: all that stands over its data, and enough of the data to judge other rows by."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from sourcewise.sources.tables.grid import Line
from sourcewise.sources.tables.layouts.cells import (
    ValueKind,
    has_figures,
    is_period,
    is_sentence,
    is_value,
    is_year,
    value_columns,
    value_kind,
)
from sourcewise.sources.tables.layouts.footnotes import note_mark

BODY_ROWS_SAMPLED = 30


@dataclass(frozen=True)
class Head:
    """A table's titles, header and descriptions, and its first rows of data."""

    titles: Sequence[Line]
    header: Sequence[Line]
    """Empty if the table has no header."""
    descriptions: Sequence[Line]
    """Rows under the header that give each column's unit or meaning."""
    body: Sequence[Line]
    """The first rows of data."""
    first_body_row: int

    @cached_property
    def values(self) -> dict[int, ValueKind]:
        return value_columns(self.body)

    @cached_property
    def first_column(self) -> int:
        return min((line.filled[0] for line in [*self.header, *self.body]), default=0)

    @cached_property
    def width(self) -> int:
        return max((len(line.cells) for line in self.header or self.body[:1]), default=0)

    @cached_property
    def is_one_column(self) -> bool:
        return all(line.is_lone for line in [*self.header, *self.body]) and len(self.used_columns) == 1

    @cached_property
    def spacing(self) -> int:
        """How many blank rows follow every row, as some programs write them."""
        gaps = [line.gap for line in self.body[1:]]
        return min(gaps) if len(gaps) > 1 else 0

    @cached_property
    def stub(self) -> range:
        """The columns that label the rows: those left of the first figures, and at least the first one."""
        for column in sorted(self.values):
            cells = [line.cell(column) for line in self.body if line.cell(column)]
            if column > self.first_column and not all(map(is_period, cells)):
                return range(column)
        return range(self.first_column + 1)

    @cached_property
    def figure_columns(self) -> list[int]:
        return [column for column in sorted(self.values) if column not in self.stub]

    @cached_property
    def names(self) -> dict[int, str]:
        """The header's lowest text in each column that has any."""
        lowest = {}
        for line in self.header:
            lowest.update({column: line.cells[column] for column in line.filled})
        return dict(sorted(lowest.items()))

    @cached_property
    def has_sections(self) -> bool:
        """Whether a row of one cell stands over some of the rows of data."""
        return any(
            line.is_lone and not below.is_lone and (self.holds_figures(below) or not self.figure_columns)
            for line, below in pairwise(self.body)
        )

    @cached_property
    def lists_periods(self) -> bool:
        """Whether the first column holds years or dates."""
        labels = [line.cell(self.first_column) for line in self.body if has_figures(line)]
        first_labels = list(filter(None, labels))[:2]
        return bool(first_labels) and all(is_period(label) or is_year(label[:4]) for label in first_labels)

    @cached_property
    def used_columns(self) -> set[int]:
        return set(self.names).union(*(line.filled for line in self.body))

    def cells_in(self, column: int) -> list[str]:
        """Return what the first rows of data hold in a column, but for the labels of sections."""
        return [line.cell(column) for line in self.body if line.cell(column) and not line.is_lone]

    def repeats(self, line: Line) -> bool:
        """Tell whether a row is one of the header's again."""
        return not self.is_one_column and any(line.texts == row.texts for row in [*self.header, *self.descriptions])

    def holds_figures(self, line: Line) -> bool:
        """Tell whether a row has a number or a date where this table has them."""
        return any(value_kind(line.cell(column)) == self.values[column] for column in self.figure_columns)

    def beyond_stub(self, line: Line) -> list[int]:
        return [column for column in line.filled if column not in self.stub]


def first_rows(lines: Sequence[Line]) -> list[Line]:
    """Return the first rows of a body, stopping where a note or another table's header might stand."""
    rows: list[Line] = []
    full_rows: list[Line] = []
    for line in lines[:BODY_ROWS_SAMPLED]:
        if not line.is_lone:
            if rows and _may_end_a_body(line, rows[-1], full_rows):
                break
            full_rows.append(line)
        rows.append(line)
    return rows


def _may_end_a_body(line: Line, above: Line, full_rows: list[Line]) -> bool:
    if len(full_rows) < 2 and not any(map(has_figures, full_rows)):
        return False
    if len(line.texts) == 2 and note_mark(line.text) and not is_value(line.texts[1]):
        return all(is_value(row.cell(line.filled[1])) for row in full_rows[:2])
    follows_a_break = line.gap > 0 or above.is_lone
    looks_like_a_note = is_sentence(line.texts[0]) or bool(note_mark(line.texts[0]))
    return (follows_a_break or looks_like_a_note) and not has_figures(line)
