"""Telling the rows under a header that give its columns' units, numbers, codes or meanings."""

import re

from sourcewise.sources.tables.grid import Line
from sourcewise.sources.tables.layouts.cells import (
    is_figure,
    is_placeholder,
    is_scale,
    is_symbol_unit,
    is_unit,
    is_value,
    mentions_a_year,
)
from sourcewise.sources.tables.layouts.head import Head

TALLEST_DESCRIPTION = 2
FEWEST_NUMBERED_COLUMNS = 3
FEWEST_WORDS_OF_A_DESCRIPTION = 3

UNITS_LABEL = re.compile(r"\(?(pre)?units?( of measure\w*)?\)?:?|uom|einheit|unité|unidad", re.IGNORECASE)
_DASHES = re.compile(r"[(\[]?[-–—]+[)\]]?")
_DESCRIPTION_LABEL = re.compile(
    r"(cdid|codes?|descriptions?|definitions?|frequency|sources?|(important )?notes?|(data |series )?type|\w[\w ]* id"
    r"|(next )?release( date)?|dataset identifier code|series \w+|collection month|no\. obs):?",
    re.IGNORECASE,
)


def announces_a_description(label: str) -> bool:
    """Tell whether a row's label, such as Unit or Code, says that it describes the columns."""
    return bool(UNITS_LABEL.fullmatch(label) or _DESCRIPTION_LABEL.fullmatch(label))


def describes_columns(head: Head, line: Line) -> bool:
    """Tell whether a row under the header gives the columns' units, numbers, codes or meanings."""
    if _numbers_columns(head, line):
        return True
    if _has_only_dashes(head, line):
        return True
    if not head.figure_columns:
        return False
    labels = [line.cells[column] for column in line.filled if column in head.stub]
    labels = [label for label in labels if label not in head.names.values() and not is_placeholder(label)]
    is_announced = bool(labels) and announces_a_description(labels[0])
    if is_announced and head.descriptions and head.lists_periods:
        return True
    said = [line.cell(column) for column in head.figure_columns]
    if any(map(is_figure, said)):
        return False
    if line.is_lone and _is_a_caption(head, line.text):
        return True
    said = [cell for cell in said if cell and not is_placeholder(cell)]
    if not labels:
        return bool(said) and _are_units(head, line, said)
    if is_announced:
        has_no_units = not said and bool(UNITS_LABEL.fullmatch(labels[0])) and not line.is_lone
        return has_no_units or any(not is_value(cell) for cell in said)
    is_complete = len(said) == len(head.figure_columns) and all(column in head.names for column in head.figure_columns)
    return is_complete and _is_unlike_data(head, line, said)


def _has_only_dashes(head: Head, line: Line) -> bool:
    """Tell whether a row says that no column has a unit, or only draws a rule under the header."""
    may_be_a_missing_value = line.is_lone and line.filled[0] == head.first_column
    return not may_be_a_missing_value and all(_DASHES.fullmatch(cell) for cell in line.texts)


def _is_unlike_data(head: Head, line: Line, said: list[str]) -> bool:
    """Judge a labelled row that has a text in place of each figure."""
    if len(said) < 2:
        return False
    if all(map(is_unit, said)):
        return True
    if len(set(said)) == 1 or any(is_value(cell) or re.search(r"^\d|\d\d", cell) for cell in said):
        return False
    # A logger's or a survey's export says something of every column, even of the one that keys the rows.
    has_no_key = head.first_column in head.values and not re.search(r"\d", line.cell(head.first_column))
    is_wordy = all(len(cell.split()) >= FEWEST_WORDS_OF_A_DESCRIPTION for cell in said)
    is_near_the_data = head.body[0].number - line.number <= TALLEST_DESCRIPTION and not head.body[0].gap
    return is_near_the_data and (has_no_key or is_wordy or 2 * sum(map(is_unit, said)) >= len(said))


def _is_a_caption(head: Head, text: str) -> bool:
    """Tell whether a lone cell under the header speaks of all the figures: `(in thousands)`, `(unaudited)`."""
    is_bracketed = text.startswith("(") and text.endswith(")")
    return is_scale(text) or (is_bracketed and is_a_series(head))


def _are_units(head: Head, line: Line, said: list[str]) -> bool:
    """Tell units from a lower level of the header, in a row that has no label."""
    names = [head.names.get(column, "") for column in head.figure_columns]
    if not all(names) or all(map(is_symbol_unit, said)):
        return False  # a short symbol reads well as part of the name
    if all(map(is_unit, said)):
        return len(set(names)) == len(names) or len(set(said)) == 1
    return line.is_lone and line.filled[0] == head.figure_columns[0] and is_a_series(head) and not head.has_sections


def is_a_series(head: Head) -> bool:
    """Tell whether the columns of figures are named after periods, and so all measure the same thing."""
    names = [head.names.get(column, "") for column in head.figure_columns]
    return len(names) > 1 and all(map(mentions_a_year, names))


def _numbers_columns(head: Head, line: Line) -> bool:
    """Tell whether a row only numbers the columns: (1), (2), (3)."""
    numbers = [cell.strip("()[]-") for cell in line.texts if not cell.strip("()[]").isalpha()]
    if not count_from_one(numbers):
        return False
    is_bracketed = all(cell[0] in "([" for cell in line.texts)
    numbers_a_text_column = any(column not in head.values and is_value(line.cells[column]) for column in line.filled)
    return is_bracketed or (numbers_a_text_column and len(numbers) == len(line.texts) and bool(head.values))


def count_from_one(cells: list[str]) -> bool:
    """Tell whether the cells are 1, 2, 3 and so on."""
    return len(cells) >= FEWEST_NUMBERED_COLUMNS and cells == [str(number) for number in range(1, len(cells) + 1)]
