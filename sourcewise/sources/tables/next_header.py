"""Telling the header of a second table from one more row of the first."""

import re
from collections import Counter
from dataclasses import replace
from enum import Enum, auto

from sourcewise.sources.tables.cells import are_successive_years, is_column_word, is_period, is_placeholder, is_year
from sourcewise.sources.tables.grid import Line
from sourcewise.sources.tables.head import Head

WIDE_GAP = 2
LEAST_SHARE_OF_A_SHAPE = 0.8


class Verdict(Enum):
    DATA = auto()
    HEADER = auto()
    LIKELY_HEADER = auto()


def judge_header(current: Head, found: Head, gap: int) -> Verdict:
    """Say whether a head that was found under a table's rows, past `gap` blank ones, starts another table."""
    if not found.header or not found.body:
        return Verdict.DATA
    current = replace(current, body=[line for line in current.body if line.number < found.header[0].number])
    if not gap and not found.titles:
        is_header = _echoes(current, found)
    elif found.figure_columns:
        is_header = _names_figures(current, found)
    else:
        return _judge_text(current, found, gap)
    return Verdict.HEADER if is_header else Verdict.DATA


def _echoes(current: Head, found: Head) -> bool:
    """With nothing to set it apart, a header must be the first one's but for its corner or its years."""
    if not current.figure_columns or found.names.keys() != current.names.keys():
        return False
    for column in current.names.keys() - set(current.stub):
        name = found.names[column]
        if name != current.names[column] and not (is_year(name) and is_year(current.names[column])):
            return False
    return found.figure_columns == current.figure_columns and _names_figures(current, found)


def _names_figures(current: Head, found: Head) -> bool:
    """Tell whether the texts over columns of figures are names, and not what a row says in place of its figures."""
    named = {column: found.names[column] for column in found.figure_columns if column in found.names}
    names = list(named.values())
    if 2 * len(names) < len(found.figure_columns) or 2 * sum(map(is_placeholder, names)) >= len(names):
        return False
    for column, name in named.items():
        if not is_period(name) and any(line.cell(column) == name for line in [*current.body, *found.body]):
            return False
    if all(map(is_period, names)):
        is_like_the_first = all(is_period(current.names.get(column, "")) for column in named)
        is_headed = not found.names.get(found.first_column) or _usual_names(current, found) > 0
        return are_successive_years(names) or not any(map(is_year, names)) or (is_like_the_first and is_headed)
    if found.values != current.values or _usual_names(current, found) or len(set(names)) > 1:
        return True
    return len(names) == 1 and not _is_shaped_like_a_row(current, found)


def _judge_text(current: Head, found: Head, gap: int) -> Verdict:
    """Judge a header that stands over text alone."""
    if len(found.names) < 2 or any(map(is_placeholder, found.names.values())):
        return Verdict.DATA
    for column, name in found.names.items():
        if any(line.cell(column) == name for line in found.body) or (
            any(line.cell(column) == name for line in current.body) and not is_column_word(name)
        ):
            return Verdict.DATA
    signs = _usual_names(current, found)
    if _has_other_columns(current, found):
        return Verdict.HEADER
    if 2 * signs > len(found.names):
        return Verdict.HEADER
    if _is_shaped_like_a_row(current, found):
        return Verdict.DATA
    if signs and (gap >= WIDE_GAP or (gap and found.titles and not current.has_sections)):
        return Verdict.HEADER
    has_a_usual_header = all(map(is_column_word, current.names.values()))
    if gap >= WIDE_GAP and not found.titles and not has_a_usual_header and not current.figure_columns:
        return Verdict.LIKELY_HEADER
    return Verdict.DATA


def _has_other_columns(current: Head, found: Head) -> bool:
    """Tell whether the rows found hold text where the table has figures, or anything where it has no column."""
    used = set(current.names).union(*(line.filled for line in current.body))
    for column in found.names:
        cells = [line.cell(column) for line in found.body if not line.is_lone]
        if not cells or not all(cells) or any(map(is_placeholder, cells)):
            continue
        if column not in used or (column in current.values and column not in found.values):
            return True
    return False


def _usual_names(current: Head, found: Head) -> int:
    """Count the names that are usual for columns, or that the table above has too."""
    above = {name.casefold() for name in current.names.values()}
    return sum(is_column_word(name) or name.casefold() in above for name in found.names.values())


def _is_shaped_like_a_row(current: Head, found: Head) -> bool:
    """Tell whether a supposed name is written as its column's values are, and as the first header's is not."""
    for column, name in found.names.items():
        shapes = Counter(_shape(line.cell(column)) for line in _full_rows(current) if line.cell(column))
        is_like_the_values = shapes[_shape(name)] >= LEAST_SHARE_OF_A_SHAPE * shapes.total() > 0
        if is_like_the_values and _shape(name) != _shape(current.names.get(column, "")):
            return True
    return False


def _full_rows(head: Head) -> list[Line]:
    return [line for line in head.body if not line.is_lone]


def _shape(cell: str) -> tuple[bool, ...]:
    return bool(re.search(r"[\d@]", cell)), " " in cell, cell[:1].isupper(), cell.isupper()
