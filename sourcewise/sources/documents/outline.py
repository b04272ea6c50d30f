"""The headings and table headers of a text, and which stretch of it each one labels."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

CELL_BORDER = " | "
BLOCK_BORDER = "\n\n"
MOST_HEADER_ROWS = 4
LONGEST_HEADING = 200
LONGEST_HEADER = 2000
SHORTEST_TITLE = 3
LONGEST_TITLE = 80
"""In characters, of a line that is taken for a heading or a caption with no mark to say so."""
MOST_TITLES_IN_A_ROW = 3
"""More short lines than this are a list or an address."""
MOST_LINES_BETWEEN_ROWS = 3
SHORTEST_WRAPPED_LINE = 45

# A heading that is only guessed ranks below any that is marked.
_DIVISION_LEVEL = 10
_CLAUSE_LEVEL = 11
_CAPITALS_LEVEL = 20
_TITLE_LEVEL = 21

_LINE = re.compile(r"(\S[^\n]*)\s*")
_MARKDOWN_HEADING = re.compile(r"(#{1,6}) +\S")
_UNDERLINE = re.compile(r"([=~^-])\1{2,}")
_FENCE = re.compile(r"```")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[|: -]+")
_DIVISION = re.compile(
    r"(?i:part|chapter|article|section|item|note|schedule|annex|appendix|exhibit|§) ?(?:\d+[A-Z]?|[IVXLC]+|[A-Z])\b"
    r"(?![.\d]*,? [a-z])"  # "Section 6 states that" is a sentence
)
_CLAUSE = re.compile(r"(\d{1,3}(?:\.\d{1,3})*)\.? +[^\W\da-z]")
_RUN_IN_HEADING = re.compile(r"(\d{1,3}(?:\.\d{1,3})+)\.? +[^\W\da-z][^.]{0,60}\.\s+")
_REMARK = re.compile(r"[*_]*\(.{1,120}\)[*_]*")
_SENTENCE_ENDS = tuple('.,;:!?"”’…。！？')
_AMOUNT = re.compile(r"[^\w]*\d[\d.,' ]*[^\w]*")
_YEAR = re.compile(r"(?:19|20)\d\d")


class Label(NamedTuple):
    """A heading or a table's header, from `start` up to `end`, that says what the text up to `until` is about."""

    start: int
    end: int
    until: int

    def shifted(self, offset: int) -> "Label":
        return Label(self.start + offset, self.end + offset, self.until + offset)


class Block(NamedTuple):
    """A paragraph, a heading or a table, from a format that tells them apart. A table's rows are paragraphs."""

    text: str
    heading_level: int = 0
    is_table: bool = False


class _Line(NamedTuple):
    """A line's `end` is where the next one starts."""

    text: str
    start: int
    end: int
    ends_paragraph: bool


class _Heading(NamedTuple):
    start: int
    end: int
    level: int


def table_block(rows: Iterable[str]) -> Block:
    """Return a table's rows as one block."""
    return Block(BLOCK_BORDER.join(filter(None, rows)), is_table=True)


def assemble(blocks: Iterable[Block]) -> tuple[str, list[int], tuple[Label, ...]]:
    """Join blocks into one text. Returns it, where each block starts in it, and its labels."""
    texts = []
    starts = []
    headings = []
    tables = []
    start = 0
    for block in blocks:
        text = unicodedata.normalize("NFC", block.text) + BLOCK_BORDER
        if block.heading_level:
            headings.append(_Heading(start, start + len(text), block.heading_level))
        elif block.is_table:
            tables.append(list(_lines(text, start)))
        texts.append(text)
        starts.append(start)
        start += len(text)

    whole = "".join(texts).removesuffix(BLOCK_BORDER)
    lines = list(_lines(whole))
    return whole, starts, _labels(lines, headings, tables or list(_tables_in(lines, headings)))


def find_labels(text: str) -> tuple[Label, ...]:
    """Return the labels of a text that has only its own lines to go by: Markdown, plain text or a PDF's."""
    lines = list(_outside_code(_lines(text)))
    headings = list(_markdown_headings(lines))
    return _labels(lines, headings, list(_tables_in(lines, headings)))


