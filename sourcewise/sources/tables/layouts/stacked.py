"""Dividing a grid, in one pass from the top down, into its tables and the text between them."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, islice

from sourcewise.core.errors import InputError
from sourcewise.sources.tables.grid import Grid, Line
from sourcewise.sources.tables.layouts.blocks import MOST_LABELS, Block
from sourcewise.sources.tables.layouts.cells import PLAIN_COLUMN_NAMES, has_figures, is_value, mentions_a_year
from sourcewise.sources.tables.layouts.head import Head, first_rows
from sourcewise.sources.tables.layouts.headers import find_head, stated_head
from sourcewise.sources.tables.layouts.next_header import Verdict, judge_header
from sourcewise.sources.tables.layouts.notes import (
    NOTE_OPENING,
    first_note,
    is_certain_note,
    is_note_between_rows,
    is_page_number,
    is_stated_property,
    repeats_a_title,
)
from sourcewise.sources.tables.totals.labels import is_closing_total, total_label_at

SAMPLE_ROWS = 100
MOST_BLOCKS = 10_000
MOST_ROWS_HELD = 300
LONGEST_SUMMARY = 12
MOST_ODD_ROWS = 1000
"""Past so many that proved to be data, odd rows are taken to be usual in a table, which keeps a large file quick."""
MOST_FALSE_HEADERS = 50
"""Likewise; only the table's own header is then looked for."""


def find_blocks(grid: Grid, header_row: int | None) -> list[Block]:
    """Return the tables that stand one under another. With a `header_row` there is one; 0 means no header."""
    lines = _Lookahead(dropwhile(lambda line: line.number < (header_row or 0), grid.lines()))
    sample = lines.peek()
    if not sample:
        return []
    if header_row and sample[0].number != header_row:
        raise InputError(f"{grid.place}, {grid.row_word} {header_row} is blank, so it cannot be the --header-row.")
    head = find_head(grid, sample) if header_row is None else stated_head(sample, has_header=header_row > 0)
    blocks = []
    block: Block | None = Block(head)
    while block:
        blocks.append(block)
        check_table_count(grid, len(blocks), MOST_BLOCKS)
        block = _BodyReader(grid, block, lines, may_divide=header_row is None).read()
    return blocks


def check_table_count(grid: Grid, count: int, limit: int) -> None:
    """Refuse a grid that holds more tables than the limit."""
    if count > limit:
        raise InputError(
            f"{grid.place} seems to hold more tables than the limit of {limit:,}. "
            "Divide it, or name the --header-row to read it as one."
        )


