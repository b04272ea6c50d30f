"""The numbers and dates in a text, and the typed value that a reply stands for."""

import datetime
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache

from sourcewise.core.text import NUMBER_WORDS, one_line, words
from sourcewise.programs.extract.fields import Field
from sourcewise.programs.extract.table import Value
from sourcewise.scoring.figures import FIGURE, figure_at
from sourcewise.sources.documents.numerals import ORDINALS, spelled_numbers
from sourcewise.sources.tables.dates import read_date
from sourcewise.sources.tables.numbers import read_number

TEXTS_REMEMBERED = 4096
MOST_DAYS_APART = 92
A_LEAP_YEAR = 2000
_BOOLEANS = {"yes": True, "true": True, "no": False, "false": False}
_DURATIONS = {"day": ("day", 1), "week": ("day", 7), "month": ("month", 1), "year": ("month", 12)}
"""Each unit of time, as so many of the smallest one that it is an exact multiple of."""

_SMALL_NUMBER = "|".join(NUMBER_WORDS)
_SCALE = "hundred|thousand|million|billion"
_SPELLED = re.compile(
    rf"\b(?:{_SMALL_NUMBER})\b(?:[ -](?:(?:{_SCALE})(?:(?: and|,) (?:{_SMALL_NUMBER}))?|{_SMALL_NUMBER})\b)*",
    re.IGNORECASE,
)
_HOW_IT_IS_SPREAD = re.compile(rf",? (?:over|across|in) (?:\d\d?|{_SMALL_NUMBER})[ -](?!{_SCALE})[a-z].*")
_MONEY = re.compile(r"(?:[A-Z]{0,2}[$€£¥₹]|[A-Z]{3}) ?\d")
_PERIOD = re.compile(r"\b(?:hour|da[yi]|week|month|quarter|year|annu|instal)", re.IGNORECASE)
_SPELLED_DAY = re.compile(rf"\b(?:(?:twenty|thirty)[ -])?(?:{'|'.join(ORDINALS)})\b", re.IGNORECASE)
_REPEATED = re.compile(r"\b(\d+) \(\1\)")
_AND_A_HALF = re.compile(r"(?<=\d) and (?:a|1) half\b")
_HYPHEN_IN_A_PHRASE = re.compile(r"(?<=\d)[-–](?=[^\W_])")
_GROUPING_SPACE = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_DAY_OF = re.compile(r"(?<=\d)(?:st|nd|rd|th)?(?: day)? of (?=[a-z])", re.IGNORECASE)
_DATE = re.compile(
    r"(?<![\d/])(?=(\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    r"|\d\d?(?:st|nd|rd|th|\.)?[- ][a-z]{3,9}\.?[-, ]+(?:\d{4}|\d\d)"
    r"|\b[a-z]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? \d{4})(?!\d))",
    re.IGNORECASE,
)
_DAY_AND_MONTH = re.compile(
    r"\b(?=(\d\d?(?:st|nd|rd|th|\.)? [a-z]{3,9}|[a-z]{3,9}\.? \d\d?(?:st|nd|rd|th)?)\b)", re.IGNORECASE
)
_CLAUSE_NUMBER = re.compile(r"\d\d?\.\d\d?")
_PLAIN_DIGITS = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")
_WRAPPED = re.compile(r"\A(?:\*\*(.+)\*\*|\"([^\"]+)\"|“([^”]+)”|`([^`]+)`)\Z")
_CLOSING_STOP = re.compile(r"(?<=\w{5})\.\Z")  # after a shorter word, it may be an abbreviation's own


class NoValueError(ValueError):
    """A reply stands for no one value of its field's type. The message completes "The model gave X, which"."""

    def __init__(self, problem: str, alternatives: Iterable[Value] = ()) -> None:
        super().__init__(problem)
        self.alternatives = tuple(alternatives)
        """What it stands for under each convention, if only that is in doubt."""


