"""Whether a result gives the gold answer as a person would judge it, whatever its columns."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sourcewise.scoring.denotation import meaning, same_values
from sourcewise.scoring.examples import as_texts, gold_values, predicted_by
from sourcewise.sources.tables.dates import read_date
from sourcewise.sources.tables.numbers import read_number

MOST_CELLS_JOINED = 3
MOST_LOST_BY_ROUNDING = 0.05
MOST_LOST_BY_A_WHOLE_NUMBER = 0.01
_DECIMALS = re.compile(r"[.,](\d+)\D*$")


def answer_match(example: Any, prediction: Any, trace: Any = None) -> float:
    """`accuracy`; or else each row holds a gold value, the rows hold them all, and no other cell could be an answer.

    A value may be split over neighbouring cells, and a number may have more decimals than the gold one.
    """
    gold, given = gold_values(example), predicted_by(prediction)
    if (is_same := same_values(gold, given)) or not (gold and given):
        return float(is_same)
    rows, listed = (
        _rows(prediction),
        re.split(r"[,;]", gold[0]) if len(gold) == 1 and _kind(gold[0]) == "text" else gold,
    )
    return float(any(_Gold(values).is_given_by(rows) for values in (gold, listed)))


class _Gold:
    def __init__(self, values: Sequence[str]) -> None:
        self._meanings = set(map(meaning, values))
        self._kinds = set(map(_kind, values))
        self._figures: dict[tuple[int, bool], set[str | float]] = defaultdict(set)
        for value in values:
            if precision := _precision(value):
                self._figures[precision].add(meaning(value))

    def is_given_by(self, rows: list[list[str]]) -> bool:
        held = list(map(self._held_by, rows))
        return all(held) and set().union(*held) == self._meanings

    def _held_by(self, row: list[str]) -> set[str | float]:
        """The gold values in a row; none if another cell is of their kind, and so offers a second answer."""
        held, at = set(), 0
        while at < len(row):
            for width in range(min(MOST_CELLS_JOINED, len(row) - at), 0, -1):
                if (found := self._match(row[at : at + width])) is not None:
                    held.add(found)
                    break
            else:
                if _kind(row[at]) in self._kinds:
                    return set()
            at += width
        return held

    def _match(self, cells: list[str]) -> str | float | None:
        if cells[1:] and any(_kind(cell) != "text" for cell in cells):
            return None
        if (value := meaning(" ".join(cells))) in self._meanings:
            return value
        if not isinstance(value, float):
            return None
        for (decimals, is_percentage), figures in self._figures.items():
            # A small whole number is more likely a count than a rounded figure.
            tolerance = MOST_LOST_BY_ROUNDING if decimals or is_percentage else MOST_LOST_BY_A_WHOLE_NUMBER
            for scaled in (value, 100 * value) if is_percentage and "%" not in cells[0] else (value,):
                rounded = round(scaled + math.copysign(1e-9, value), decimals)
                if rounded in figures and math.isclose(rounded, scaled, rel_tol=tolerance):
                    return rounded
        return None


def _rows(prediction: Any) -> list[list[str]]:
    """Another system's lone line of text is taken as one row, with commas between its cells."""
    values = prediction.get("values", prediction.get("answer"))
    rows = [values.split(", ")] if isinstance(values, str) else values if isinstance(values, list | tuple) else [values]
    return [cells for row in rows if (cells := [cell for cell in as_texts(row) if cell.strip()])]


def _kind(text: str) -> str:
    return "number" if read_number(text.strip()) else "date" if read_date(text.strip()) else "text"


def _precision(gold: str) -> tuple[int, bool] | None:
    """How many decimals a gold figure has, and whether it is a percentage."""
    if not (number := read_number(gold.strip())):
        return None
    written = _DECIMALS.search(gold) if isinstance(meaning(gold), float) else None
    return len(written[1]) if written else 0, number.unit == "%"
