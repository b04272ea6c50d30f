"""Deciding what a column holds, from all of its cells, and converting them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from sourcewise.core.text import name_words
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.dates import (
    FIRST_TWO_DIGIT_YEAR,
    MIDNIGHT,
    SERIALS,
    date_of_serial,
    has_short_year,
    read_date,
)
from sourcewise.sources.tables.grid import Stored
from sourcewise.sources.tables.numbers import read_number

LEAST_SHARE_FOR_A_TYPE = 0.6
# These mean "no value" among numbers and dates. In a column of text they stay: NA is also Namibia.
MISSING = frozenset({"-", "--", "–", "—", "?", ".", "..", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "\\n"})
_PLAIN_INTEGERS = re.compile(r"(?:(?:0|-?[1-9][0-9]{0,17})\n)*+")
_PLAIN_DECIMALS = re.compile(r"(?:-?(?:0|[1-9][0-9]{0,14})(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?\n)*+")
_SERIAL = re.compile(r"[0-9]{5}(?:[.,][0-9]+)?")
_EVENTS = "born|closed|created|delivered|due|end|expire|hired|joined|opened|ordered|shipped|signed|start|updated"
_A_DATE = re.compile(
    rf"(?!.* (to|at|on|by) )(.+ )?(birth)?date|date (of .+|{_EVENTS})|({_EVENTS}) (at|on)"
    r"|.*datum|fecha( .+)?|dob|birthday|timestamp|datetime"
)
_MAYBE_A_DATE = re.compile(rf"{_EVENTS}|when|day")
_CODE = re.compile(r"0[0-9]+|[0-9]{19,}|\+[0-9 ]{8,}")


@dataclass
class Readings:
    """The cells of one type, and which conventions (decimal marks, or orders of day and month) they all allow."""

    allowed: set[str]
    count: int = 0
    telling: str = ""
    """A cell that means different things, or nothing, under different conventions."""
    against: dict[str, str] = field(default_factory=dict)
    """The first cell that rules each convention out."""

    def add(self, text: str, meanings: dict[str, Any]) -> None:
        self.count += 1
        if not self.allowed <= meanings.keys():
            self.against |= dict.fromkeys(self.allowed - meanings.keys(), text)
            self.allowed &= meanings.keys()
        if not self.telling and (len(meanings) == 1 or len(set(meanings.values())) > 1):
            self.telling = text

    @property
    def proven(self) -> str | None:
        return next(iter(self.allowed)) if len(self.allowed) == 1 else None

    def convention(self, stated: str | None, elsewhere: str | None) -> str | None:
        """The one to read the column by; None if that cannot be told."""
        if stated or self.proven or not self.allowed:
            return stated or self.proven
        return elsewhere if self.telling else max(self.allowed)  # either will do


@dataclass
class Profile:
    """What one column's cells look like. It takes them a chunk at a time, so a file of any size can be profiled."""

    numbers: Readings = field(default_factory=lambda: Readings({".", ","}))
    dates: Readings = field(default_factory=lambda: Readings({"dmy", "mdy"}))
    units: set[str] = field(default_factory=set)
    texts: int = 0
    first_text: str = ""
    has_codes: bool = False
    has_fractions: bool = False
    has_short_years: bool = False
    has_times: bool = False
    """Other than midnight."""
    are_serials: bool = True
    """Whether every cell could be a spreadsheet's number for a day."""
    is_plain: bool = True
    is_empty: bool = True

    def add(self, cells: Sequence[str]) -> None:
        distinct = [cell for cell in dict.fromkeys(cells) if cell]
        self.is_empty &= not distinct
        self.are_serials = self.are_serials and all(map(_serial, distinct))
        if self.has_codes or (self.texts > 1000 and self.texts > 10 * (self.numbers.count + self.dates.count)):
            self.texts += len(distinct)
        elif not self._add_plain_numbers(distinct):
            self.is_plain = False
            for cell in distinct:
                self._add_cell(cell)

    def _add_plain_numbers(self, cells: list[str]) -> bool:
        """The usual case, checked with one pattern for a whole chunk."""
        joined = "\n".join([*cells, ""])
        if joined.count("\n") != len(cells):
            return False
        if not _PLAIN_INTEGERS.fullmatch(joined):
            if not _PLAIN_DECIMALS.fullmatch(joined):
                return False
            self._add_cell(next((cell for cell in cells if "." in cell and type(cell) is str), "0"))
            self.has_fractions = True
        self.numbers.count += len(cells)
        self.units.update([""] if cells else [])
        return True

    def _add_cell(self, cell: str) -> None:
        if isinstance(cell, Stored) and not _CODE.fullmatch(cell):
            self.numbers.count += 1
            self.units.add("")
            self.has_fractions |= not cell.lstrip("-").isdigit()
        elif number := read_number(cell):
            self.numbers.add(cell, number.values)
            self.units.add(number.unit)
            self.has_fractions |= all(isinstance(value, float) for value in number.values.values())
        elif date := read_date(cell):
            self.dates.add(cell, date)
            self.has_short_years |= has_short_year(cell)
            self.has_times |= any(" " in each.removesuffix(MIDNIGHT) for each in date.values())
        elif cell.lower() not in MISSING:
            self.texts += 1
            self.first_text = self.first_text or cell
            self.has_codes |= bool(_CODE.fullmatch(cell))


@dataclass
class Typed:
    type: str
    convert: Callable[[str], Any]
    unit: str = ""
    warning: str = ""
    guesses: dict[str, str] = field(default_factory=dict)