@dataclass(frozen=True)
class Number:
    """A figure in a text."""

    written: str
    amounts: dict[str, Decimal]
    """What its digits mean under each decimal mark that they allow."""
    scale: int
    unit: frozenset[str]

    def in_unit_of(self, field: Field, amount: Decimal) -> Decimal | None:
        """Return an amount times its scale, in the unit of time that the field names. None if that is not exact."""
        amount = amount.scaleb(self.scale)
        wanted = [unit for unit in _DURATIONS if f"{unit}s" in words(field.words)]
        given = [unit for unit in _DURATIONS if unit in self.unit]
        if len(wanted) != 1 or not given:
            return amount
        base, size = _DURATIONS[given[0]]
        wanted_base, wanted_size = _DURATIONS[wanted[0]]
        if base != wanted_base:
            return None
        return amount * size / wanted_size

    def may_be(self, value: Value, field: Field) -> bool:
        """Tell whether it gives this value of the field, under any reading. Brackets may or may not be a sign."""
        size = abs(Decimal(str(value)))
        return any(
            size in (abs(amount), abs(self.in_unit_of(field, amount) or amount)) for amount in self.amounts.values()
        )


@dataclass(frozen=True)
class Date:
    """A date in a text."""

    written: str
    days: dict[str, str]
    """The ISO date that it is under each order of day and month that it allows."""


@dataclass(frozen=True)
class Conventions:
    """How a text writes numbers and dates: as the user has said, or else as those in it show."""

    text: str
    given_decimal: str | None = None
    given_date_order: str | None = None

    @cached_property
    def decimal(self) -> str | None:
        """Its decimal mark, if that can be told."""
        # A bare 2.1 is as often a clause, a version or a time, in a text of either kind.
        amounts = [number for number in numbers_in(self.text) if not _CLAUSE_NUMBER.fullmatch(number.written)]
        return self.given_decimal or _the_only_key(number.amounts for number in amounts)

    @cached_property
    def date_order(self) -> str | None:
        """Its order of day and month, if that can be told."""
        return self.given_date_order or _the_only_key(date.days for date in dates_in(self.text))

    def day_of(self, date: Date) -> str | None:
        """Return the ISO date, or None if it may be either of two."""
        days = set(date.days.values())
        if len(days) == 1:
            return days.pop()
        return date.days.get(self.date_order or "")

    def in_its_year(self, month_and_day: str) -> str | None:
        """Return the ISO date for MM-DD, if all of the text's whole dates are in one year, and one of them is near."""
        whole = [datetime.date.fromisoformat(day) for day in map(self.day_of, dates_in(self.text)) if day]
        years = {known.year for known in whole}
        if len(years) != 1:
            return None
        try:
            day = datetime.date.fromisoformat(f"{years.pop():04}-{month_and_day}")
        except ValueError:  # most years have no 29 February
            return None
        is_near = any(abs(day - known).days <= MOST_DAYS_APART for known in whole)
        return day.isoformat() if is_near else None

    def amount_of(self, number: Number) -> Decimal | None:
        """Return a figure's amount, or None if it may be either of two."""
        amounts = set(number.amounts.values())
        if len(amounts) == 1:
            return amounts.pop()
        if self.decimal:
            return number.amounts[self.decimal]
        # Where nothing else shows the mark, 1,200 and 1.25 are read as in English. 1.200 is as often not English.
        return number.amounts["."] if "," in number.written else None


def value_of(reply: str, field: Field, conventions: Conventions, *, is_copied: bool = False) -> Value:
    """Return the value of the field's type that a reply stands for. Raises `NoValueError` if there is not just one.

    In plain digits a point is the decimal mark, unless they are copied from a text that may use another.
    """
    reply = _WRAPPED.sub(lambda match: match[match.lastindex or 0], reply.strip())
    if field.type == "number":
        is_copied = is_copied or (reply in conventions.text and conventions.decimal == ",")
        is_plain = not is_copied and _PLAIN_DIGITS.fullmatch(reply)
        return _as_value(Decimal(reply) if is_plain else _amount_of(reply, field, conventions))
    if field.type == "date":
        return _date_of(reply, conventions)
    if field.type == "boolean":
        return _boolean_of(reply)
    return _CLOSING_STOP.sub("", reply)


@lru_cache(maxsize=TEXTS_REMEMBERED)
def dates_in(text: str) -> list[Date]:
    """Return the dates in a text."""
    dates = [Date(written, read_date(written)) for written in _DATE.findall(_with_days_in_digits(text))]
    return [date for date in dates if date.days]


