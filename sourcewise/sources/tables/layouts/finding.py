"""Finding the tables in a file's grids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip, one_line
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.grid import Grid, Line, Row
from sourcewise.sources.tables.layouts.blocks import Block
from sourcewise.sources.tables.layouts.cells import is_column_word, is_value
from sourcewise.sources.tables.layouts.laying_out import layout_of
from sourcewise.sources.tables.layouts.layout import Layout
from sourcewise.sources.tables.layouts.sections import as_sections, with_sections
from sourcewise.sources.tables.layouts.side_by_side import tables_side_by_side
from sourcewise.sources.tables.layouts.stacked import check_table_count, find_blocks
from sourcewise.sources.tables.layouts.table_names import Placed, captions_of, name_stacked

LONGEST_COVER_SHEET = 7
MOST_TABLES_UNDER_ONE_HEADER = 20
"""A report with more, such as one for each customer, is one table with a column for their captions."""
MOST_TABLES_IN_A_GRID = 200
ROWS_MEASURED = 100
LONGEST_QUOTE = 120


@dataclass
class FoundTables:
    """The layouts of a file's tables, and remarks on how they were found."""

    layouts: list[Layout]
    remarks: list[str]
    """What is certain about the file, such as a sheet that was skipped. `inspect` shows these; answers do not."""


def find_tables(grids: list[Grid], options: ReadOptions) -> FoundTables:
    """Return the layout of each table in the grids, in the file's order. There is at least one."""
    has_a_table = len(grids) > 1 and not all(map(_is_cover, grids))
    found = FoundTables([], [])
    for grid in grids:
        found.remarks += grid.remarks
        if grid.header_is_first:
            found.layouts += _stated_layouts(grid)
        elif not (has_a_table and _is_cover(grid)):
            _search(grid, options.header_row, found)
        elif any(grid.lines()):
            found.remarks.append(f"The sheet {grid.name!r} holds no table and was skipped; --sheet reads it.")
    if not found.layouts:
        raise InputError(f"{grids[0].place} is empty: it holds no table.")
    return found


def _is_cover(grid: Grid) -> bool:
    """Tell whether a sheet holds only a few lone cells of text, which are not a list under its column's name."""
    lines = list(islice(grid.lines(), LONGEST_COVER_SHEET + 1))
    if grid.header_is_first or len(lines) > LONGEST_COVER_SHEET or not all(line.is_lone for line in lines):
        return False
    if len(lines) < 2:
        return True
    heading, *items = lines
    is_a_name = len(heading.text.split()) <= 2 and is_column_word(heading.text) and "note" not in heading.text.lower()
    is_a_list = is_a_name and not any(line.gap for line in items)
    return not is_a_list and not all(is_value(line.text) or line.text.isdigit() for line in items)


def _stated_layouts(grid: Grid) -> list[Layout]:
    """Return the layout of a grid whose format says where the header is; none if it has no columns."""
    rows = grid.rows()
    _, names = next(rows, (0, []))
    if not names:
        return []
    width = max((len(cells) for _, cells in islice(rows, ROWS_MEASURED)), default=0)
    header = [one_line(name) for name in names] + [""] * (width - len(names))
    return [Layout(grid, grid.name, header, warnings=list(grid.warnings), guesses=dict(grid.guesses))]


def _search(grid: Grid, header_row: int | None, found: FoundTables) -> None:
    """Add the tables that stand beside and under one another in a grid."""
    parts = tables_side_by_side(grid) if header_row is None else [grid]
    tables = []
    for part in parts:
        stacked = _stacked_tables(part, find_blocks(part, header_row))
        name_stacked(stacked)
        tables += stacked
    for layout, block in tables:
        header = block.head.header
        if header_row is None and not header:
            layout.warnings.append(
                f"The first {grid.row_word} looks like data, so there is no header. See --header-row."
            )
        if len(tables) == 1 and len(header) == 1:
            layout.guesses["header-row"] = str(header[0].number)
        found.layouts.append(layout)
        found.remarks += _remarks(layout, block)
    if len(tables) > 1:
        found.remarks.append(
            f"{grid.name!r} holds {len(tables)} tables, stacked or side by side. "
            "To read them as one, name the --header-row."
        )


def _stacked_tables(grid: Grid, blocks: list[Block]) -> list[Placed]:
    if len(blocks) > MOST_TABLES_UNDER_ONE_HEADER and all(each.head.names == blocks[0].head.names for each in blocks):
        layout = layout_of(grid, blocks[0], _shared_titles(blocks), blocks[-1].notes)
        return [Placed(as_sections(layout, blocks, captions_of(blocks)), blocks[0])]
    check_table_count(grid, len(blocks), MOST_TABLES_IN_A_GRID)
    tables = []
    for at, block in enumerate(blocks):
        parts = _side_by_side_in(grid, blocks, at)
        if len(parts) > 1:
            for part in parts:
                tables += _stacked_tables(part, find_blocks(part, None))
            continue
        # Notes under the last of several tables are on them all.
        notes = next((below.notes for below in blocks[at:] if below.notes), [])
        layout = layout_of(grid, block, _titles_on(blocks, at), notes)
        tables.append(Placed(with_sections(layout, block), block))
    return tables


def _side_by_side_in(grid: Grid, blocks: list[Block], at: int) -> list[Grid]:
    """Return the tables that stand side by side in the band of rows that one of several blocks takes."""
    block = blocks[at]
    names = block.head.names
    has_an_empty_column = bool(names) and len(names) <= max(names) - min(names)
    if len(blocks) == 1 or block.is_summary or not has_an_empty_column:
        return []
    start = blocks[at - 1].end + 1 if at else 0

    def rows() -> Iterator[Row]:
        above_the_end = takewhile(lambda row: row[0] <= block.end, grid.rows())
        return (row for row in above_the_end if row[0] >= start)

    return tables_side_by_side(replace(grid, rows=rows))


def _titles_on(blocks: list[Block], at: int) -> Sequence[Line]:
    """Return all the titles that apply to the block at this position."""
    if blocks[at].is_summary:
        return _titles_on(blocks, at - 1)
    if at == 0:
        return blocks[0].head.titles
    return [*_shared_titles(blocks), *blocks[at].head.titles]


def _shared_titles(blocks: list[Block]) -> Sequence[Line]:
    """Return the titles over the first table that are on them all: those for which the second has none of its own."""
    own = max(1, len(blocks[1].head.titles))
    return blocks[0].head.titles[:-own]


def _remarks(layout: Layout, block: Block) -> list[str]:
    """Say which rows around a table were not read as data."""
    remarks = []
    parts = {"a title": block.head.titles, "units or descriptions": block.head.descriptions, "notes": block.notes}
    for what, lines in parts.items():
        if lines:
            numbers = clip(", ".join(str(line.number) for line in lines), LONGEST_QUOTE)
            text = clip(" / ".join(line.text for line in lines), LONGEST_QUOTE)
            place = f"{layout.grid.row_word} {numbers}"
            remarks.append(f"{layout.name!r} has {what}, not read as data ({place}): {text!r}.")
    if layout.sections:
        remarks.append(f"{layout.name!r} lists its rows under several labels, which its last column now holds.")
    return remarks