def _labels(lines: list[_Line], marked: list[_Heading], tables: list[list[_Line]]) -> tuple[Label, ...]:
    if not lines:
        return ()
    taken = {heading.start for heading in marked} | {row.start for table in tables for row in table}
    headings = sorted([*marked, *_guessed_headings(lines, taken)])
    labels = list(_heading_labels(headings, lines[-1].end))
    # A table's unit often stands above it, as "(in thousands)".
    remarks = {line.end: line for line in lines if _REMARK.fullmatch(line.text)}
    for table in filter(None, tables):
        labels.extend(_table_labels(table))
        remark = remarks.get(table[0].start)
        if remark:
            labels.append(Label(remark.start, remark.end, table[-1].end))
    return tuple(sorted(labels))


def _lines(text: str, offset: int = 0) -> Iterator[_Line]:
    for found in _LINE.finditer(text):
        yield _Line(found[1].rstrip(), offset + found.start(), offset + found.end(), found[0].count("\n") != 1)


def _with_next(lines: list[_Line]) -> Iterator[tuple[_Line, _Line | None]]:
    return zip(lines, [*lines[1:], None], strict=False)


def _outside_code(lines: Iterable[_Line]) -> Iterator[_Line]:
    is_code = False
    for line in lines:
        if _FENCE.match(line.text):
            is_code = not is_code
        elif not is_code:
            yield line


def _markdown_headings(lines: list[_Line]) -> Iterator[_Heading]:
    for line, following in _with_next(lines):
        marked = _MARKDOWN_HEADING.match(line.text)
        if marked:
            yield _Heading(line.start, line.end, len(marked[1]))
        elif following and not line.ends_paragraph and _UNDERLINE.fullmatch(following.text) and not _is_row(line):
            yield _Heading(line.start, line.end, "=-~^".index(following.text[0]) + 1)


def _guessed_headings(lines: list[_Line], taken: set[int]) -> Iterator[_Heading]:
    """Short lines that stand alone, and the words that open a numbered clause. `taken` lines are something else."""
    levels = []
    follows_a_break = True
    for line, following in _with_next(lines):
        is_free = line.start not in taken
        may_be_a_heading = is_free and follows_a_break
        level = _title_level(line) if may_be_a_heading and not _runs_on(line, following) else 0
        run_in = _RUN_IN_HEADING.match(line.text) if may_be_a_heading and not level else None
        if run_in:
            yield _Heading(line.start, line.start + run_in.end(), _CLAUSE_LEVEL + run_in[1].count("."))
        levels.append((line, level))
        follows_a_break = bool(level) or not is_free or line.ends_paragraph or line.text.endswith(_SENTENCE_ENDS)

    for are_titles, group in groupby(levels, key=lambda pair: bool(pair[1])):
        titles = list(group)
        if are_titles and len(titles) <= MOST_TITLES_IN_A_ROW:
            yield from (_Heading(line.start, line.end, level) for line, level in titles)


def _runs_on(line: _Line, following: _Line | None) -> bool:
    """Tell whether the line seems to be wrapped into the next."""
    if following is None or line.ends_paragraph or _is_row(following):
        return False
    is_full = len(line.text) >= SHORTEST_WRAPPED_LINE
    return following.text[0].islower() or (is_full and line.text.isupper() == following.text.isupper())


def _title_level(line: _Line) -> int:
    """Return the level of a line that looks like a heading, or else 0."""
    text = line.text.strip("*_")
    if not SHORTEST_TITLE <= len(text) <= LONGEST_TITLE:
        return 0
    if _DIVISION.match(text):
        return _DIVISION_LEVEL
    clause = _CLAUSE.match(text)
    if clause:
        return _CLAUSE_LEVEL + clause[1].count(".")
    if text.endswith(_SENTENCE_ENDS) or ": " in text or not text[0].isalpha() or text[0].islower():
        return 0
    return _CAPITALS_LEVEL if text.isupper() else _TITLE_LEVEL