def choose_types(profiles: list[Profile], options: ReadOptions, separator: str | None) -> list[Typed]:
    """A column that could be read two ways follows the others in its table, if they agree."""
    marks = {profile.numbers.proven for profile in profiles if _is_mostly(profile, profile.numbers)} - {None}
    orders = {profile.dates.proven for profile in profiles if _is_mostly(profile, profile.dates)} - {None}
    mark, order = (found.pop() if len(found) == 1 else None for found in (marks, orders))
    return [
        _number_column(profile, options.decimal, mark, separator)
        if _is_mostly(profile, profile.numbers)
        else _date_column(profile, options.date_order, order)
        if _is_mostly(profile, profile.dates)
        else _text_column()
        for profile in profiles
    ]


def with_serials_read(name: str, profile: Profile, typed: Typed) -> Typed:
    """Only its name tells a column of date serials from one of amounts."""
    if profile.is_empty or not profile.are_serials:
        return typed
    if _A_DATE.fullmatch(said := " ".join(name_words(name))):
        warning = "seems to hold a spreadsheet's numbers for days, and was read as dates. If not, rename it."
        return Typed("date", lambda cell: date_of_serial(_serial(cell)) if cell else None, warning=warning)
    if _MAYBE_A_DATE.fullmatch(said):
        return replace(
            typed, warning="may hold a spreadsheet's numbers for days. To read them so, end its name in `date`."
        )
    return typed


def _serial(cell: str) -> float:
    """The number, if it could be a day's; else 0."""
    return float(cell.replace(",", ".")) if _SERIAL.fullmatch(cell) and int(cell[:5]) in SERIALS else 0


def _is_mostly(profile: Profile, readings: Readings) -> bool:
    everything = profile.numbers.count + profile.dates.count + profile.texts
    return not profile.has_codes and readings.count > LEAST_SHARE_FOR_A_TYPE * everything


def _as_text(cell: str) -> str | None:
    return str(cell) or None


def _text_column(warning: str = "") -> Typed:
    return Typed("text", _as_text, warning=warning)


def _number_column(profile: Profile, stated: str | None, elsewhere: str | None, separator: str | None) -> Typed:
    numbers, units = profile.numbers, profile.units - {""}
    if len(units) > 1 or ("%" in units and "" in profile.units):
        return _text_column(
            f"mixes the units {' and '.join(sorted(unit or 'none' for unit in profile.units))}, so it is text."
        )
    # Nobody who writes decimal commas separates fields with commas, or prices things in dollars or pounds.
    customary = "." if (separator == "," and "€" not in units) or units & {"$", "£"} else None
    mark, warning = numbers.convention(stated, elsewhere or customary), ""
    if mark is None and numbers.allowed and separator != ";" and not units and "," not in numbers.telling:
        mark, warning = ".", f"has {numbers.telling!r}, read with a decimal point; if not, pass --decimal comma."
    if mark is None:
        doubt = f"has {numbers.telling!r}, which is ambiguous" if numbers.allowed else "mixes decimal points and commas"
        return _text_column(f"{doubt}, so it was kept as typed. Settle it with --decimal point or --decimal comma.")
    if profile.texts or profile.dates.count:
        stray = repr(profile.first_text) if profile.first_text else "dates"
        warning = f"holds numbers and also text, such as {stray}, which was kept. Sums, means and maxima may be off."
    elif mark not in numbers.allowed:
        misfit = numbers.against[mark]
        warning = f"has numbers such as {misfit!r} that do not fit --decimal {mark!r}; they were kept as typed."
    telling = read_number(numbers.telling)
    is_real = profile.has_fractions or bool(telling and isinstance(telling.values.get(mark), float))
    convert = (
        _as_text if profile.is_plain and mark in numbers.allowed else _number_reader(mark)
    )  # SQLite reads plain ones
    guesses = {"decimal": mark} if numbers.telling else {}
    return Typed("real" if is_real else "integer", convert, "".join(units), warning, guesses)


def _number_reader(mark: str) -> Callable[[str], Any]:
    def convert(cell: str) -> Any:
        if not cell or cell.lower() in MISSING:
            return None
        number = read_number(cell)
        return number.values.get("." if isinstance(cell, Stored) else mark, str(cell)) if number else str(cell)

    return convert


def _date_column(profile: Profile, stated: str | None, elsewhere: str | None) -> Typed:
    dates = profile.dates
    customary = "dmy" if "." in dates.telling else None  # nobody writes the month first with dots
    order = dates.convention(stated, elsewhere or customary)
    if order is None:
        doubt = f"has dates such as {dates.telling!r} that are ambiguous" if dates.allowed else "mixes orders of dates"
        return _text_column(
            f"{doubt} (day first or month first), so they were kept as typed. "
            "Settle it with --date-order dmy or --date-order mdy."
        )
    warning = ""
    if profile.texts or profile.numbers.count or order not in dates.allowed:
        warning = f"holds dates and also other values, such as {profile.first_text or dates.telling!r}, kept as typed."
    elif profile.has_short_years:
        warning = f"has two-digit years, which were read as {FIRST_TWO_DIGIT_YEAR} to {FIRST_TWO_DIGIT_YEAR + 99}."

    def convert(cell: str) -> str | None:
        if not cell or cell.lower() in MISSING:
            return None
        # As text, midnight on the last day would fall outside a range of days.
        return read_date(cell).get(order, str(cell)).removesuffix("" if profile.has_times else MIDNIGHT)

    return Typed(
        "date", lru_cache(maxsize=20_000)(convert), "", warning, {"date-order": order} if dates.telling else {}
    )
