"""Telling apart tables that stand beside one another on a sheet."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from sourcewise.sources.tables.grid import Grid, Line, Row, Span
from sourcewise.sources.tables.layouts.cells import is_value, value_columns

ROWS_SAMPLED = 1000
ROWS_ON_ONE_SIDE = 1
"""One table may have so many, such as a total."""
WIDEST_SHEET = 200
DOUBTED = (
    "An empty column may divide two tables, which were read as one, row by row. If so, give each its own sheet or file."
)


def tables_side_by_side(grid: Grid) -> list[Grid]:
    """Return the grid, or its parts from left to right."""
    sample = [line._replace(cells=line.cells[:WIDEST_SHEET]) for line in islice(grid.lines(), ROWS_SAMPLED)]
    lines = [line for line in sample if len(line.texts) > 1]  # titles and notes belong to no side
    extents = {(line.filled[0], line.filled[-1]) for line in lines}
    used = set[int]().union(*(line.filled for line in lines))
    for cut in sorted(used)[2:-1]:
        if cut - 1 in used and any(first < cut <= last for first, last in extents):
            continue
        left = _side(lines, 0, cut)
        right = _side(lines, cut, WIDEST_SHEET)
        if not (_is_unbroken(left, lines) and _is_unbroken(right, lines)):
            continue
        has_captions = left[0].is_lone and right[0].is_lone
        left_header = next((line for line in left if not line.is_lone), left[0])
        right_header, *right_body = right[1:] if has_captions else right
        corner = right_header.cell(0)
        starts_alike = corner == left_header.texts[0]
        has_own_labels = 0 not in value_columns(right_body) and not is_value(corner)
        # Without labels of its own, a block is only more columns, such as another year's.
        if not corner or not (starts_alike or has_own_labels):
            continue
        unshared = {line.number for line in left} ^ {line.number for line in right}
        if starts_alike or len(unshared) > ROWS_ON_ONE_SIDE or (has_captions and unshared):
            return [_part(grid, 0, cut), *tables_side_by_side(_part(grid, cut, None))]
        return [replace(grid, warnings=[*grid.warnings, DOUBTED])]
    return [grid]


def _side(lines: list[Line], start: int, end: int) -> list[Line]:
    """Return the rows that hold something between these columns, cut down to them."""
    return [line._replace(cells=line.cells[start:end]) for line in lines if any(line.cells[start:end])]


def _is_unbroken(side: list[Line], lines: list[Line]) -> bool:
    """Tell whether a side has every row from its first to its last, as a column of occasional remarks has not."""
    return len(side) > 1 and len(side) == sum(side[0].number <= line.number <= side[-1].number for line in lines)


def _part(grid: Grid, start: int, end: int | None) -> Grid:
    def rows() -> Iterator[Row]:
        return ((number, cells[start:end]) for number, cells in grid.rows())

    own = [span for span in grid.spans if span.first >= start and (end is None or span.first < end)]
    return replace(grid, rows=rows, spans=[Span(row, first - start, last - start) for row, first, last in own])
