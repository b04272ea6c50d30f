"""Whether a result gives the gold answer as a person would judge it, whatever its columns."""

import math
import re
from collections.abc import Sequence
from typing import Any

from sourcewise.scoring.denotation import meaning, same_values
from sourcewise.scoring.examples import as_texts, gold_values, predicted_by
from sourcewise.sources.tables.dates import read_date
from sourcewise.sources.tables.numbers import read_number

MOST_CELLS_JOINED = 3
_DECIMALS = re.compile(r"[.,](\d+)\D*$")


def answer_match(example: Any, prediction: Any, trace: Any = None) -> float:
    """`accuracy`; or else each row holds a gold value, the rows hold them all, and no other cell could be an answer.

    A value may be split over neighbouring cells, and a number may have more decimals than the gold one.
    """
    gold, given = gold_values(example), predicted_by(prediction)
    if (is_same := same_values(gold, given)) or not (gold and given):
        return float(is_same)
    wanted, found = _Gold(gold), set[str]()
    for row in _rows(prediction):
        if not (held := wanted.held_by(row)):
            return 0.0
        found |= held
    return float(found == set(map(_key, gold)))


class _Gold:
    def __init__(self, values: Sequence[str]) -> None:
        self._keys = set(map(_key, values))
        self._kinds = set(map(_kind, values))
        self._roundings = {(rounding, _key(value)) for value in values if (rounding := _rounding(value))}
        self._precisions = sorted({rounding for rounding, _ in self._roundings})

    def held_by(self, row: list[str]) -> set[str]:
        """The gold values in a row; none if another cell is of their kind, and so offers a second answer."""
        held, at = set(), 0
        while at < len(row):
            for width in range(min(MOST_CELLS_JOINED, len(row) - at), 0, -1):
                if key := self._match(row[at : at + width]):
                    held.add(key)
                    break
            else:
                if _kind(row[at]) in self._kinds:
                    return set()
            at += width
        return held

    def _match(self, cells: list[str]) -> str | None:
        if cells[1:] and any(_kind(cell) != "text" for cell in cells):
            return None
        if (key := _key(" ".join(cells))) in self._keys:
            return key
        if cells[1:] or isinstance(value := meaning(cells[0]), str):
            return None
        for decimals, is_percentage in self._precisions:
            for scale in (1, 100) if is_percentage and "%" not in cells[0] else (1,):
                key = str(round(value * scale + math.copysign(1e-9, value), decimals))
                if ((decimals, is_percentage), key) in self._roundings:
                    return key
        return None


def _rows(prediction: Any) -> list[list[str]]:
    """Another system's lone line of text is taken as one row, with commas between its cells."""
    values = prediction.get("values", prediction.get("answer"))
    rows = [values.split(", ")] if isinstance(values, str) else values if isinstance(values, list | tuple) else [values]
    return [cells for row in rows if (cells := [cell for cell in as_texts(row) if cell.strip()])]


def _key(text: str) -> str:
    value = meaning(text)
    return value if isinstance(value, str) else str(float(value))


def _kind(text: str) -> str:
    return "number" if read_number(text.strip()) else "date" if read_date(text.strip()) else "text"


def _rounding(gold: str) -> tuple[int, bool] | None:
    """How many decimals a gold figure was rounded to, and whether it is a percentage. A whole number is exact."""
    if not (number := read_number(gold.strip())):
        return None
    written = _DECIMALS.search(gold) if isinstance(next(iter(number.values.values())), float) else None
    return (len(written[1]) if written else 0, number.unit == "%") if written or number.unit == "%" else None
