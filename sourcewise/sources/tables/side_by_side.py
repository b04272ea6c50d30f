"""Telling apart tables that stand beside one another on a sheet."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from sourcewise.sources.tables.grid import Grid, Row
from sourcewise.sources.tables.headers import holds_values, is_value

ROWS_SAMPLED = 1000
ROWS_ON_ONE_SIDE = 1
"""One table may have so many, such as a total."""
WIDEST_SHEET = 200
DIVIDED = "Tables that stand side by side were read as separate tables. To read them as one, name the --header-row."
DOUBTED = (
    "An empty column may divide two tables, which were read as one, row by row. If so, give each its own sheet or file."
)


def tables_side_by_side(grid: Grid) -> list[Grid]:
    """The grid, or its parts from left to right."""
    sample = [] if grid.header_is_first else [cells for _, cells in islice(grid.rows(), ROWS_SAMPLED)]
    filled = [{at for at, cell in enumerate(cells[:WIDEST_SHEET]) if cell.strip()} for cells in sample]
    rows = {number: own for number, own in enumerate(filled) if len(own) > 1}  # titles and notes belong to no side
    used = set[int]().union(*rows.values())
    for cut in sorted(used)[2:-1]:
        is_after_a_gap = cut - 1 not in used
        if not is_after_a_gap and any(min(own) < cut <= max(own) for own in rows.values()):
            continue
        left, right = (
            [n for n, own in rows.items() if min(own) < cut],
            [n for n, own in rows.items() if max(own) >= cut],
        )
        if not (_is_unbroken(left, rows) and _is_unbroken(right, rows)):
            continue
        header, body = sample[right[0]][cut:], [sample[number][cut:] for number in right[1:]]
        starts_alike = header[0].strip() == sample[left[0]][min(rows[left[0]])].strip()
        has_own_labels = not holds_values(body, 0) and not any(map(is_value, header[:1]))
        # Without labels of its own, a block is only more columns, such as another year's.
        if not header[0].strip() or not (starts_alike or has_own_labels):
            continue
        if starts_alike or len(set(left) ^ set(right)) > ROWS_ON_ONE_SIDE:
            first = replace(_part(grid, 0, cut), warnings=[*grid.warnings, DIVIDED])
            return [first, *tables_side_by_side(_part(grid, cut, None))]
        return [replace(grid, warnings=[*grid.warnings, DOUBTED])]
    return [grid]


def _is_unbroken(side: list[int], rows: dict[int, set[int]]) -> bool:
    """Columns that are filled in only now and then, such as remarks, are no table."""
    return len(side) > 1 and side == [number for number in rows if side[0] <= number <= side[-1]]


def _part(grid: Grid, start: int, end: int | None) -> Grid:
    def rows() -> Iterator[Row]:
        return ((number, cells[start:end]) for number, cells in grid.rows())

    own = (span for span in grid.spans if span[1] >= start and (end is None or span[1] < end))
    spans = [(number, first - start, last - start) for number, first, last in own]
    return replace(grid, rows=rows, spans=spans, warnings=list(grid.warnings))
