"""Comparing a row's numbers with the sums of other rows.

Evidence is counted in digits: a sum that matches 582 exactly has about 2.8, and one that matches 5 has 0.7.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sourcewise.sources.tables.totals.labels import Label

LARGEST_ROUNDING_SHARE = 0.05
SHARE_A_LABELLED_TOTAL_MAY_BE_OFF = 0.01


class Span(NamedTuple):
    """The numbers that some rows have in one column."""

    sum: float
    size: int
    lowest: float
    highest: float
    addends: int
    """How many rounded numbers make up the sum, other than zeros. A total among the parts is one."""
    divisor: int = 0
    """The greatest that they have in common, in steps of the column."""

    def plus(self, other: "Span") -> "Span":
        return Span(
            self.sum + other.sum,
            self.size + other.size,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            self.addends + other.addends,
            math.gcd(self.divisor, other.divisor),
        )


NO_NUMBERS = Span(0, 0, math.inf, -math.inf, 0)


@dataclass
class Line:
    """A row, or in a large table a run of ordinary rows."""

    first: int
    last: int
    spans: list[Span]
    label: Label = Label.ORDINARY
    prior: float = 0.0
    """Evidence for or against a total, other than arithmetic."""
    has_own_details: bool = False
    """Whether its other cells describe it as they do an ordinary row."""
    is_a_top_line: bool = False
    """Whether it is a row such as Revenue, which equals its costs and its profit together, yet is no total."""
    is_total: bool = False

    @property
    def has_numbers(self) -> bool:
        return any(span.size for span in self.spans)


class Agreement(NamedTuple):
    """How well a line's numbers match the sums of other rows."""

    evidence: float
    addends: int
    columns: int
    """How many different numbers agree. One if they are all multiples of one column, and so prove no more."""
    is_exact: bool


class _Column(NamedTuple):
    """A number of a line, and those of the rows that it may sum up."""

    number: float
    parts: Span
    step: float

    def is_a_multiple_of(self, other: "_Column") -> bool:
        """Tell whether it follows from the other, as a tax does from a price. If one adds up, so must the other."""
        factor = self.number / other.number
        rounding = self.step + abs(factor) * other.step
        lowest, highest = sorted([factor * other.parts.lowest, factor * other.parts.highest])
        return abs(self.parts.lowest - lowest) <= rounding and abs(self.parts.highest - highest) <= rounding


def added(spans: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    """Add two rows' spans, column by column."""
    return [span.plus(other) for span, other in zip(spans, others, strict=True)]


def subtracted(spans: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    """Take the sums of `others` from `spans`, column by column."""
    return added(spans, [other._replace(sum=-other.sum) for other in others])


def compare(line: Line, spans: Sequence[Span], steps: Sequence[float]) -> Agreement | None:
    """Return how well a line sums these numbers up; None if it does not.

    `steps` holds each column's last decimal place. A number between its parts may be their mean or a rate, and counts
    neither way.
    """
    evidence: dict[float, float] = {}  # by number, since a repeated one proves nothing more
    addends = matching = against = compared = 0
    independent: list[_Column] = []
    is_exact = True
    for own, parts, step in zip(line.spans, spans, steps, strict=True):
        if not (own.sum and parts.size):
            continue
        compared += 1
        error = _error(line.label, own.sum, parts, step)
        if error is None:
            against += not parts.lowest <= own.sum <= parts.highest
            continue
        matching += 1
        addends = max(addends, parts.size if line.label is Label.MEAN else parts.addends)
        is_exact &= error < step / 2
        column = _Column(own.sum, parts, step)
        if own.sum not in evidence and not any(column.is_a_multiple_of(other) for other in independent):
            independent.append(column)
        evidence[own.sum] = _evidence(line, own, parts, step, error)
    if matching < max(against, 1) or (line.label is Label.ORDINARY and (against or 3 * matching < compared)):
        return None
    columns = len(evidence) if len(independent) > 1 else 1
    return Agreement(sum(evidence.values()), addends, columns, is_exact)


def _error(label: Label, number: float, parts: Span, step: float) -> float | None:
    """Return how far a number is from the sum or mean of its parts. None if rounding does not explain it."""
    if label is Label.MEAN:
        error = abs(number - parts.sum / parts.size)
        allowed = max(step / 2, abs(number) * SHARE_A_LABELLED_TOTAL_MAY_BE_OFF)
        return error if parts.size > 1 and error <= allowed else None
    error = abs(number - parts.sum)
    allowed = min(step * (parts.addends + 1) / 2, abs(number) * LARGEST_ROUNDING_SHARE) if parts.addends > 1 else 0
    if label in (Label.UNMISTAKABLE, Label.BARE, Label.NAMED) and parts.addends > 1:
        allowed = max(allowed, abs(number) * SHARE_A_LABELLED_TOTAL_MAY_BE_OFF)
    return error if error <= allowed + abs(number) * 1e-9 else None


def _evidence(line: Line, own: Span, parts: Span, step: float, error: float) -> float:
    """Return how many digits of a number its parts account for. A row that looks ordinary gets none for being round."""
    grain = step + 2 * error
    looks_ordinary = line.label is Label.ORDINARY or line.has_own_details
    if parts.addends < 2 and (looks_ordinary or line.label is Label.BLANK):
        return 0
    size = abs(own.sum)
    if looks_ordinary:
        size = min(size, 10 * max(abs(own.sum - parts.highest), step))  # it may only be close to its largest part
        grain += max(step * parts.divisor, int(float(own.sum).is_integer()), step) - step
        if error > step / 2:
            grain += step * parts.addends  # any near miss would have passed for rounding
    return max(math.log10(size / grain), 0)
