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
    if _NUMBER.fullmatch(label):
        return Decimal(label.replace(",", ""))
    return label if _DATE.fullmatch(label) else None


def holds(one: Measure, comparator: str, other: Measure) -> bool:
    """Dates compare as finely as the coarser is given, so that every day of 1967 equals 1967."""
    if isinstance(one, str) or isinstance(other, str):
        length = min(len(_as_date(one)), len(_as_date(other)))
        return COMPARATORS[comparator](_as_date(one)[:length], _as_date(other)[:length])
    return COMPARATORS[comparator](one, other)


def order_of(measures: list[Measure]) -> Callable[[Measure], Any]:
    """A key that sorts these. Among dates, a number is a year."""
    return _as_date if any(isinstance(each, str) for each in measures) else lambda each: each


def as_number(value: Decimal) -> int | float:
    return int(value) if value == value.to_integral_value() else float(value)


def _as_date(measure: Measure) -> str:
    return measure if isinstance(measure, str) else f"{int(measure):04d}"
