"""Finding the table in a grid: its header, its body, and the titles and notes around it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip
from sourcewise.sources.tables.grid import Grid, Row
from sourcewise.sources.tables.headers import TALLEST, cell_at, column_names, groups_columns, header_depth, is_value
from sourcewise.sources.tables.totals import is_closing_total, total_label_at

SAMPLE_ROWS = 100
MOST_TITLE_ROWS = 20
MOST_NOTE_ROWS = 10
MOST_COLUMNS = 2000
LONGEST_QUOTE = 240
_NOTE = re.compile(r"(source|notes?|generated|exported|printed|end of)\b.|[*#©]|\(?\d+ (rows|records)\b", re.IGNORECASE)


@dataclass
class Layout:
    grid: Grid
    header: list[str]
    header_rows: list[Row]
    first_body_row: int
    warnings: list[str] = field(default_factory=list)
    title_rows: list[Row] = field(default_factory=list)
    comment: str = ""
    """The title and notes, for the model."""
    units: dict[int, str] = field(default_factory=dict)
    """What a row of units says of a column, by the column's position."""
    column_comments: dict[int, str] = field(default_factory=dict)
    guesses: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.grid.name

    def finish(self) -> None:
        notes: list[Row] = []
        for _ in self.body(notes):
            pass
        self.warnings[:0] = self.grid.warnings
        if notes:
            self.warnings.append(skipped_warning(self.grid, notes, "under the table"))
        self.comment = " / ".join(text_of_rows(rows) for rows in (self.title_rows, notes) if rows)
        self.guesses = dict(self.grid.guesses)
        if self.header_rows and not self.grid.header_is_first:
            self.guesses["header-row"] = str(self.header_rows[0][0])

    def body(self, skipped: list[Row] | None = None) -> Iterator[Row]:
        """The rows of data, all as wide as the header. Notes under the table go to `skipped`."""
        width, repeats = len(self.header), [_trimmed(cells) for _, cells in self.header_rows]
        openings = {cells[0] for cells in repeats if cells} if width > 1 else set()
        held: list[Row] = []
        last: list[str] = []
        after_gap = False
        for number, cells in _stripped(self.grid):
            if number < self.first_body_row:
                continue
            if not any(cells):
                after_gap = True
            elif cells[0] in openings and _trimmed(cells) in repeats:
                # Alone, a repeated header marks a page break. Under a caption it may start another table.
                if held:
                    self._warn_of_a_second_table(number, held[-1])
            elif self.grid.header_is_first:
                yield self._fitted(number, cells)
            elif (
                (after_gap or held or _NOTE.match(cells[0]))
                and len(held) < MOST_NOTE_ROWS
                and (self._is_note(cells) or (after_gap and _is_a_footer(cells, last)))
            ):
                held.append((number, cells))
            else:
                # Data follows, so the lone cells before it were rows after all.
                for row in (*held, (number, cells)):
                    yield row if len(row[1]) == width else self._fitted(*row)
                held, last, after_gap = [], cells, False
        if skipped is not None:
            skipped.extend(held)

    def _warn_of_a_second_table(self, number: int, caption: Row) -> None:
        if not any("second table" in warning for warning in self.warnings):
            self.warnings.append(
                f"{self.grid.row_word.capitalize()} {number} repeats the header under {_quoted([caption])}, so a "
                "second table may start there. They were read as one, so sums cover both. Give each its own sheet."
            )

    def _is_note(self, cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell]
        return len(filled) == 1 and not is_value(filled[0]) and (len(self.header) > 1 or bool(_NOTE.match(filled[0])))

    def _fitted(self, number: int, cells: list[str]) -> Row:
        width = len(self.header)
        if any(cells[width:]):
            raise InputError(
                f"{self.grid.place}, line {number} has {len(_trimmed(cells))} fields, but the table has {width}. "
                f"Put a value that holds {self.grid.separator!r} in quotes, or name the --separator or --header-row."
            )
        if len(cells) < width and self.grid.separator and not any("too few" in warning for warning in self.warnings):
            self.warnings.append(
                f"Some lines, first line {number}, have too few fields; the last ones were left empty."
            )
        return number, [*cells[:width], *[""] * (width - len(cells))]


