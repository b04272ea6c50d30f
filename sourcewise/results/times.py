"""Placing a column of times on a chart's axis."""

import calendar
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from sourcewise.core.text import spelled_words

YEARS = range(1800, 2200)
UNITS = {"year", "quarter", "month", "week", "day", "hour", "minute"}
"""A column of whole numbers with one of these in its name counts time."""
MONTH_FORMATS = ("%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%b %Y", "%B %Y", "%b-%Y", "%Y %b", "%Y-%b", "%Y/%m/%d")
CYCLES = (calendar.month_name[1:], calendar.day_name[:])
SHORTEST_ABBREVIATION = 3
_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d)[ T]00:00:00$")
_YEAR_FIRST = re.compile(r"(?:FY ?)?(?P<year>[12]\d{3})(?:(?:[- ]?[QWHM]|[-/])(?P<period>\d\d?))?")
_YEAR_LAST = re.compile(r"[QH](?P<period>[1-4])(?:[- /](?P<year>[12]\d{3}))?")


def time_positions(name: str, cells: Sequence[Any]) -> dict[Any, float]:
    """Return where each of a column's values lies in time. Empty unless all are times, written in one way."""
    values = list(dict.fromkeys(cells))
    counts_time = not UNITS.isdisjoint(spelled_words(name)) and all(str(value).isdecimal() for value in values)
    if counts_time or all(type(value) is int and value in YEARS for value in values):
        return {value: float(value) for value in values}
    if not all(isinstance(value, str) for value in values):
        return {}
    readers: list[Callable[[list[str]], list[float]]] = [_instants, _months, _periods, _places_in_a_cycle]
    for read in readers:
        with suppress(ValueError):
            return dict(zip(values, read(values), strict=True))
    return {}


def plainly_written(cells: list[Any]) -> list[Any]:
    """Return the cells with one spelling for each month or weekday, and without a time that is always midnight."""
    if not all(isinstance(cell, str) for cell in cells):
        return cells
    if all(map(_MIDNIGHT.search, cells)):
        return [_MIDNIGHT.sub("", cell) for cell in cells]
    try:
        places = _places_in_a_cycle(cells)
    except ValueError:
        return cells
    first_spellings: dict[float, str] = {}
    for place, cell in zip(places, cells, strict=True):
        first_spellings.setdefault(place, cell)
    return [first_spellings[place] for place in places]


def _instants(texts: list[str]) -> list[float]:
    return [_seconds(datetime.fromisoformat(text)) for text in texts]


def _months(texts: list[str]) -> list[float]:
    for pattern in MONTH_FORMATS:
        with suppress(ValueError):
            return [_seconds(datetime.strptime(text, pattern)) for text in texts]
    raise ValueError("not months")


def _periods(texts: list[str]) -> list[float]:
    """Place years, and their halves, quarters or weeks, in order."""
    periods = []
    for text in texts:
        found = _YEAR_FIRST.fullmatch(text) or _YEAR_LAST.fullmatch(text)
        if not found or (found["year"] and int(found["year"]) not in YEARS):
            raise ValueError("not a period")
        periods.append((int(found["year"] or 0), int(found["period"] or 0)))
    numbers = [period for _, period in periods]
    in_a_year = max(numbers) - min(numbers) + 1
    return [year * in_a_year + period for year, period in periods]


def _places_in_a_cycle(texts: list[str]) -> list[float]:
    """Place names of months or weekdays. Rows that go round in order, as a fiscal year's do, keep their start."""
    for names in CYCLES:
        with suppress(KeyError):
            spellings = _spellings(names)
            places = [spellings[text.title().removesuffix(".")] for text in texts]
            from_the_first = [(place - places[0]) % len(names) for place in places]
            is_in_order = from_the_first == sorted(from_the_first)
            return list(map(float, from_the_first if is_in_order else places))
    raise ValueError("not names of months or weekdays")


def _spellings(names: list[str]) -> dict[str, int]:
    """Return the place of each name and of its abbreviations, since one sheet may have Jun, June and Sept."""
    spellings = {}
    for place, name in enumerate(names):
        for length in range(SHORTEST_ABBREVIATION, len(name) + 1):
            spellings[name[:length]] = place
    return spellings


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
