"""What code does with a table's rows and cells between the model's steps."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.module import token_budget
from sourcewise.programs.paging import Rows
from sourcewise.sources.sql.linearise import cell_text
from sourcewise.sources.tables.doubts import Total

MOST_CELLS_OFFERED = 500

Reply = TypeVar("Reply")


def once_for_equal_rows(ask: Callable[[Rows], Reply]) -> Callable[[Rows], Reply]:
    """Remember the replies of `ask`, so that the model is not asked again about rows that two readings share."""
    replies: dict[tuple[Any, ...], Reply] = {}

    def ask_once(rows: Rows) -> Reply:
        key = tuple(rows.items())
        if key not in replies:
            replies[key] = ask(rows)
        return replies[key]

    return ask_once


def without_redundant_totals(selected: Rows, every_row: Rows, totals: Sequence[Total]) -> Rows:
    """Drop each total that is selected with all of its parts, since it would be counted or ranked among them."""
    total_ids = {total.row for total in totals}
    unselected = [row_id for row_id in every_row if row_id not in selected and row_id not in total_ids]
    if len(unselected) + len(total_ids) >= len(every_row):  # only totals are selected
        return selected
    redundant = set()
    for total in totals:
        if not any(total.first <= row_id <= total.last for row_id in unselected):
            redundant.add(total.row)
    return {row_id: row for row_id, row in selected.items() if row_id not in redundant}


def cell_texts(rows: Rows) -> list[str]:
    """Return the text of each filled cell, row by row."""
    texts = [cell_text(cell) for row in rows.values() for cell in row]
    return [text for text in texts if text]


def fits_window(stage: dspy.Module, table: SourceText, question: str, rows: Rows) -> bool:
    """Return whether a stage can be shown these rows, and be offered each of their cells as an answer."""
    cells = cell_texts(rows)
    return len(cells) <= MOST_CELLS_OFFERED and token_budget(stage, table=table, question=question, cells=cells) >= 0


def grouped_as_rows(values: list[Any], rows: list[tuple[Any, ...]]) -> list[Any]:
    """Group values into rows, if they are of several columns and were given row by row or column by column."""
    if not rows or any(set(values) <= set(column) for column in zip(*rows, strict=True)):
        return values
    for groups in _groupings(values, most_columns=len(rows[0])):
        if all(_is_in_one_row(group, rows) for group in groups):
            return groups
    return values


def _groupings(values: list[Any], most_columns: int) -> Iterator[list[list[Any]]]:
    """Yield each way to lay the values out in rows of equal width, the narrowest first."""
    for width in range(2, most_columns + 1):
        height, remainder = divmod(len(values), width)
        if height and not remainder:
            yield [values[row * width : (row + 1) * width] for row in range(height)]
            yield [values[row::height] for row in range(height)]


def _is_in_one_row(values: list[Any], rows: list[tuple[Any, ...]]) -> bool:
    return any(Counter(values) <= Counter(row) for row in rows)
