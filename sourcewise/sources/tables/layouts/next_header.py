"""Telling the header of a second table from one more row of the first."""

import re
from collections import Counter
from dataclasses import replace
from enum import Enum, auto

from sourcewise.sources.tables.layouts.cells import (
    PLAIN_COLUMN_NAMES,
    are_successive_years,
    is_column_word,
    is_period,
    is_placeholder,
    is_value,
    is_year,
)
from sourcewise.sources.tables.layouts.head import Head

WIDE_GAP = 2
LEAST_SHARE_OF_A_STYLE = 0.8


class Verdict(Enum):
    """Whether a row starts another table."""

    DATA = auto()
    HEADER = auto()
    LIKELY_HEADER = auto()


def judge_header(current: Head, found: Head, gap: int) -> Verdict:
    """Say whether a head that was found under a table's rows, past `gap` blank ones, starts another table."""
    if not found.header or not found.body:
        return Verdict.DATA
    current = replace(current, body=[line for line in current.body if line.number < found.header[0].number])
    if 2 * sum(map(is_placeholder, found.names.values())) >= len(found.names):
        return Verdict.DATA
    if not _is_mostly_usual_names(current, found) and _holds_a_value(current, found):
        return Verdict.DATA
    if not gap and not found.titles:
        is_header = _echoes(current, found) or _names_other_figures(current, found)
    elif found.values:
        is_header = _names_values(current, found) or _has_other_columns(current, found)
    else:
        return _judge_text(current, found, gap)
    return Verdict.HEADER if is_header else Verdict.DATA


def _holds_a_value(current: Head, found: Head) -> bool:
    """Tell whether a supposed name comes again in its column, or has digits just as the cells there do."""
    for column, name in found.names.items():
        if column in found.figure_columns and is_year(name):
            continue
        cells = found.cells_in(column)
        if name in cells and not is_placeholder(name):
            return True
        if _has_the_same_columns(current, found):
            cells = [*cells, *current.cells_in(column)]
            if name in cells and not is_column_word(name):
                return True
        if re.search(r"\d", name) and _pattern(name) in map(_pattern, cells):
            return True
    return False


def _pattern(cell: str) -> str:
    """Return `a 9, 9` for `June 4, 2031`."""
    return re.sub(r"[-−]?\d[\d.]*", "9", re.sub(r"[^\W\d]+", "a", cell))


def _echoes(current: Head, found: Head) -> bool:
    """Tell whether a header is the first one's but for its corner or its years."""
    if not current.figure_columns or found.names.keys() != current.names.keys():
        return False
    for column in current.names.keys() - set(current.stub):
        name = found.names[column]
        if name != current.names[column] and not (is_year(name) and is_year(current.names[column])):
            return False
    return found.figure_columns == current.figure_columns and _names_values(current, found)


def _names_other_figures(current: Head, found: Head) -> bool:
    """Tell whether a row has usual names where the table has figures, and stands over figures of its own."""
    if len(found.header) > 1 or len(found.names) < 2 or not found.figure_columns:
        return False
    is_named = any(found.names.get(column) in PLAIN_COLUMN_NAMES for column in current.figure_columns)
    return is_named and _is_mostly_usual_names(current, found) and _names_values(current, found)


def _names_values(current: Head, found: Head) -> bool:
    """Tell whether the texts over columns of values are names, and not what a row says in place of its values."""
    named = {column: found.names[column] for column in found.values if column in found.names}
    if 2 * len(named) < len(found.figure_columns):
        return False
    names = [name for name in named.values() if not is_placeholder(name)]
    if 2 * len(names) <= len(named):
        return _is_mostly_usual_names(current, found) and "#" in named.values()
    if all(map(is_value, names)):
        is_like_the_first = all(is_period(current.names.get(column, "")) for column in named)
        is_headed = found.first_column not in found.names or _usual_names(current, found) > 0
        return are_successive_years(names) or not any(map(is_year, names)) or (is_like_the_first and is_headed)
    is_much_narrower = len(found.used_columns) <= len(current.names) - 2
    has_other_values = bool(found.values.keys() - current.values.keys())
    if _usual_names(current, found) or len(set(names)) > 1 or has_other_values or is_much_narrower:
        return True
    return len(names) == 1 and not _is_styled_like_a_row(current, found)


def _judge_text(current: Head, found: Head, gap: int) -> Verdict:
    """Judge a header that stands over text alone."""
    if len(found.names) < 2:
        return Verdict.DATA
    if _has_other_columns(current, found) or _is_mostly_usual_names(current, found):
        return Verdict.HEADER
    if _is_styled_like_a_row(current, found):
        return Verdict.DATA
    is_set_apart = gap >= WIDE_GAP or (gap and found.titles and not current.has_sections)
    if is_set_apart and _usual_names(current, found):
        return Verdict.HEADER
    has_a_usual_header = all(map(is_column_word, current.names.values()))
    if gap >= WIDE_GAP and not found.titles and not has_a_usual_header and not current.figure_columns:
        return Verdict.LIKELY_HEADER
    return Verdict.DATA


def _has_the_same_columns(current: Head, found: Head) -> bool:
    return found.names.keys() <= current.used_columns


def _has_other_columns(current: Head, found: Head) -> bool:
    """Tell whether the rows found have columns that the table lacks, or text where it has figures."""
    for column in found.names:
        texts = [cell for cell in found.cells_in(column) if not is_placeholder(cell)]
        if 2 * len(texts) <= len(found.body):
            continue
        if column not in current.used_columns:
            return True
        if column in current.values and not any(re.search(r"\d", text) for text in texts):
            return True
    return False


def _usual_names(current: Head, found: Head) -> int:
    """Count the names that are usual for columns, or that the table above has too."""
    above = {name.casefold() for name in current.names.values()}
    return sum(is_column_word(name) or name.casefold() in above for name in found.names.values())


def _is_mostly_usual_names(current: Head, found: Head) -> bool:
    return 2 * _usual_names(current, found) > len(found.names)


def _is_styled_like_a_row(current: Head, found: Head) -> bool:
    """Tell whether a supposed name is written as its column's values are, and as the first header's is not."""
    if not _has_the_same_columns(current, found):
        return False
    for column, name in found.names.items():
        styles = Counter(map(_style, current.cells_in(column)))
        is_like_the_values = styles[_style(name)] >= LEAST_SHARE_OF_A_STYLE * styles.total() > 0
        if is_like_the_values and _style(name) != _style(current.names.get(column, "")):
            return True
    return False


def _style(cell: str) -> tuple[bool, ...]:
    return bool(re.search(r"[\d@]", cell)), " " in cell, cell[:1].isupper(), cell.isupper()
