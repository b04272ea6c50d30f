"""A table's header: how many rows it takes, and the name that they give each column."""

import re
from collections import Counter
from itertools import pairwise

from sourcewise.core.text import one_line
from sourcewise.sources.tables.dates import read_date
from sourcewise.sources.tables.grid import Grid, Row
from sourcewise.sources.tables.numbers import read_number

TALLEST = 4
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(r"[$€£¥%]|[A-Z]{3}|[(\[][^\d]{1,12}[)\]]|k?[gm]|[cm]m|°[CF]")


def is_value(cell: str) -> bool:
    return bool(read_number(cell) or read_date(cell))


def cell_at(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def holds_values(rows: list[list[str]], column: int) -> bool:
    cells = [cell for cells in rows[:20] if (cell := cell_at(cells, column))]
    return sum(map(is_value, cells)) > 0.6 * len(cells)


def header_depth(grid: Grid, rows: list[Row]) -> int:
    """How many rows the header takes: none, one, or more where columns are grouped or have units."""
    first, below = rows[0][1], [cells for _, cells in rows[1:]]
    valued = [column for column in range(len(first)) if holds_values(below, column)]
    if valued and all(is_value(first[column]) for column in valued):
        names = [first[column] for column in valued]
        # Years and dates also serve as the names of columns, which then hold something else.
        are_periods = all(
            (_YEAR.fullmatch(first[column]) and not _YEAR.fullmatch(cell_at(below[0], column)))
            or (read_date(first[column]) and not read_date(cell_at(below[0], column)))
            for column in valued
        )
        return int(are_periods and len(set(names)) == len(names))
    for depth in range(min(TALLEST, len(rows) - 1), 1, -1):
        is_joined = all(lower[0] == upper[0] + 1 for upper, lower in pairwise(rows[:depth]))
        groups = all(
            _are_labels(lower) and _fills_gaps(upper, lower) for (_, upper), (_, lower) in pairwise(rows[: depth - 1])
        )
        if is_joined and groups and _ends_a_header(grid, rows[depth - 2], rows[depth - 1][1], below[depth - 1 :]):
            return depth
    return 1


def _are_labels(cells: list[str]) -> bool:
    return all(not is_value(cell) or _YEAR.fullmatch(cell) for cell in cells)


def _fills_gaps(upper: list[str], lower: list[str]) -> bool:
    return any(cell and not cell_at(upper, column) and any(upper[:column]) for column, cell in enumerate(lower))


def _without_dashes(units: list[str]) -> list[str]:
    return [cell if cell.strip("-–") else "" for cell in units]


def _ends_a_header(grid: Grid, above: Row, cells: list[str], body: list[list[str]]) -> bool:
    upper, valued = above[1], [column for column in range(len(cells)) if holds_values(body, column)]
    if (filled := [at for at, cell in enumerate(_without_dashes(cells)) if cell]) and all(
        at in valued and _UNIT.fullmatch(cells[at]) for at in filled
    ):
        return True
    is_merged = any(number == above[0] for number, _, _ in grid.spans)
    names_the_figures = valued and all(
        cells[column] and (is_merged or not is_value(cells[column])) for column in valued
    )
    own = [column for column, cell in enumerate(cells) if cell and cell != cell_at(upper, column)]
    # Else it must say nothing but under a group, which a row of data with its first cell empty hardly does.
    is_only_under_groups = (
        len(own) > 1
        and own[0] > 0
        and all(not (cell_at(upper, at) and (cell_at(upper, at + 1) or at + 1 not in own)) for at in own)
        and all(cell_at(row, 0) for row in body[:3])
    )
    return _fills_gaps(upper, cells) and _are_labels(cells) and bool(names_the_figures or is_only_under_groups)


def groups_columns(grid: Grid, above: Row, header: Row) -> bool:
    """Whether the row above the header names groups of columns, rather than the whole table."""
    left, names = next(column for column, cell in enumerate(header[1]) if cell), list(filter(None, header[1]))
    has_group = any(number == above[0] and first > left for number, first, _ in grid.spans)
    has_repeats = len(set(names)) < len(names) and sum(map(bool, above[1])) > 1
    return above[0] + 1 == header[0] and (has_group or has_repeats)


def column_names(grid: Grid, header_rows: list[Row], width: int) -> list[str]:
    levels = [[one_line(cell_at(cells, column)) for column in range(width)] for _, cells in header_rows]
    if levels[1:] and all(map(_UNIT.fullmatch, filter(None, units := _without_dashes(levels[-1])))):
        levels[-1] = units
    for at in reversed(range(len(levels) - 1)):
        ends = {first: last for number, first, last in grid.spans if number == header_rows[at][0]}
        under = _joined(levels[at + 1 :], width)
        levels[at] = (not ends and _by_blocks(levels[at], under)) or _rightwards(levels[at], under, ends)
    return _joined(levels, width)


def _joined(levels: list[list[str]], width: int) -> list[str]:
    names = (dict.fromkeys(level[column] for level in levels if level[column]) for column in range(width))
    return [" ".join(each) for each in names]


def _by_blocks(groups: list[str], names: list[str]) -> list[str]:
    """Where the same names come again, a label belongs to its whole block, over whichever column it stands."""
    counts, blocks = Counter(filter(None, names)), list[list[int]]()
    for column in (column for column, name in enumerate(names) if counts[name] > 1):
        if not blocks or blocks[-1][-1] != column - 1 or names[column] in (names[each] for each in blocks[-1]):
            blocks.append([])
        blocks[-1].append(column)
    labels = [[groups[column] for column in block if groups[column]] for block in blocks]
    if not blocks or any(len(own) != 1 for own in labels):
        return []
    spread = {column: own[0] for block, own in zip(blocks, labels, strict=True) for column in block}
    beyond = _rightwards(groups, names, {})
    return [
        spread.get(column, beyond[column] if column > blocks[0][0] else groups[column]) for column in range(len(groups))
    ]


def _rightwards(groups: list[str], names: list[str], ends: dict[int, int]) -> list[str]:
    """A label reaches to the end of its merged cell, or else to the next label, if anything is under it."""
    spread, last = list(groups), -1
    for column, label in enumerate(groups):
        if label:
            last = ends.get(column, column if ends or names[column] in ("", label) else len(groups))
        elif column <= last and names[column]:
            spread[column] = spread[column - 1]
    return spread
