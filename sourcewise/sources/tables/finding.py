"""Finding the tables in a file's grids."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, takewhile

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip, one_line
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.blocks import Block
from sourcewise.sources.tables.cells import is_column_word, is_scale, is_value
from sourcewise.sources.tables.describing import layout_of
from sourcewise.sources.tables.grid import Grid, Line, Row
from sourcewise.sources.tables.layout import Layout
from sourcewise.sources.tables.sections import as_sections, with_sections
from sourcewise.sources.tables.side_by_side import tables_side_by_side
from sourcewise.sources.tables.stacked import find_blocks

LONGEST_COVER_SHEET = 7
MOST_TABLES_UNDER_ONE_HEADER = 20
"""A report with more, such as one for each customer, is one table with a column for their captions."""
MOST_TABLES_IN_A_GRID = 200
MOST_WORDS_IN_A_NAME = 6
LONGEST_QUOTE = 120


@dataclass
class FoundTables:
    layouts: list[Layout]
    remarks: list[str]
    """What is certain about the file, such as a sheet that was skipped. `inspect` shows these; answers do not."""


def find_tables(grids: list[Grid], options: ReadOptions) -> FoundTables:
    """Return the layout of each table in the grids, in the file's order. There is at least one."""
    covers = [grid for grid in grids if _is_cover(grid)] if len(grids) > 1 else []
    found = FoundTables([], [])
    for grid in grids:
        found.remarks += grid.remarks
        if grid in covers and len(covers) < len(grids):
            if next(grid.lines(), None):
                found.remarks.append(f"The sheet {grid.name!r} holds no table and was skipped; --sheet reads it.")
        elif grid.header_is_first:
            found.layouts += _stated_layouts(grid)
        else:
            _search(grid, options.header_row, found)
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
    heading = lines[0].text
    is_a_name = len(heading.split()) <= 2 and is_column_word(heading) and not heading.lower().startswith("note")
    is_a_list = is_a_name and not any(line.gap for line in lines[1:])
    return not is_a_list and not all(is_value(line.text) or line.text.isdigit() for line in lines[1:])


def _stated_layouts(grid: Grid) -> list[Layout]:
    """Return the layout of a grid whose format says where the header is; none if it has no columns."""
    rows = grid.rows()
    _, names = next(rows, (0, []))
    if not names:
        return []
    header = [one_line(name) for name in names]
    width = max((len(cells) for _, cells in rows), default=0)
    header += [""] * (width - len(header))
    return [Layout(grid, grid.name, header, warnings=list(grid.warnings), guesses=dict(grid.guesses))]


def _search(grid: Grid, header_row: int | None, found: FoundTables) -> None:
    """Add the tables that stand beside and under one another in a grid."""
    placed: list[tuple[Layout, Block]] = []
    for part in tables_side_by_side(grid) if header_row is None else [grid]:
        stacked = _stacked_layouts(part, find_blocks(part, header_row))
        _name(stacked)
        placed += stacked
    for layout, block in placed:
        if header_row is None and not block.head.header:
            layout.warnings.append(
                f"The first {grid.row_word} looks like data, so there is no header. See --header-row."
            )
        if len(placed) == 1 and len(block.head.header) == 1:
            layout.guesses["header-row"] = str(block.head.header[0].number)
        found.layouts.append(layout)
        found.remarks += _remarks(layout, block)
    if len(placed) > 1:
        found.remarks.append(
            f"{grid.name!r} holds {len(placed)} tables, stacked or side by side. "
            "To read them as one, name the --header-row."
        )


