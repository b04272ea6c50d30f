"""Making a table's layout from the rows in which it was found."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sourcewise.core.text import clip, one_line
from sourcewise.sources.tables.grid import Grid, Line, Marked, Stored
from sourcewise.sources.tables.layouts.blocks import Block
from sourcewise.sources.tables.layouts.cells import is_placeholder, is_scale, is_unit, is_value
from sourcewise.sources.tables.layouts.column_names import column_levels
from sourcewise.sources.tables.layouts.descriptions import UNITS_LABEL, announces_a_description, is_a_series
from sourcewise.sources.tables.layouts.footnotes import Footnotes, Unmarked, bears_a_certain_mark
from sourcewise.sources.tables.layouts.head import Head
from sourcewise.sources.tables.layouts.layout import Layout

LONGEST_TITLE = 300
LONGEST_COMMENT = 3000
MOST_ROWS_SEARCHED_FOR_MARKS = 100_000


def layout_of(grid: Grid, block: Block, titles: Sequence[Line], notes: Sequence[Line]) -> Layout:
    """Return a block's layout, given all the titles and notes that apply to it."""
    head = block.head
    layout = Layout(
        grid,
        grid.name,
        [""] * _width(grid, head),
        rows=block.rows,
        skipped=block.skipped,
        warnings=_warnings(grid, block),
        guesses=dict(grid.guesses),
    )
    footnotes = Footnotes([*notes, *titles])
    _name_columns(layout, head, footnotes)
    _describe_columns(layout, head)
    if footnotes.notes or _bears_certain_marks(head):
        _unmark_body(layout, footnotes)
    captions = [line for line in head.descriptions if line.is_lone]
    heading = clip(" / ".join(line.text for line in [*titles, *captions]), LONGEST_TITLE)
    said = dict.fromkeys([heading, *(footnotes.with_bearers(line.text) for line in notes)])
    layout.comment = clip(" / ".join(filter(None, said)), LONGEST_COMMENT)
    return layout


def _width(grid: Grid, head: Head) -> int:
    if not grid.separator:
        return max(len(cells) for _, cells in grid.rows())
    if head.header:
        # In text, a field beyond the header's is a value split by mistake, and must not pass for a column.
        return head.width
    return Counter(len(line.cells) for line in head.body).most_common(1)[0][0]


def _warnings(grid: Grid, block: Block) -> list[str]:
    warnings = list(grid.warnings)
    if block.is_doubtful:
        warnings.append(
            f"{grid.row_word.capitalize()} {block.head.header[0].number} was read as the header of another table, "
            "but may be a row of the one above. To read them as one, name the --header-row."
        )
    if block.first_short_line and grid.separator:
        warnings.append(
            f"Some lines, first line {block.first_short_line}, have too few fields; the last ones were left empty."
        )
    return warnings


def _name_columns(layout: Layout, head: Head, footnotes: Footnotes) -> None:
    """Join each column's levels into its name, and make the notes on them its comment."""
    typed: dict[str, Unmarked] = {}
    for line in head.header:
        typed |= footnotes.unmarked([cell for cell in line.texts if not isinstance(cell, Marked)])
    for column, levels in enumerate(column_levels(layout.grid, head)):
        texts = []
        for label in levels:
            text, marks = typed.get(label) or Unmarked.of(label)
            texts.append(text)
            for mark in marks:
                _append(layout.column_comments, {column: footnotes.notes.get(mark, "")}, " ")
        layout.header[column] = one_line(" ".join(texts))


def _describe_columns(layout: Layout, head: Head) -> None:
    """Give each column its unit and its comment from the rows under the header."""
    for line in head.descriptions:
        if line.is_lone and line.text.startswith("(") and not is_scale(line.text):
            continue  # `(unaudited)` is in the table's comment
        label = " ".join(line.cell(column) for column in head.stub).strip(" :")
        said = {column: one_line(line.cells[column]) for column in head.beyond_stub(line)}
        said = {column: text for column, text in said.items() if not is_placeholder(text)}
        is_announced = announces_a_description(label)
        is_units = UNITS_LABEL.fullmatch(label) or (not is_announced and any(map(is_unit, said.values())))
        if is_units or line.is_lone:
            units = _filled_rightwards(said, head.figure_columns) if is_a_series(head) else said
            _append(layout.units, units, " ")
        elif is_announced:
            _append(layout.column_comments, {column: f"{label}: {text}" for column, text in said.items()}, "; ")
        else:
            _append(layout.column_comments, {column: text for column, text in said.items() if not is_value(text)}, "; ")


def _append(texts: dict[int, str], more: dict[int, str], separator: str) -> None:
    for column, text in more.items():
        texts[column] = separator.join(filter(None, [texts.get(column), text]))


def _filled_rightwards(units: dict[int, str], columns: list[int]) -> dict[int, str]:
    """Give each column the nearest unit to its left: a series gives its unit once, over its first period."""
    filled = {}
    unit = ""
    for column in columns:
        unit = units.get(column, unit)
        if unit:
            filled[column] = unit
    return filled


def _bears_certain_marks(head: Head) -> bool:
    return any(bears_a_certain_mark(cell) for line in [*head.header, *head.body] for cell in line.texts)


def _unmark_body(layout: Layout, footnotes: Footnotes) -> None:
    if len(layout.rows or ()) > MOST_ROWS_SEARCHED_FOR_MARKS:
        return
    columns: dict[int, dict[str, None]] = defaultdict(dict)
    for _, cells in layout.body():
        for column, cell in enumerate(cells):
            if cell and not isinstance(cell, Stored):
                columns[column][cell] = None
    for column, distinct in columns.items():
        found = footnotes.unmarked(distinct)
        for each in found.values():
            footnotes.remember(each)
        if found:
            layout.unmarked[column] = {cell: each.text for cell, each in found.items()}
