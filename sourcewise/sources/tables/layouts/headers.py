"""Finding a table's header: the rows that name its columns, and those that describe them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sourcewise.sources.tables.grid import Grid, Line
from sourcewise.sources.tables.layouts.cells import (
    are_successive_years,
    has_figures,
    is_column_word,
    is_period,
    is_placeholder,
    is_scale,
    is_value,
    is_year,
    names_periods,
    value_columns,
)
from sourcewise.sources.tables.layouts.column_names import column_levels
from sourcewise.sources.tables.layouts.descriptions import announces_a_description, count_from_one, describes_columns
from sourcewise.sources.tables.layouts.head import Head, first_rows
from sourcewise.sources.tables.layouts.titles import first_table_row, has_a_colon

TALLEST_HEADER = 12

_TIME_LABEL = re.compile(r"(time|year|period|reference period)?", re.IGNORECASE)


def find_head(grid: Grid, lines: Sequence[Line]) -> Head:
    """Find the head of the table with which these rows start."""
    start = first_table_row(lines)
    if _is_data(lines[start], first_rows(lines[start + 1 :])):
        headless = Head(lines[:start], [], [], first_rows(lines[start:]), lines[start].number)
        if not _is_under_a_sparse_header(headless):
            return headless
        start -= 1
    return _extended_upwards(grid, _extended_downwards(grid, lines, start))


def stated_head(lines: Sequence[Line], *, has_header: bool) -> Head:
    """Return the head of a table whose header is known to be the first of these rows, or to be absent."""
    if not has_header:
        return Head([], [], [], first_rows(lines), lines[0].number)
    head = Head([], lines[:1], [], first_rows(lines[2:]), lines[0].number + 1)
    if head.body and lines[1].filled[0] not in head.stub and describes_columns(head, lines[1]):
        return replace(head, descriptions=lines[1:2], first_body_row=lines[1].number + 1)
    return replace(head, body=first_rows(lines[1:]))


def _is_data(line: Line, below: Sequence[Line]) -> bool:
    """Tell whether a table's first row holds values wherever the rows below it do."""
    columns = [column for column in value_columns(below) if column < len(line.cells)]
    names = [line.cells[column] for column in columns]
    if not names or not all(map(is_value, names)):
        return False
    first_row = next((row for row in below if not row.is_lone), below[0])
    corner = line.cell(min(row.filled[0] for row in below))
    if all(map(is_year, names)) and are_successive_years(names):
        return bool(corner) and all(is_year(first_row.cell(column)) for column in columns)
    if count_from_one(names) and (not corner or is_column_word(corner)):
        return False  # months, weeks or rounds
    is_distinct = len(set(names)) == len(names)
    return not (names_periods(line, columns, first_row) and (is_distinct or not corner))


def _is_under_a_sparse_header(head: Head) -> bool:
    """Tell whether the narrow row right over a table's data names some of its columns."""
    if not head.titles or head.body[0].gap:
        return False
    above = head.titles[-1]
    is_merged_down = above.texts[0] == head.body[0].texts[0] and not above.is_lone
    return not has_figures(above) and (is_merged_down or len(head.beyond_stub(above)) > 1)


def _extended_downwards(grid: Grid, lines: Sequence[Line], start: int) -> Head:
    """Take in the rows under `lines[start]` for as long as they name or describe the columns."""
    header = [lines[start]]
    descriptions: list[Line] = []
    end = start + 1
    while end + 1 < len(lines) and end - start < TALLEST_HEADER:
        line = lines[end]
        head = Head([], header, descriptions, _rows_of_data(lines[end + 1 :]), line.number)
        if describes_columns(head, line):
            descriptions.append(line)
        elif _continues_header(grid, head, line):
            header.append(line)
        else:
            break
        end += 1
    return Head(lines[:start], header, descriptions, first_rows(lines[end:]), lines[end - 1].number + 1)


def _rows_of_data(lines: Sequence[Line]) -> list[Line]:
    """Return the first rows of a body that more rows of the header may still precede."""
    for at, line in enumerate(lines[:TALLEST_HEADER]):
        if has_figures(line) and not announces_a_description(line.cells[0]):
            return first_rows(lines[at:])
        if at and line.gap and line.cells[0] and lines[at - 1].cells[0] and not line.is_lone:
            break  # a table of text has ended
    return first_rows(lines)


