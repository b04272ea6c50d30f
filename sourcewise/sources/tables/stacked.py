"""Dividing a grid, in one pass from the top down, into its tables and the text between them."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from sourcewise.core.errors import InputError
from sourcewise.sources.tables.cells import has_figures, is_value
from sourcewise.sources.tables.grid import Grid, Line
from sourcewise.sources.tables.head import Head, first_rows
from sourcewise.sources.tables.headers import SAMPLE_ROWS, find_head, stated_head
from sourcewise.sources.tables.next_header import Verdict, judge_header
from sourcewise.sources.tables.notes import (
    NOTE_OPENING,
    first_note,
    is_certain_note,
    is_note_between_rows,
    is_page_number,
    is_stated_property,
    repeats_a_title,
)
from sourcewise.sources.tables.totals import is_closing_total, total_label_at

MOST_ROWS_HELD = 300
MOST_FALSE_HEADERS = 50
"""Past so many, breaks are taken to be usual in a table, and only its own header is looked for."""
LONGEST_SUMMARY = 12


@dataclass
class Block:
    """Where one table lies in its grid."""

    head: Head
    last_row: int
    skipped: set[int] = field(default_factory=set)
    """The rows inside it that are not data, such as its header at a page break."""
    notes: list[Line] = field(default_factory=list)
    labels: list[Line] = field(default_factory=list)
    """The rows of its body that hold one cell, as the labels of sections do."""
    first_short_line: int | None = None
    is_summary: bool = False
    """Whether it sums up the table above it, under that table's header."""
    is_doubtful: bool = False
    """Whether its header might be a row of the table above it."""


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

    def peek(self, count: int) -> list[Line]:
        self._waiting.extend(islice(self._lines, max(0, count - len(self._waiting))))
        return list(islice(self._waiting, count))

    def put_back(self, line: Line) -> None:
        self._waiting.appendleft(line)


def find_blocks(grid: Grid, header_row: int | None) -> list[Block]:
    """Return the tables that stand one under another. With a `header_row` there is one; 0 means no header."""
    lines = _Lookahead(line for line in grid.lines() if line.number >= header_row) if header_row else None
    lines = lines or _Lookahead(grid.lines())
    sample = lines.peek(SAMPLE_ROWS)
    if not sample:
        return []
    if header_row and sample[0].number != header_row:
        raise InputError(f"{grid.place}, {grid.row_word} {header_row} is blank, so it cannot be the --header-row.")
    head = find_head(grid, sample) if header_row is None else stated_head(sample, has_header=header_row > 0)
    blocks = []
    block: Block | None = _block_of(head)
    while block:
        blocks.append(block)
        block = _BodyReader(grid, block, lines, may_divide=header_row is None).read()
    return blocks


def _block_of(head: Head) -> Block:
    return Block(head, last_row=head.first_body_row - 1)