def find_layout(grid: Grid, header_row: int | None) -> Layout | None:
    """None if the grid is blank. `header_row` overrules the search; 0 means that there is no header."""
    rows = (row for row in _stripped(grid) if grid.header_is_first or (any(row[1]) and row[0] >= (header_row or 0)))
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample or not sample[0][1]:
        return None
    if header_row and not grid.header_is_first and sample[0][0] != header_row:
        raise InputError(f"{grid.place}, {grid.row_word} {header_row} is blank, so it cannot be the --header-row.")
    warnings = []
    if header_row == 0 and not grid.header_is_first:
        start, depth = 0, 0
    elif header_row or grid.header_is_first:
        start, depth = 0, 1
    else:
        start = _first_table_row(sample)
        depth = header_depth(grid, sample[start:])
        while 0 < depth < TALLEST and start and groups_columns(grid, sample[start - 1], sample[start]):
            start, depth = start - 1, depth + 1
        if start:
            warnings.append(skipped_warning(grid, sample[:start], "above the table") + " See --header-row.")
        if depth == 0:
            warnings.append(f"The first {grid.row_word} looks like data, so there is no header. See --header-row.")
    header_rows, below = sample[start : start + depth], sample[start + depth :]
    width = _width(grid, header_rows, below)
    first_body_row = header_rows[-1][0] + 1 if header_rows else sample[start][0]
    return Layout(grid, column_names(grid, header_rows, width), header_rows, first_body_row, warnings, sample[:start])


def skipped_warning(grid: Grid, rows: list[Row], where: str) -> str:
    numbers = ", ".join(str(number) for number, _ in rows)
    return f"Text {where} was skipped ({grid.row_word} {numbers}): {_quoted(rows)}."


def _quoted(rows: list[Row]) -> str:
    return repr(text_of_rows(rows))


def text_of_rows(rows: list[Row]) -> str:
    return clip(" / ".join(" ".join(filter(None, cells)) for _, cells in rows), LONGEST_QUOTE)


def _is_a_footer(cells: list[str], last_of_the_data: list[str]) -> bool:
    """After a gap, a note may hold figures too: if it says that it is one, or if a total has closed the table."""
    is_labelled = bool(_NOTE.match(cells[0])) and ":" in cells[0]
    return is_labelled or (is_closing_total(last_of_the_data) and total_label_at(cells) is None)


def _stripped(grid: Grid) -> Iterator[Row]:
    # Stripping would turn a stored number into plain text.
    return ((number, [cell.strip() if type(cell) is str else cell for cell in cells]) for number, cells in grid.rows())


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell), default=0)]


def _filled(row: Row) -> int:
    return sum(map(bool, row[1]))


def _first_table_row(sample: list[Row]) -> int:
    """Titles are rows that are much narrower than the table, or a short block that a gap sets apart from it."""
    counts = Counter(map(_filled, sample))
    usual = max(counts, key=lambda filled: (counts[filled] * filled, filled))
    for at, row in enumerate(sample[:MOST_TITLE_ROWS]):
        if row[1][0].startswith("# ") and _filled(row) != usual:
            continue
        gap = next(
            (end for end in range(at + 1, min(at + 6, len(sample) - 1)) if sample[end][0] > sample[end - 1][0] + 1), 0
        )
        if gap and not any(map(is_value, sample[gap][1])):
            is_narrower = all(_filled(above) < _filled(sample[gap]) for above in sample[at:gap])
            is_labelled = all(_filled(above) == 1 or above[1][0].endswith(":") for above in sample[at:gap])
            if is_narrower or (is_labelled and (usual > 1 or is_value("".join(sample[gap + 1][1])))):
                continue
        is_caption = _filled(row) < usual and next(filter(None, row[1])).endswith(":")
        is_index_header = usual == 2 and not row[1][0] and is_value(cell_at(sample[min(at + 1, len(sample) - 1)][1], 1))
        if (_filled(row) > usual / 2 and not is_caption) or is_index_header:
            return at
    return 0


def _width(grid: Grid, header_rows: list[Row], below: list[Row]) -> int:
    if grid.separator and header_rows:
        # In text, a field beyond the header's is a value split by mistake, and must not pass for a column.
        width = max(len(cells) for _, cells in header_rows)
    elif grid.separator:
        width = Counter(len(cells) for _, cells in below).most_common(1)[0][0]
    else:
        width = max(len(cells) for _, cells in ([*header_rows, *below] if grid.header_is_first else grid.rows()))
    if width > MOST_COLUMNS:
        raise InputError(f"{grid.place} has {width:,} columns, past the limit of {MOST_COLUMNS:,}.")
    return width