def _continues_header(grid: Grid, head: Head, line: Line) -> bool:
    """Tell whether a row is a lower level of the header."""
    own = [column for column in line.filled if line.cells[column] != head.names.get(column)]
    is_a_section_label = head.has_sections and line.is_lone and any(row.filled == line.filled for row in head.body)
    if not own or is_a_section_label:
        return False
    if has_figures(line):
        # Numbers, such as ages or sizes, name columns only beside a label that is merged down from the row above.
        return line.filled[0] not in own and bool(grid.spans_in(head.header[-1])) and _fills_gaps(head, line)
    periods = [column for column in own if is_period(line.cells[column])]
    if not names_periods(line, periods, head.body[0]):
        return False
    names = [column for column in head.figure_columns if column in own and not is_placeholder(line.cells[column])]
    labels = [column for column in own if column in head.stub and line.cells[column].strip("-–")]
    if not names:
        return _names_the_stub(head, line) or _is_only_under_groups(head, line, own)
    could_be_amounts = bool(periods) and not are_successive_years(line.texts)
    if not labels:
        return _fills_gaps(head, line) or not could_be_amounts or len(periods) == 1
    if not all(line.cell(column) for column in head.figure_columns):
        return False
    if not any(column in head.names for column in labels):
        # The first column's name stands in the header's lowest row.
        return _fills_gaps(head, line) or (len(names) > 1 and not could_be_amounts)
    return not line.gap and _fills_gaps(head, line) and (not periods or bool(grid.spans_in(head.header[-1])))


def _fills_gaps(head: Head, line: Line) -> bool:
    """Tell whether a row has a cell under the blank to the right of a name, where a group's second column is."""
    upper = head.header[-1]
    return any(column > upper.filled[0] and not upper.cell(column) for column in line.filled)


def _names_the_stub(head: Head, line: Line) -> bool:
    """Tell whether a row only names the first column, under a header that had no place for that."""
    if not line.is_lone or line.gap or not head.figure_columns or line.filled[0] not in head.stub:
        return False
    is_unnamed = bool(_TIME_LABEL.fullmatch(head.names.get(line.filled[0], "")))
    return is_unnamed and is_column_word(line.text) and not line.text.endswith(":") and not head.has_sections


def _is_only_under_groups(head: Head, line: Line, own: list[int]) -> bool:
    """Tell whether a row says nothing but under groups, as a row of data with its first cell empty hardly does."""
    upper = head.header[-1]
    if line.gap or len(own) < 2 or own[0] == 0 or not all(row.cell(0) for row in head.body[:3]):
        return False
    for column in own:
        starts_a_group = not upper.cell(column + 1) and column + 1 in own
        if upper.cell(column) and not starts_a_group:
            return False
    return _fills_gaps(head, line)


def _extended_upwards(grid: Grid, head: Head) -> Head:
    """Take in the rows over the header that name groups of columns, rather than the whole table."""
    extended = head
    tried = head
    while tried.titles and len(tried.header) < TALLEST_HEADER:
        line = tried.titles[-1]
        if not _may_name_groups(grid, head, line, tried.header[0].gap):
            break
        levels = [level for level in column_levels(grid, tried) if level]
        share_a_name = len(set(levels)) < len(levels)
        tried = replace(tried, titles=tried.titles[:-1], header=[line, *tried.header])
        # A row that proves nothing itself is taken in only if one above it is.
        if share_a_name or _has_a_merged_group(grid, head, line) or _has_several_groups(head, line):
            extended = tried
    return extended


def _may_name_groups(grid: Grid, head: Head, line: Line, gap_below: int) -> bool:
    if has_figures(line) or has_a_colon(line) or (line.is_lone and is_scale(line.text)):
        return False
    if gap_below and (gap_below > 1 or not _has_several_groups(head, line)):
        return False
    return bool(head.beyond_stub(line)) or _has_a_merged_group(grid, head, line)


def _has_a_merged_group(grid: Grid, head: Head, line: Line) -> bool:
    """Tell whether a row has a merged cell that starts beyond the first column, as a title's does not."""
    return any(first > head.first_column for first in grid.spans_in(line))


def _has_several_groups(head: Head, line: Line) -> bool:
    """Tell whether a row has several labels over the figures, and none over a column of labels that has a name."""
    first = line.filled[0]
    return len(head.beyond_stub(line)) > 1 and not (first in head.stub and first in head.names)
