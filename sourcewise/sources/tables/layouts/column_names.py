"""Giving each column all the labels that stand over it in a header of several rows."""

from collections import Counter

from sourcewise.sources.tables.grid import Grid, Line
from sourcewise.sources.tables.layouts.cells import is_symbol_unit
from sourcewise.sources.tables.layouts.head import Head

Levels = tuple[str, ...]
"""A column's labels, from the top down."""


def column_levels(grid: Grid, head: Head) -> list[Levels]:
    """Return the levels of each column that the header reaches."""
    if not head.header:
        return []
    *upper, lowest = head.header
    bottom = _lowest_level(grid, head, lowest)
    levels: list[Levels] = [(label,) if label else () for label in bottom]
    for at in reversed(range(len(upper))):
        labels = _spread(grid, head, at, levels)
        levels = [_under(label, own) for label, own in zip(labels, levels, strict=True)]
    return levels


def _under(label: str, levels: Levels) -> Levels:
    """Put a label over a column's others. One that is merged downwards is given once."""
    return (label, *levels) if label and label not in levels else levels


def _lowest_level(grid: Grid, head: Head, line: Line) -> list[str]:
    labels = [line.cell(column) for column in range(head.width)]
    units = [label if label.strip("-–") else "" for label in labels]
    if len(head.header) > 1 and all(map(is_symbol_unit, filter(None, units))):
        return units
    for first, last in grid.spans_in(line).items():
        # A statement merges each year over its figures and a column of currency signs.
        used = [column for column in range(first, min(last + 1, head.width)) if _holds_data(head, column)]
        if used:
            label = labels[first]
            labels[first] = ""
            for column in used:
                labels[column] = label
    return labels


def _holds_data(head: Head, column: int) -> bool:
    return any(character.isalnum() for line in head.body for character in line.cell(column))


def _spread(grid: Grid, head: Head, at: int, below: list[Levels]) -> list[str]:
    """Return the label that the header's row at this position gives each column."""
    line = head.header[at]
    merged = grid.spans_in(line)
    reaches = {first: range(first, last + 1) for first, last in merged.items() if line.cell(first)}
    loose = [column for column in line.filled if column not in merged]
    reaches |= _blocks_of(loose, reaches, below)
    labels = [""] * len(below)
    for origin in loose:
        # Where a row's groups are merged, a label that is not stands over its own column alone.
        for column in [origin] if merged else _rightwards(grid, head, at, origin, below):
            if column == origin or below[column] or _holds_data(head, column):
                labels[column] = line.cells[origin]
    for origin, reach in reaches.items():
        labels[origin] = ""  # it may stand over a spacer
        columns = [column for column in reach if column < len(below) and (below[column] or _holds_data(head, column))]
        for column in columns or [origin]:
            labels[column] = line.cells[origin]
    return labels


def _blocks_of(loose: list[int], merged: dict[int, range], below: list[Levels]) -> dict[int, range]:
    """Find the blocks of columns that repeat the same names.

    Where the same names come again, a label belongs to its whole block, over whichever column it stands.
    """
    counts = Counter(filter(None, below))
    blocks: list[range] = []
    for column, levels in enumerate(below):
        if counts[levels] < 2:
            continue
        if blocks and not any(below[blocks[-1].stop : column]) and levels not in below[blocks[-1].start : column]:
            blocks[-1] = range(blocks[-1].start, column + 1)
        else:
            blocks.append(range(column, column + 1))
    reaches = {}
    for block in blocks:
        labels = [column for column in loose if column in block]
        if len(labels) == 1 and len(block) > 1:
            reaches[labels[0]] = block
        elif not any(block.start in reach for reach in merged.values()):
            return {}
    return reaches


def _rightwards(grid: Grid, head: Head, at: int, column: int, below: list[Levels]) -> range:
    """Return the columns from a label up to the next one in its row or a higher row, or the end of its group."""
    label = head.header[at].cells[column]
    names_only_its_column = below[column][:1] == (label,) or (not below[column] and column in head.stub)
    if names_only_its_column:
        return range(column, column + 1)
    ends = [len(below)]
    for line in head.header[: at + 1]:
        ends += [start for start in line.filled if start > column]
        ends += [last + 1 for last in grid.spans_in(line).values() if last >= column]
    named = [other for other in range(column, min(ends)) if below[other]]
    return range(column, max(named, default=column) + 1)