def _heading_labels(headings: Sequence[_Heading], text_end: int) -> Iterator[Label]:
    """Make a label of each heading, for the text up to the next one of its level or above."""
    open_headings: list[_Heading] = []
    for heading in [*headings, _Heading(text_end, text_end, 0)]:
        while open_headings and open_headings[-1].level >= heading.level:
            closed = open_headings.pop()
            yield Label(closed.start, min(closed.end, closed.start + LONGEST_HEADING), heading.start)
        open_headings.append(heading)


def _tables_in(lines: list[_Line], headings: list[_Heading]) -> Iterator[list[_Line]]:
    """Yield runs of rows, with the short lines that divide them into groups, such as "Current assets"."""
    heading_starts = {heading.start for heading in headings}
    table: list[_Line] = []
    between: list[_Line] = []
    for line, following in _with_next(lines):
        if not _is_row(line):
            between.append(line)
            continue
        is_a_header = following is not None and _TABLE_RULE.fullmatch(following.text)
        is_under_a_heading = any(each.start in heading_starts for each in between)
        if table and not is_a_header and not is_under_a_heading and _goes_on(table, between, line):
            table += between
        else:
            yield table
            table = []
        table.append(line)
        between = []
    yield table


def _goes_on(table: list[_Line], between: list[_Line], row: _Line) -> bool:
    """After other lines, only a row of figures is surely not the header of another table."""
    if not between:
        return True
    if len(between) > MOST_LINES_BETWEEN_ROWS or any(len(line.text) > LONGEST_HEADING for line in between):
        return False
    width = max(len(_cells(each)) for each in [*table[:MOST_HEADER_ROWS], table[-1]])
    return _has_amounts(row) and len(_cells(row)) <= width


def _table_labels(rows: list[_Line]) -> Iterator[Label]:
    """Yield the header; and each later row that opens a group of rows, or is the header of more."""
    until = rows[-1].end
    size = _header_size(rows)
    yield Label(rows[0].start, min(rows[size - 1].end, rows[0].start + LONGEST_HEADER), until)

    group_end = until
    header_end = until
    for at in reversed(range(size, len(rows) - 1)):
        row = rows[at]
        end = min(row.end, row.start + LONGEST_HEADER)
        if _filled_cells(row) == 1:
            yield Label(row.start, end, group_end)
            group_end = row.start
        elif _is_a_later_header(row, rows[at + 1]):
            yield Label(row.start, end, header_end)
            group_end = row.start
            header_end = row.start


def _header_size(rows: list[_Line]) -> int:
    """Return the rows above the first figures, if those come soon; or else down to the first row with several cells."""
    top = rows[: MOST_HEADER_ROWS + 1]
    for at, row in enumerate(top):
        if _TABLE_RULE.fullmatch(row.text):
            return at + 1
    size = next((at + 1 for at, row in enumerate(top) if _filled_cells(row) > 1), 1)
    if any(map(_has_amounts, top[size:])):
        while _filled_cells(top[size]) > 1 and not _has_amounts(top[size]):
            size += 1
    return size


def _is_a_later_header(row: _Line, following: _Line) -> bool:
    """Tell whether the row has words, or years, in every place where the next one has figures."""
    pairs = list(zip(_cells(row)[1:], _cells(following)[1:], strict=False))
    above_amounts = [above for above, below in pairs if _is_amount(below)]
    are_names = all(len(cell) > 1 and not _is_amount(cell) for cell in above_amounts)
    return bool(above_amounts) and are_names and len(set(above_amounts)) == len(above_amounts)


def _is_row(line: _Line) -> bool:
    return CELL_BORDER in line.text or line.text.startswith("|") or bool(_TABLE_RULE.fullmatch(line.text))


def _cells(row: _Line) -> list[str]:
    text = row.text[1:-1] if row.text.startswith("|") and row.text.endswith("|") else row.text
    return [cell.strip() for cell in text.split("|")]


def _filled_cells(row: _Line) -> int:
    return sum(map(bool, _cells(row)))


def _has_amounts(row: _Line) -> bool:
    return any(map(_is_amount, _cells(row)[1:]))


def _is_amount(cell: str) -> bool:
    return bool(_AMOUNT.fullmatch(cell)) and not _YEAR.fullmatch(cell)