def _stacked_layouts(grid: Grid, blocks: list[Block]) -> list[tuple[Layout, Block]]:
    if not blocks:
        return []
    first = blocks[0]
    if len(blocks) > MOST_TABLES_UNDER_ONE_HEADER and all(block.head.names == first.head.names for block in blocks):
        layout = layout_of(grid, first, _shared_titles(blocks), blocks[-1].notes)
        return [(as_sections(layout, blocks, _captions(blocks)), first)]
    if len(blocks) > MOST_TABLES_IN_A_GRID:
        raise InputError(
            f"{grid.place} seems to hold {len(blocks):,} tables, past the limit of {MOST_TABLES_IN_A_GRID}. "
            "Divide it, or name the --header-row to read it as one."
        )
    placed = []
    for at, block in enumerate(blocks):
        titles = block.head.titles
        if block.is_summary:
            titles = blocks[at - 1].head.titles
        elif at:
            titles = [*_shared_titles(blocks), *titles]
        parts = _parts_of(grid, block) if len(blocks) > 1 else []
        if len(parts) > 1:
            for part in parts:
                placed += _stacked_layouts(part, find_blocks(part, None))
            continue
        # Notes under the last of several tables are on them all.
        notes = next((below.notes for below in blocks[at:] if below.notes), [])
        placed.append((with_sections(layout_of(grid, block, titles, notes), block), block))
    return placed


def _parts_of(grid: Grid, block: Block) -> list[Grid]:
    """Return the tables that stand side by side in one band of a grid."""
    head = block.head
    if not head.names or len(head.names) > max(head.names) - min(head.names):
        return []  # no empty column runs through its header
    first_row = [*head.titles, *head.header][0].number

    def rows() -> Iterator[Row]:
        above_the_end = takewhile(lambda row: row[0] <= block.last_row, grid.rows())
        return (row for row in above_the_end if row[0] >= first_row)

    return tables_side_by_side(replace(grid, rows=rows))


def _shared_titles(blocks: list[Block]) -> Sequence[Line]:
    """Return the titles over the first table that are on them all: those for which the second has none of its own."""
    own = max(1, len(blocks[1].head.titles))
    return blocks[0].head.titles[:-own]


def _captions(blocks: list[Block]) -> list[str]:
    """Return for each table the nearest title that the others lack, or nothing."""
    texts = [_title_texts(block) for block in blocks]
    counts = Counter(text for own in texts for text in set(own))
    return [next((text for text in reversed(own) if counts[text] < len(blocks)), "") for own in texts]


def _title_texts(block: Block) -> list[str]:
    texts = []
    for line in block.head.titles:
        # `Table 2 | Costs` is one title, whereas the scale beside a period is none.
        text = one_line(" ".join(cell for cell in line.texts if not is_scale(cell)))
        if text and not re.match(r"(?i)(source|notes?|units?)\b", text):
            texts.append(text)
    return texts


def _name(placed: list[tuple[Layout, Block]]) -> None:
    """Name each of several tables after its caption, or else after what its header alone says."""
    tables = [(layout, block) for layout, block in placed if not block.is_summary]
    if len(tables) > 1:
        captions = _captions([block for _, block in tables])
        counts = Counter(name for layout, _ in tables for name in set(layout.header))
        for at, (layout, _) in enumerate(tables):
            own_names = [name for name in layout.header if name and counts[name] == 1]
            label = captions[at] or next(iter(own_names), "")
            is_captioned = all(captions) or _differ_in_their_corners([layout for layout, _ in tables])
            if at == 0 and not (label and is_captioned):
                continue
            words = re.findall(r"\w+", label)[:MOST_WORDS_IN_A_NAME] or [str(at + 1)]
            layout.name = "_".join([layout.name, *words])
    for (above, _), (layout, block) in pairwise(placed):
        if block.is_summary:
            layout.name = f"{above.name}_summary"


def _differ_in_their_corners(layouts: list[Layout]) -> bool:
    """Tell whether the tables' headers are alike but for their first cells, which then are their captions."""
    corners = {layout.header[0] for layout in layouts}
    return len(corners) == len(layouts) and all(layout.header[1:] == layouts[0].header[1:] for layout in layouts)


def _remarks(layout: Layout, block: Block) -> list[str]:
    remarks = []
    parts = {"a title": block.head.titles, "units or descriptions": block.head.descriptions, "notes": block.notes}
    for what, lines in parts.items():
        if lines:
            numbers = clip(", ".join(str(line.number) for line in lines), LONGEST_QUOTE)
            text = clip(" / ".join(line.text for line in lines), LONGEST_QUOTE)
            remarks.append(
                f"{layout.name!r} has {what}, not read as data ({layout.grid.row_word} {numbers}): {text!r}."
            )
    return remarks
