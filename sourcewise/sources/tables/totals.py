"""Telling a row of totals from a row of data, by checking its arithmetic."""

import math
import re
from collections.abc import Callable
from typing import Any

_LABEL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?totals?(?:\b.{0,30})?|.{1,30} (?:sub)?totals?:?"
    r"|(?:sum|summe|gesamt\w*|ergebnis|zwischensumme|insgesamt|totale|totaal|suma|average|mean|итого|合計|合计|总计|小計):?",
    re.IGNORECASE,
)
_BARE_LABEL = re.compile(r"(?:grand |sub ?)?totals?:?|gesamt\w*|[^a-z]+", re.IGNORECASE)
LABEL_COLUMNS = 3


def total_label_at(cells: list[str]) -> int | None:
    """The column in which this row calls itself a total, if it does."""
    for column, cell in enumerate(cells[:LABEL_COLUMNS]):
        if cell:
            if _LABEL.fullmatch(cell):
                return column
            if column or len(cells) < LABEL_COLUMNS:
                break
    return None


def is_closing_total(cells: list[str]) -> bool:
    """Whether the row calls itself the total of everything, and not of a part."""
    return bool(re.fullmatch(r"(grand )?totals?:?", next(filter(None, cells), ""), re.IGNORECASE))


def may_be_unlabelled_total(cells: list[str]) -> bool:
    """For a table's last row: a total may have no label, or one like "All regions"."""
    return not cells[0] or bool(re.match(r"(all|overall)\b", cells[0], re.IGNORECASE))


class Totals:
    """Running sums of a table's number columns. `sums_since(row)` gives each one's sum and count after that row."""

    def __init__(self, columns: list[int], sums_since: Callable[[int], list[tuple[float, int]]]) -> None:
        self._columns = columns
        self._sums_since = sums_since
        self._summed_rows = 0
        self._overall = self._section = [(0.0, 0)] * len(columns)

    def adds_up(self, values: list[Any], label: str, rows_so_far: int) -> bool:
        """Whether most of the row's numbers are the sums, or means, of the rows above or of their last section."""
        fresh, self._summed_rows = self._sums_since(self._summed_rows), rows_so_far
        self._overall, self._section = _added(self._overall, fresh), _added(self._section, fresh)
        stated = {at: _number(values[column]) for at, column in enumerate(self._columns)}
        numbers = {at: number for at, number in stated.items() if number is not None}
        numbers = {at: number for at, number in numbers.items() if number} or numbers  # zeros match by chance
        is_bare = bool(_BARE_LABEL.fullmatch(label))
        if not numbers:  # formulas that were never calculated
            return is_bare and bool(self._columns) and sum(value is not None for value in values) == 1
        for sums in (self._section, self._overall):
            # One row above proves little: a firm called Total Energies may match its neighbour by chance.
            usable = {at: number for at, number in numbers.items() if sums[at][1] >= (1 if is_bare else 2)}
            matching = sum(_summarises(number, label, *sums[at]) for at, number in usable.items())
            if 2 * matching >= len(numbers):
                self._section = [(0.0, 0)] * len(self._columns)
                return True
        return False


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _added(left: list[tuple[float, int]], right: list[tuple[float, int]]) -> list[tuple[float, int]]:
    return [(a + b, m + n) for (a, m), (b, n) in zip(left, right, strict=True)]


def _summarises(number: float, label: str, total: float, count: int) -> bool:
    exact = total / count if label.lower().startswith(("average", "mean")) else total
    return math.isclose(number, exact, rel_tol=1e-4, abs_tol=0.011)