class _BodyReader:
    """Reads on to the end of one table. It holds back each row that may not be data, until what follows shows that."""

    def __init__(self, grid: Grid, block: Block, lines: _Lookahead, *, may_divide: bool) -> None:
        self.grid = grid
        self.block = block
        self.head = block.head
        self.lines = lines
        self.may_divide = may_divide
        self.held: list[Line] = []
        self.last: Line | None = None
        self.breaks = 0
        self.false_headers = 0
        self.resume_at = self.head.first_body_row
        top = [*self.head.header, *self.head.descriptions]
        self.width = max((len(line.cells) for line in top or self.head.body[:1]), default=0)
        self.is_one_column = all(line.is_lone for line in [*top, *self.head.body])
        self.header_rows = {line.texts for line in top if not line.is_lone or len(top) > 1}
        # Some programs write a blank line after every row.
        self.spacing = min((line.gap for line in self.head.body[1:]), default=0) if len(self.head.body) > 2 else 0

    def read(self) -> Block | None:
        """Complete the block, and return the next one if there is any."""
        for line in self._unusual_lines():
            following = self._take(line)
            if following:
                return following
        self._close(self.held)
        return None

    def _unusual_lines(self) -> Iterator[Line]:
        """Pass over the rows that are plainly data. This runs for every row of a file, so it does little."""
        first = self.head.first_column
        last, last_name = max(self.head.names.items(), default=(first, None))
        openings = {line.cell(first) for line in [*self.head.titles, *self.head.header]} - {""} | {"1"}
        most_blanks = self.width - (1 if self.is_one_column else 2)
        for line in self.lines:
            number, cells, gap = line
            if number < self.resume_at:
                continue
            if (
                self.held
                or gap > self.spacing
                or len(cells) != self.width
                or cells.count("") > most_blanks
                or cells[first] in openings
                or cells[last] == last_name
                or NOTE_OPENING.match(cells[first])
            ):
                yield line
            else:
                self.last = line

    def _take(self, line: Line) -> Block | None:
        if len(self.held) >= MOST_ROWS_HELD:
            self._release()
        if self._is_set_aside(line):
            self.held.append(line)
            return None
        if self.may_divide and self.last:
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
        return bool(self.held) or line.gap > self.spacing

    def _is_after_total(self) -> bool:
        return self.last is not None and is_closing_total(self.last.cells)

    def _is_set_aside(self, line: Line) -> bool:
        """Tell whether a row is surely no header of another table, and may be no data either."""
        if line.texts in self.header_rows or repeats_a_title(line, self.head) or is_page_number(line):
            return True
        if is_certain_note(line, self.head, self.held):
            return True
        if self._follows_a_break(line) and is_stated_property(line, self.head, after_total=self._is_after_total()):
            return True
        return line.is_lone and (not self.is_one_column or line.gap > self.spacing)

    def _lacks_figures(self, line: Line) -> bool:
        if self.head.figure_columns:
            return not self.head.holds_figures(line)
        return 2 * len(line.texts) <= self.width and any(is_certain_note(row, self.head) for row in self.held)

    def _other_header(self, line: Line) -> Block | None:
        """Start another table if this row is part of a header. Pass over one that only starts another page."""
        if has_figures(line) or self.false_headers > MOST_FALSE_HEADERS:
            return None
        if not self._follows_a_break(line) and not set(line.texts) & set(self.head.names.values()):
            return None
        if self.held and self.held[-1].texts in self.header_rows and line.cell(self.head.first_column):
            return None
        ending, captions = self._divide_held(line)
        found = find_head(self.grid, [*captions, line, *self.lines.peek(SAMPLE_ROWS)])
        if found.first_body_row <= line.number or any(map(_is_a_row_of_figures, found.titles)):
            return None
        if found.titles and not self._follows_a_break(line):
            return None
        top = [*found.header, *found.descriptions]
        if found.header and all(row.texts in self.header_rows for row in top):
            self.held += [row for row in [*found.titles, *top] if row.number >= line.number]
            self.resume_at = found.first_body_row
            return None
        gap = max(row.gap for row in [*self.held, line]) - self.spacing
        verdict = judge_header(self.head, found, gap)
        if verdict is Verdict.DATA:
            self.false_headers += 1
            return None
        self._close(ending)
        return replace(_block_of(found), is_doubtful=verdict is Verdict.LIKELY_HEADER)

    def _same_header(self, line: Line) -> Block | None:
        """Start another table if the header has just been repeated under a caption, or to list the same rows anew."""
        repeats = [row for row in self.held if row.texts in self.header_rows and not row.is_lone]
        if not repeats:
            return None
        ending, rest = self._divide_held(line)
        captions = [row for row in rest if row.number < repeats[0].number and row.texts not in self.header_rows]
        captions = [row for row in captions if not repeats_a_title(row, self.head) and not is_page_number(row)]
        starts_anew = self._is_after_total() and line.texts[0] == self.head.body[0].texts[0]
        if not captions and not starts_anew:
            return None
        labels = [row for row in rest if row.number > repeats[-1].number and row.texts not in self.header_rows]
        following = self._continuation([*labels, line], captions)
        self._close(ending)
        return following

    def _summary(self, line: Line) -> Block | None:
        """Start another table for a few closing rows that would spoil this one's sums: `Year to date` under months."""
        is_first_break = self._follows_a_break(line) and not self.breaks and all(map(self._is_stray, self.held))
        if not is_first_break or self.block.is_summary:
            return None
        label = line.cell(self.head.first_column)
        is_under_periods = self.head.lists_periods and label and not re.search(r"(19|20)\d\d", label)
        if not self._is_after_total() and not (is_under_periods and not is_value(label)):
            return None
        rows = [row for row in [line, *self.lines.peek(SAMPLE_ROWS)] if not row.is_lone and has_figures(row)]
        if (
            line not in rows
            or len(rows) > LONGEST_SUMMARY
            or any(total_label_at(row.cells) is not None for row in rows)
        ):
            return None
        self._close([])
        return replace(self._continuation([line], []), is_summary=True)

    def _continuation(self, start: Sequence[Line], titles: Sequence[Line]) -> Block:
        """Return a block under this one's header, whose first rows have already been read."""
        for line in reversed(start):
            self.lines.put_back(line)
        body = first_rows(self.lines.peek(SAMPLE_ROWS))
        return _block_of(replace(self.head, titles=titles, body=body, first_body_row=start[0].number))

    def _divide_held(self, following: Line) -> tuple[list[Line], list[Line]]:
        """Divide the rows held into those that end this table, and those that may start the next."""
        end = 0
        is_attached = True
        for at, line in enumerate(self.held):
            if line.texts in self.header_rows:
                break
            is_attached = is_attached and not line.gap
            has_gap_below = any(row.gap for row in [*self.held[at + 1 :], following])
            if is_certain_note(line, self.head, self.held[:at]):
                end = at + 1
                is_attached = True
            elif is_attached and has_gap_below:
                end = at + 1
        return self.held[:end], self.held[end:]

    def _keep(self, line: Line) -> None:
        self.last = line
        if line.gap > self.spacing:
            self.breaks += 1
        if line.is_lone and not self.is_one_column:
            self.breaks += 1
            if len(self.block.labels) < MOST_ROWS_HELD:
                self.block.labels.append(line)
        elif len(line.cells) < self.width and self.block.first_short_line is None:
            self.block.first_short_line = line.number

    def _release(self) -> None:
        """Data follows the rows held, so they were rows after all, but for notes and what starts a page."""
        held = self.held
        self.held = []
        is_page_break = any(line.texts in self.header_rows for line in held)
        for line in held:
            is_printed_again = line.texts in self.header_rows or (is_page_break and repeats_a_title(line, self.head))
            if is_printed_again or is_page_number(line) or self._is_stray(line):
                self.block.skipped.add(line.number)
            elif is_note_between_rows(line, self.head):
                self.block.skipped.add(line.number)
                self.block.notes.append(line)
            else:
                self._keep(line)

    def _is_stray(self, line: Line) -> bool:
        """Tell whether a row holds only the zero of a formula that was copied beside the table."""
        return line.texts == ("0",) and line.filled[0] > max(self.head.names, default=line.filled[0])

    def _close(self, ending: list[Line]) -> None:
        """End the table with these rows, of which the last may be notes."""
        printed = [line for line in ending if line.texts in self.header_rows or is_page_number(line)]
        self.block.skipped.update(line.number for line in printed)
        ending = [line for line in ending if line not in printed]
        start = first_note(ending, self.head, after_total=self._is_after_total())
        self.held = ending[:start]
        self._release()
        self.block.notes += ending[start:]
        if self.last:
            self.block.last_row = self.last.number


def _is_a_row_of_figures(line: Line) -> bool:
    return has_figures(line) and not line.is_lone and not line.texts[0].endswith(":")
