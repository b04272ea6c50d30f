"""How a column's cells are turned into values."""

import datetime
import string
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel

from sourcewise.sources.tables.columns.quantities import Quantity, read_quantity, scaled
from sourcewise.sources.tables.dates import (
    FIRST_TWO_DIGIT_YEAR,
    MIDNIGHT,
    SPREADSHEET_EPOCH,
    UNIX_EPOCH,
    Moment,
    in_utc,
    read_date,
    read_moment,
)
from sourcewise.sources.tables.grid import Stored
from sourcewise.sources.tables.numbers import read_number

CELLS_REMEMBERED = 20_000
SECONDS_IN_A_DAY = 86_400
SMALLEST_TIME_IN_MILLISECONDS = 10**11
_BLANK_SIGNS = ["-", "--", "–", "—", "?", ".", "..", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "\\n"]
_OTHER_SIGNS = [
    *(sign * count for sign in "*.-_?#" for count in range(1, 9)),
    *(form.format(letter) for form in ("[{}]", "({})", ": {}") for letter in string.ascii_lowercase),
    *["…", "−", ":", "/", "†", "x", "xx", "xxx", "(na)", "<na>", "nat", "n.a", "n.d.", "nd", "n/d", "n.m.", "nm", "np"],
    *["n.p.", "k.a.", "s/o", "tbd", "tba", "tbc", "nil", "missing", "unknown", "no data", "not available"],
    *["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"],
]


def _in_any_case(signs: list[str]) -> frozenset[str]:
    return frozenset(form for sign in signs for form in (sign, sign.upper(), sign.title(), sign.capitalize()))


# These mean "no value" among numbers and dates. In a column of text they stay: NA is also Namibia.
BLANK_MARKERS = _in_any_case(_BLANK_SIGNS) | {"NaN"}
MARKERS = BLANK_MARKERS | _in_any_case(_OTHER_SIGNS) | {"NaT", "k.A."}


class CellFormat(BaseModel, frozen=True):
    """It is plain data, so that a stored table can be read again with one field changed."""

    written_as: Literal["text", "number", "date", "serial", "epoch"] = "text"
    unit: str = ""
    is_plain: bool = False
    """Whether the cells are already as SQLite reads them."""
    is_verbatim: bool = False
    """Whether units, footnote marks and rarer markers are text, as a benchmark's gold answers have them."""
    missing: tuple[str, ...] = ()
    """The cells that mean "no value"."""
    has_words: bool = False
    """Whether some cells are not of the column's type. They are kept, and a query does not calculate with them."""
    sorts_by_parts: bool = False
    """Whether it is text that is made of numbers, so that 1.10 follows 1.9."""

    decimal: str = "."
    is_grouped: bool = False
    """Whether every number is bare digits, or has one mark and three digits after it, as 1.200 has."""
    has_fractions: bool = False
    factors: dict[str, float] = {"": 1}
    has_letter_marks: bool = False

    date_order: str = "dmy"
    first_year: int = FIRST_TWO_DIGIT_YEAR
    has_times: bool = False
    converts_to_utc: bool = False

    @property
    def type(self) -> str:
        if self.written_as == "number":
            return "real" if self.has_fractions else "integer"
        return "text" if self.written_as == "text" else "date"

    def converter(self) -> Callable[[str], Any]:
        """Return a function from a cell to its value. A cell that does not fit the format is kept as it is."""
        if self.written_as == "text":
            return _as_text
        missing = {"", *self.missing}
        if self.is_plain:
            return lambda cell: None if cell in missing else str(cell)
        if self.is_grouped and self.written_as == "number":
            return _reader_of_grouped_numbers(self.decimal, missing)
        read = {"number": self._number, "date": self._date}.get(self.written_as, self._counted_time)

        @lru_cache(maxsize=CELLS_REMEMBERED, typed=True)
        def convert(cell: str) -> Any:
            if cell in missing:
                return None
            value = read(cell)
            return str(cell) if value is None else value

        return convert

    def _number(self, cell: str) -> int | float | None:
        quantity = quantity_in(cell, is_verbatim=self.is_verbatim)
        if not quantity or quantity.unit not in self.factors:
            return None
        if quantity.has_letter_mark and not self.has_letter_marks:
            return None
        mark = "." if isinstance(cell, Stored) else self.decimal
        if self.is_verbatim and mark not in quantity.values:
            return None
        value = _meaning(quantity.values, mark)
        factor = self.factors[quantity.unit]
        return value if factor == 1 else scaled(value, factor)

    def _date(self, cell: str) -> str | None:
        moment = moment_in(cell, self.first_year, is_verbatim=self.is_verbatim)
        if not moment:
            return None
        date: str = _meaning(moment.dates, self.date_order)
        if self.converts_to_utc and moment.offset_minutes:
            date = in_utc(date, moment.offset_minutes)
        # As text, midnight on the last day would fall outside a range of days.
        return date + moment.fraction if self.has_times else date.removesuffix(MIDNIGHT)

    def _counted_time(self, cell: str) -> str | None:
        """Return the time that a spreadsheet counts in days, or Unix in seconds or milliseconds."""
        if not cell[0].isdigit():
            return None
        count = float(cell.replace(",", "."))
        if self.written_as == "serial":
            moment = SPREADSHEET_EPOCH + datetime.timedelta(seconds=round(count * SECONDS_IN_A_DAY))
        elif count < SMALLEST_TIME_IN_MILLISECONDS:
            moment = UNIX_EPOCH + datetime.timedelta(seconds=count)
        else:
            moment = UNIX_EPOCH + datetime.timedelta(milliseconds=count)
        return str(moment) if self.has_times else str(moment.date())


def _reader_of_grouped_numbers(decimal: str, missing: set[str]) -> Callable[[str], Any]:
    """Return a quick converter for numbers with grouped digits.

    These need no parsing: SQLite reads them once their mark is a point, or gone.
    """
    thousands = "," if decimal == "." else "."

    def convert(cell: str) -> str | None:
        if cell in missing:
            return None
        return str(cell) if isinstance(cell, Stored) else cell.replace(thousands, "").replace(decimal, ".")

    return convert


def quantity_in(cell: str, *, is_verbatim: bool) -> Quantity | None:
    """Return the number in a cell, with what follows it; None if there is none."""
    if not is_verbatim:
        return read_quantity(cell)
    number = read_number(cell)
    return Quantity(number.values, number.unit) if number else None


def moment_in(cell: str, first_year: int = FIRST_TWO_DIGIT_YEAR, *, is_verbatim: bool) -> Moment | None:
    """Return the date or time in a cell; None if there is none."""
    if is_verbatim and not read_date(cell):
        return None
    return read_moment(cell, first_year)


def _meaning(meanings: dict[str, Any], convention: str) -> Any:
    """Choose a cell's value under one convention. A cell that only the other convention allows has that one meaning."""
    return meanings[convention] if convention in meanings else next(iter(meanings.values()))


def _as_text(cell: str) -> str | None:
    return str(cell) or None
