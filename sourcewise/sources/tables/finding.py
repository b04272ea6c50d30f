"""Finding the tables in a file's grids."""

from dataclasses import dataclass
from itertools import islice

from sourcewise.core.errors import InputError
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.grid import Grid
from sourcewise.sources.tables.layout import Layout, find_layout
from sourcewise.sources.tables.side_by_side import tables_side_by_side

LONGEST_COVER_SHEET = 6


@dataclass
class FoundTables:
    layouts: list[Layout]
    remarks: list[str]
    """What is certain about the file, such as a sheet that was skipped. `inspect` shows these; answers do not."""


def find_tables(grids: list[Grid], options: ReadOptions) -> FoundTables:
    """Return the layout of each table in the grids, in the file's order. There is at least one."""
    if options.header_row is None:
        grids = [part for grid in grids for part in tables_side_by_side(grid)]
    found = [find_layout(grid, options.header_row) for grid in grids]
    layouts = [layout for layout in found if layout]
    if not layouts:
        raise InputError(f"{grids[0].place} is empty: it holds no table.")
    kept = [layout for layout in layouts if not _is_cover(layout)] or layouts
    remarks = [
        f"The sheet {layout.name!r} holds no table and was skipped; --sheet reads it."
        for layout in layouts
        if layout not in kept
    ]
    for layout in kept:
        layout.finish()
    return FoundTables(kept, remarks)


def _is_cover(layout: Layout) -> bool:
    """A few lone cells of text."""
    rows = [cells for _, cells in islice(layout.body(), LONGEST_COVER_SHEET + 1)]
    is_wide = any(sum(map(bool, cells)) > 1 for cells in [layout.header, *rows])
    all_numbers = bool(rows) and all("".join(cells)[-1].isdigit() and "".join(cells)[0].isdigit() for cells in rows)
    return not is_wide and not all_numbers and len(rows) <= LONGEST_COVER_SHEET
