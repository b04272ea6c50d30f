"""Dates as people write them."""

import datetime
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTH_NUMBERS = {name: number for number, name in enumerate(_MONTH_NAMES.split(), 1)}
_MONTHS = {**MONTH_NUMBERS, **{name[:3]: number for name, number in MONTH_NUMBERS.items()}, "sept": 9}
_TIME = r"(?:[T ,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?\s?(?P<half>[AP]M)?)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4})"
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        rf"{_YEAR}[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<then>\d\d?)(?P=mark)(?P<year>\d{4})",
        r"(?P<first>\d\d?)(?P<mark>/)(?P<then>\d\d?)/(?P<year>\d\d)",
        r"(?P<first>\d\d)(?P<mark>\.)(?P<then>\d\d)\.(?P<year>\d\d)",
        rf"(?:[a-z]+day, )?{_DAY}[- ]{_MONTH}[-, ]+(?P<year>\d{{4}}|(?<=-)\d\d)",
        rf"(?:[a-z]+day, )?{_MONTH} {_DAY} ?,? {_YEAR}",
    )
]
_MIDNIGHT_IN_FULL = re.compile(r"(?<=[T ]00:00:00)(?:\.0+)?(?:Z|\+00:?00)?$")
_TIME_ENDING = re.compile(
    r"(?P<rest>[^:]*\d:\d\d(?::\d\d)?)(?P<fraction>(?<=:\d\d:\d\d)\.\d{1,9})?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(?:Z|UTC|GMT)? ?(?:(?P<sign>[-+])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?)",
    re.ASCII,
)
MIDNIGHT = " 00:00:00"
SPREADSHEET_EPOCH = datetime.datetime(1899, 12, 30)
UNIX_EPOCH = datetime.datetime(1970, 1, 1)
FIRST_TWO_DIGIT_YEAR = 1930
"""As in spreadsheets, 30 to 99 are years of the last century."""


class Moment(NamedTuple):
    """A date that may have a fraction of a second and an offset from UTC."""

    dates: dict[str, str]
    """As `read_date` gives them, in the time of their own zone."""
    fraction: str = ""
    offset_minutes: int | None = None


def read_date(text: str, first_year: int = FIRST_TWO_DIGIT_YEAR) -> dict[str, str]:
    """Return the ISO date that `text` means under each order of day and month that it allows; empty if it is no date.

    A two-digit year is one of the hundred from `first_year` on.
    """
    if "00:00:00" in text:
        text = _MIDNIGHT_IN_FULL.sub("", text)
    for form in _FORMS:
        match = form.fullmatch(text)
        if match:
            break
    else:
        return {}
    parts = match.groupdict()
    if "first" not in parts:
        month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"].lower(), 0)
        readings = dict.fromkeys(("dmy", "mdy"), (month, int(parts["day"])))
    else:
        first = int(parts["first"])
        then = int(parts["then"])
        readings = {"dmy": (then, first), "mdy": (first, then)}
    dates = {}
    for order, (month, day) in readings.items():
        with suppress(ValueError):
            dates[order] = _iso(parts, month, day, first_year)
    return dates


@lru_cache(maxsize=20_000)
def read_moment(text: str, first_year: int = FIRST_TWO_DIGIT_YEAR) -> Moment | None:
    """Read a date or a timestamp. None for anything else."""
    ending = _TIME_ENDING.fullmatch(text) if ":" in text else None
    if ending is None:
        dates = read_date(text, first_year)
        return Moment(dates) if dates else None
    dates = read_date(ending["rest"] + (ending["half"] or ""), first_year)
    if not dates:
        return None
    offset = None
    if ending["zone"]:
        offset = 60 * int(ending["hours"] or 0) + int(ending["minutes"] or 0)
        if ending["sign"] == "-":
            offset = -offset
    return Moment(dates, (ending["fraction"] or "").rstrip("0").rstrip("."), offset)


def in_utc(local: str, offset_minutes: int) -> str:
    """Return an ISO time, moved from its own zone to UTC. One at the very edge of the calendar stays as it is."""
    with suppress(OverflowError):
        return str(datetime.datetime.fromisoformat(local) - datetime.timedelta(minutes=offset_minutes))
    return local


def zone_name(offset_minutes: int) -> str:
    """Return the name of a time zone, such as UTC+02:00."""
    return str(datetime.timezone(datetime.timedelta(minutes=offset_minutes)))


def has_short_year(text: str) -> bool:
    """Tell whether a date gives its year in two digits."""
    return not re.search(r"\d{4}", text.partition(":")[0])


def _iso(parts: dict[str, str], month: int, day: int, first_year: int) -> str:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = first_year + (year - first_year) % 100
    if parts["hour"] is None:
        return datetime.date(year, month, day).isoformat()
    hour = int(parts["hour"])
    if parts["half"]:
        hour %= 12
        if parts["half"].upper() == "PM":
            hour += 12
    return str(datetime.datetime(year, month, day, hour, int(parts["minute"]), int(parts["second"] or 0)))
