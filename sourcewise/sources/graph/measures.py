"""A node's label as a number or a date, so that code can compare it."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

Measure = Decimal | str
"""A number, or a date as ISO 8601 writes it."""
_NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?")
_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[T ].+)?)?")
COMPARATORS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def measure_of(label: str) -> Measure | None:
    """Return the label as a number or a date, or None if it is neither."""
    if _NUMBER.fullmatch(label):
        return Decimal(label.replace(",", ""))
    return label if _DATE.fullmatch(label) else None


def holds(one: Measure, comparator: str, other: Measure) -> bool:
    """Return whether a comparison is true.

    Dates compare as finely as the coarser is given, so that every day of 1967 equals 1967.
    """
    if isinstance(one, str) or isinstance(other, str):
        length = min(len(_as_date(one)), len(_as_date(other)))
        return COMPARATORS[comparator](_as_date(one)[:length], _as_date(other)[:length])
    return COMPARATORS[comparator](one, other)


def sort_key_for(measures: list[Measure]) -> Callable[[Measure], Any]:
    """Return a key that sorts these measures. Among dates, a number is a year."""
    if any(isinstance(measure, str) for measure in measures):
        return _as_date
    return lambda number: number


def as_number(value: Decimal) -> int | float:
    """Return a decimal as an `int` if it is whole, and else as a `float`."""
    return int(value) if value == value.to_integral_value() else float(value)


def _as_date(measure: Measure) -> str:
    return measure if isinstance(measure, str) else f"{int(measure):04d}"
