"""The guard through which every query runs. The database enforces it; the checks here only give clearer messages."""

import decimal
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sourcewise.core.errors import InputError
from sourcewise.sources.sql.schema import Table

DEFAULT_SECONDS = 10.0
# A server's averages have more digits than a double, and are still numbers to the user.
LARGEST_QUOTIENT = 10**11
DIGITS_OF_A_QUOTIENT = 20
QUOTIENT_DECIMALS = 16  # PostgreSQL's
LONG_QUOTIENT_DECIMALS = 30  # what MySQL is asked for
MOST_ROWS = 100_000
MOST_RESULT_BYTES = 64 << 20
MOST_MEMORY_BYTES = 1 << 30


class QueryError(InputError):
    """A query was refused, or did not run."""


class LimitError(QueryError):
    """A query ran past the limit on time, rows or memory."""


@dataclass(frozen=True)
class Result:
    """The columns and rows that a query gave."""

    columns: list[str]
    rows: list[tuple[Any, ...]]

    @property
    def is_empty(self) -> bool:
        """Whether there are no rows, or only the lone NULL that an aggregate makes of none."""
        return all(value is None for row in self.rows for value in row)


class Guard(ABC):
    """Runs queries on one database: read-only, and within limits on time, rows and memory."""

    dialect: str

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds or DEFAULT_SECONDS

    @abstractmethod
    def run(self, sql: str) -> Result:
        """Run one reading statement from anyone: a user, a model or a benchmark."""

    @abstractmethod
    def fetch(self, sql: str) -> Result:
        """Run a query that our own code built: under the same limits, but with no need to inspect its text."""

    @abstractmethod
    def read_schema(self) -> tuple[list[Table], list[str]]:
        """Return the tables and views, and warnings about any that cannot be read."""

    @abstractmethod
    def revision(self) -> str | None:
        """Return a cheap mark that is the same only while no row has changed; None where that cannot be told."""

    @abstractmethod
    def scan(self, tables: Sequence[Table]) -> Generator[Sequence[Any], None, None]:
        """Yield every stored row as it is, after its table's position, from one snapshot and within the time limit."""

    def too_slow(self) -> LimitError:
        """Return the error for a query that ran past the time limit."""
        return LimitError(f"The query timed out at the limit of {self.seconds:g} seconds; --sql-timeout raises it.")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def refusal(reason: str) -> QueryError:
    """Return the error for a query that may not run."""
    return QueryError(f"The query was refused: {reason}. Only a single read-only SELECT may run.")


def too_large() -> LimitError:
    """Return the error for a query that ran past the limit on memory."""
    return LimitError(
        f"The query is past the limit on memory: {MOST_MEMORY_BYTES >> 30} GB in all, "
        f"and {MOST_RESULT_BYTES >> 20} MB for one value."
    )


def left_out(name: str, reason: object) -> str:
    """Return the warning for a table or view that cannot be read."""
    return f"{name} cannot be read, and was left out: {reason}."


def collect(columns: Iterable[str], rows: Iterable[Sequence[Any]]) -> Result:
    """Gather a result within the limits, as plain JSON values."""
    kept = []
    size = 0
    for row in rows:
        values = tuple(value if value is None or type(value) in (int, str) else _plain(value) for value in row)
        kept.append(values)
        size += sum(len(value) + 8 if isinstance(value, str) else 8 for value in values)
        if len(kept) > MOST_ROWS or size > MOST_RESULT_BYTES:
            raise LimitError(
                f"The result is past the limit of {MOST_ROWS:,} rows or {MOST_RESULT_BYTES >> 20} MB. "
                "Ask for fewer rows."
            )
    return Result(list(columns), kept)


def _plain(value: Any) -> Any:
    if isinstance(value, bool):
        return value
    if isinstance(value, float):
        # A double holds fifteen decimal digits; beyond them a sum shows only binary rounding.
        return float(f"{value:.15g}") if math.isfinite(value) else str(value)
    if isinstance(value, decimal.Decimal) and value.is_finite():
        return _plain_decimal(value)
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=_plain)
    if isinstance(value, bytes | memoryview):
        return f"<{len(value):,} bytes>"
    return str(value)


def _plain_decimal(value: decimal.Decimal) -> int | float | str:
    """Return a number, or text where a double would lose stored digits.

    A quotient's endless digits are not stored ones.
    """
    if value == value.to_integral_value():
        return int(value)
    rounded = f"{float(value):.15g}"
    _, digits, exponent = value.as_tuple()
    decimals = -int(exponent)
    is_short = len(digits) <= DIGITS_OF_A_QUOTIENT or decimals == QUOTIENT_DECIMALS
    is_quotient = decimals >= LONG_QUOTIENT_DECIMALS or (is_short and abs(value) < LARGEST_QUOTIENT)
    if is_quotient or decimal.Decimal(rounded) == value:
        return float(rounded)
    return f"{value:f}"