def months_and_days_in(text: str) -> set[str]:
    """Return, as MM-DD, each day that a text gives by its month's name, with or without a year. "may" is no name."""
    found = [each for each in _DAY_AND_MONTH.findall(_with_days_in_digits(text)) if "may" not in each.split()]
    days = [day for written in found for day in read_date(f"{written} {A_LEAP_YEAR}").values()]
    return {day.partition("-")[2] for day in days}


@lru_cache(maxsize=TEXTS_REMEMBERED)
def numbers_in(text: str) -> list[Number]:
    """Return the figures in a text, in digits or in words. Of a date, only the year is one."""
    plain = one_line(text)
    for date in dates_in(text):
        year = next(iter(date.days.values()))[:4]
        plain = plain.replace(date.written, year)
    plain = _SPELLED.sub(_in_digits, plain)
    plain = _AND_A_HALF.sub(".5", _REPEATED.sub(r"\1", plain))
    plain = _HYPHEN_IN_A_PHRASE.sub(" ", plain)

    numbers = []
    for match in FIGURE.finditer(plain):
        figure = figure_at(match)
        digits = read_number(match["digits"])
        if not figure or not digits:
            continue
        sign = -1 if figure.amount < 0 else 1
        amounts = {mark: sign * Decimal(str(amount)) for mark, amount in digits.values.items()}
        is_in_metres = match["scale"] == "m" and not figure.unit
        numbers.append(Number(match[0], amounts, 0 if is_in_metres else figure.scale, figure.unit))
    return numbers


def is_for_a_period(field: Field) -> bool:
    """Tell whether a field names a period, so that a text's figure may have to be converted for it."""
    return field.type == "number" and bool(_PERIOD.search(field.words))


def ungrouped(text: str) -> str:
    """Return the text with 1 200 and 1'200 written as 1200. In a row of a table, those may also be two figures."""
    return _GROUPING_SPACE.sub("", one_line(text))


def _amount_of(reply: str, field: Field, conventions: Conventions) -> Decimal:
    # "$9,000 over three years" is one amount, unless the field may mean that of one year.
    if _MONEY.match(reply) and not is_for_a_period(field):
        reply = _HOW_IT_IS_SPREAD.sub("", reply)
    is_bracketed = reply.startswith("(") and reply.endswith(")")
    amounts = set()
    for number in numbers_in(ungrouped(reply)):
        amount = conventions.amount_of(number)
        if amount is None:
            readings = " or ".join(f"{reading:f}" for reading in number.amounts.values())
            either = [_amount_of(reply, field, replace(conventions, given_decimal=mark)) for mark in ".,"]
            raise NoValueError(
                f"may be {readings}. Say which with --set decimal=point or comma", map(_as_value, either)
            )
        converted = number.in_unit_of(field, amount)
        if converted is None:
            raise NoValueError("has no exact value in the field's unit")
        amounts.add(-abs(converted) if is_bracketed else converted)
    if len(amounts) != 1:
        raise NoValueError("is not one number")
    return amounts.pop()


def _as_value(amount: Decimal) -> int | float:
    return int(amount) if amount == amount.to_integral_value() else float(amount)


def _date_of(reply: str, conventions: Conventions) -> str:
    days = set()
    for date in dates_in(reply):
        day = conventions.day_of(date)
        if day is None:
            either = [_date_of(reply, replace(conventions, given_date_order=order)) for order in date.days]
            raise NoValueError(f"may be {' or '.join(either)}. Say which with --set date_order=dmy or mdy", either)
        days.add(day)
    if len(days) != 1:
        raise NoValueError("is not one whole date")
    return days.pop()


def _boolean_of(reply: str) -> bool:
    said = words(reply)
    if not said or said[0] not in _BOOLEANS:
        raise NoValueError("is neither yes nor no")
    return _BOOLEANS[said[0]]


def _with_days_in_digits(text: str) -> str:
    return _DAY_OF.sub(" ", _SPELLED_DAY.sub(_in_digits, one_line(text)))


def _in_digits(spelled: re.Match[str]) -> str:
    return min(spelled_numbers(spelled[0]), default=spelled[0])


def _the_only_key(readings: Iterable[Mapping[str, object]]) -> str | None:
    """Return the convention under which every figure or date that allows only one is written, if they agree."""
    keys = {next(iter(allowed)) for allowed in readings if len(allowed) == 1}
    return keys.pop() if len(keys) == 1 else None