class _Lookahead:
    """Rows that can be looked at before they are reached."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self._lines = lines
        self._waiting: deque[Line] = deque()

    def __iter__(self) -> Iterator[Line]:
        while self._waiting:
            yield self._waiting.popleft()
        for line in self._lines:
            yield line
            while self._waiting:
                yield self._waiting.popleft()

    def peek(self) -> list[Line]:
        self._waiting.extend(islice(self._lines, max(0, SAMPLE_ROWS - len(self._waiting))))
        return list(self._waiting)

    def put_back(self, lines: Sequence[Line]) -> None:
        self._waiting.extendleft(reversed(lines))


class _BodyReader:
    """Reads on to the end of one table. It holds back each row that may not be data, until what follows shows that."""

    def __init__(self, grid: Grid, block: Block, lines: _Lookahead, *, may_divide: bool) -> None:
        self.grid = grid
        self.block = block
        self.head = block.head
        self.lines = lines
        self.may_divide = may_divide
        self.resume_at = self.head.first_body_row
        self.held: list[Line] = []
        self.kept: deque[Line] = deque(maxlen=MOST_ROWS_HELD)
        self.has_had_a_break = False
        self.odd_rows = 0
        self.false_headers = 0

    def read(self) -> Block | None:
        """Complete the block, and return the next one if there is any."""
        for line in self._odd_lines():
            following = self._take(line)
            if following:
                return following
        # Where odd rows are usual, the notes were passed over with them.
        while self.odd_rows > MOST_ODD_ROWS and len(self.kept) > 1 and self.kept[-1].is_lone:
            self.held.insert(0, self.kept.pop())
        self._close(self.held)
        return None

    def _odd_lines(self) -> Iterator[Line]:
        """Pass over the rows that are plainly data. This runs for every row of a file, so it does little."""
        head = self.head
        width = head.width
        spacing = head.spacing
        first = head.first_column
        last, last_name = max(head.names.items(), default=(first, None))
        first_cells = {line.cell(first) for line in [*head.titles, *head.header]} - {""}
        # A ragged row may have figures beyond the header.
        figure_columns = [column for column in head.figure_columns if column < width]
        figure = max(figure_columns, default=first)
        other_names = PLAIN_COLUMN_NAMES if figure_columns else frozenset()
        most_blanks = width - 1 if head.is_one_column else width - 2
        for line in self.lines:
            number, cells, gap = line
            if number < self.resume_at:
                continue
            if len(cells) != width:
                is_odd = self.odd_rows <= MOST_ODD_ROWS or not self.block.first_short_line
            elif cells[first] in first_cells or cells[last] == last_name or cells[figure] in other_names:
                is_odd = True
            else:
                is_odd = self.odd_rows <= MOST_ODD_ROWS and (
                    cells.count("") > most_blanks or NOTE_OPENING.match(cells[first]) is not None
                )
            if is_odd or gap > spacing or self.held:
                yield line
            else:
                self.kept.append(line)

    def _take(self, line: Line) -> Block | None:
        if len(self.held) >= MOST_ROWS_HELD:
            self._release()
        if not self.held and self.has_had_a_break and self._is_plainly_data(line):
            self._keep(line)
            return None
        if self._is_set_aside(line):
            self.held.append(line)
            return None
        if self.may_divide and self.kept:
            following = self._other_header(line)
            if following or line.number < self.resume_at:
                return following
            following = self._same_header(line) or self._summary(line)
            if following:
                return following
        if self._follows_a_break(line) and self._lacks_figures(line):
            self.held.append(line)
        else:
            self._release()
            self._keep(line)
        return None

    def _follows_a_break(self, line: Line) -> bool:
        return bool(self.held) or line.gap > self.head.spacing

    def _is_after_total(self) -> bool:
        return bool(self.kept) and is_closing_total(self.kept[-1].cells)

    def _is_plainly_data(self, line: Line) -> bool:
        return (
            len(line.texts) > 2 and has_figures(line) and self.head.holds_figures(line) and not self.head.repeats(line)
        )

    def _is_set_aside(self, line: Line) -> bool:
        """Tell whether a row is surely no header of another table, and may be no data either."""
        head = self.head
        is_apart = self._follows_a_break(line)
        if head.is_one_column and line.is_lone:
            return is_apart or (":" in line.text and is_certain_note(line, head))
        if line.is_lone or head.repeats(line) or repeats_a_title(line, head) or is_certain_note(line, head, self.held):
            return True
        return is_apart and is_stated_property(line, head, after_total=self._is_after_total())

    def _lacks_figures(self, line: Line) -> bool:
        if self.head.figure_columns:
            return not self.head.holds_figures(line)
        return 2 * len(line.texts) <= self.head.width and any(is_certain_note(row, self.head) for row in self.held)

    def _other_header(self, line: Line) -> Block | None:
        """Start another table if this row is part of a header. Pass over one that only starts another page."""
        if not self._may_start_a_head(line):
            return None
        ending, captions = self._divide_held(line)
        found = find_head(self.grid, [*captions, line, *self.lines.peek()])
        if found.first_body_row <= line.number or any(map(_is_a_row_of_figures, found.titles)):
            return None
        if found.titles and not self._follows_a_break(line):
            return None
        top = [*found.header, *found.descriptions]
        if found.header and all(map(self.head.repeats, top)):
            self.held += [row for row in [*found.titles, *top] if row.number >= line.number]
            self.resume_at = found.first_body_row
            return None
        gap = max(row.gap for row in [*self.held, line]) - self.head.spacing
        verdict = judge_header(self.head, found, gap)
        if verdict is Verdict.DATA:
            self.false_headers += 1
            return None
        self._close(ending)
        return Block(found, is_doubtful=verdict is Verdict.LIKELY_HEADER)

    def _may_start_a_head(self, line: Line) -> bool:
        if self.false_headers > MOST_FALSE_HEADERS or has_figures(line):
            return False
        if self.held and self.head.repeats(self.held[-1]):
            return not line.cell(self.head.first_column)  # a lower level, which may differ from this header's
        if any(line.cell(column) in PLAIN_COLUMN_NAMES for column in self.head.figure_columns):
            return True
        return self._follows_a_break(line) or not set(line.texts).isdisjoint(self.head.names.values())

    def _same_header(self, line: Line) -> Block | None:
        """Start another table if the header has just been repeated under a caption, or to list the same rows anew."""
        ending, rest = self._divide_held(line)
        repeats = [row.number for row in rest if self.head.repeats(row) and not row.is_lone]
        if not repeats:
            return None
        texts = [row for row in rest if not self.head.repeats(row) and not is_page_number(row)]
        captions = [row for row in texts if row.number < repeats[0] and not repeats_a_title(row, self.head)]
        starts_anew = self._is_after_total() and line.texts[0] == self.head.body[0].texts[0]
        if not captions and not starts_anew:
            return None
        self._close(ending)
        found = find_head(self.grid, [*rest, line, *self.lines.peek()])
        if not all(map(self.head.repeats, found.header)) and any(map(self.head.repeats, found.header)):
            self.lines.put_back([line])
            return Block(found)  # the caption is the top level of its header
        first_lines = [row for row in texts if row.number > repeats[-1]]
        return Block(self._continued_head([*first_lines, line], captions))

    def _summary(self, line: Line) -> Block | None:
        """Start another table for a few closing rows that would spoil this one's sums: `Year to date` under months."""
        if self.has_had_a_break or self.block.is_summary or not self._follows_a_break(line):
            return None
        if not has_figures(line) or not all(map(self._is_stray, self.held)):
            return None
        label = line.cell(self.head.first_column)
        is_no_period = bool(label) and not is_value(label) and not mentions_a_year(label)
        if not self._is_after_total() and not (self.head.lists_periods and is_no_period):
            return None
        rows = [row for row in [line, *self.lines.peek()] if _is_a_row_of_figures(row)]
        if len(rows) > LONGEST_SUMMARY or any(total_label_at(row.cells) is not None for row in rows):
            return None
        self._close([])
        return Block(self._continued_head([line], []), is_summary=True)

    def _continued_head(self, first_lines: Sequence[Line], titles: Sequence[Line]) -> Head:
        """Return this table's head for another one, whose first rows are to be read again."""
        self.lines.put_back(first_lines)
        body = first_rows(self.lines.peek())
        return replace(self.head, titles=titles, body=body, first_body_row=first_lines[0].number)

    def _divide_held(self, following: Line) -> tuple[list[Line], list[Line]]:
        """Divide the rows held into those that end this table, and those that may start the next."""
        repeats = [self.head.repeats(line) for line in self.held]
        for at in reversed(range(1, len(self.held))):
            ends_an_empty_table = repeats[at - 1] and not repeats[at] and any(repeats[at:])
            if ends_an_empty_table:
                return self.held[:at], self.held[at:]
        end = 0
        is_attached = True
        for at, line in enumerate(self.held):
            if repeats[at]:
                break
            is_attached = (is_attached and not line.gap) or is_certain_note(line, self.head, self.held[:at])
            has_gap_below = any(row.gap for row in [*self.held[at + 1 :], following])
            if is_attached and (has_gap_below or is_certain_note(line, self.head, self.held[:at])):
                end = at + 1
        return self.held[:end], self.held[end:]

    def _keep(self, line: Line) -> None:
        self.kept.append(line)
        self.odd_rows += 1
        is_label = line.is_lone and not self.head.is_one_column
        if is_label or line.gap > self.head.spacing:
            self.has_had_a_break = True
        if is_label and len(self.block.labels) < MOST_LABELS:
            self.block.labels.append(line)
        if not line.is_lone and len(line.cells) < self.head.width and not self.block.first_short_line:
            self.block.first_short_line = line.number

    def _release(self) -> None:
        """Data follows the rows held, so they were rows after all, but for notes and what starts a page."""
        is_page_break = any(map(self.head.repeats, self.held))
        for line in self.held:
            is_printed_again = self.head.repeats(line) or (is_page_break and repeats_a_title(line, self.head))
            if self.head.is_one_column:
                self._keep(line)
            elif is_printed_again or is_page_number(line) or self._is_stray(line):
                self.block.skipped.add(line.number)
            elif is_note_between_rows(line, self.head):
                self.block.skipped.add(line.number)
                self.block.notes.append(line)
            else:
                self._keep(line)
        self.held = []

    def _is_stray(self, line: Line) -> bool:
        """Tell whether a row holds only the zero of a formula that was copied beside the table."""
        return line.texts == ("0",) and line.filled[0] > max(self.head.names, default=line.filled[0])

    def _close(self, ending: list[Line]) -> None:
        """End the table with these rows, of which the last may be notes."""
        start = first_note(ending, self.head, after_total=self._is_after_total())
        self.held = ending[:start]
        self._release()
        self.block.notes += [
            line for line in ending[start:] if not self.head.repeats(line) and not is_page_number(line)
        ]
        if self.kept:
            self.block.last_row = self.kept[-1].number


def _is_a_row_of_figures(line: Line) -> bool:
    return has_figures(line) and not line.is_lone and not line.texts[0].endswith(":")
