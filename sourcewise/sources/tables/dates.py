"""Dates as people write them."""

import datetime
import re
from contextlib import suppress

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {form: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for form in (name, name[:3])} | {
    "sept": 9
}
_TIME = r"(?:[T ,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?\s?(?P<half>[AP]M)?)?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4})"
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
MIDNIGHT = " 00:00:00"
_DAY_ZERO = datetime.date(1899, 12, 30)
SERIALS = range(18_264, 58_441)
"""A spreadsheet's numbers for the days of 1950 to 2059."""
FIRST_TWO_DIGIT_YEAR = 1930
"""As in spreadsheets, 30 to 99 are years of the last century."""


def read_date(text: str) -> dict[str, str]:
    """The ISO date that `text` means under each order of day and month that it allows; empty if it is no date."""
    text = _MIDNIGHT_IN_FULL.sub("", text) if "00:00:00" in text else text
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return {}
    parts = match.groupdict()
    if "first" not in parts:
        month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"].lower(), 0)
        readings = dict.fromkeys(("dmy", "mdy"), (month, int(parts["day"])))
    else:
        first, then = int(parts["first"]), int(parts["then"])
        readings = {"dmy": (then, first), "mdy": (first, then)}
    dates = {}
    for order, (month, day) in readings.items():
        with suppress(ValueError):
            dates[order] = _iso(parts, month, day)
    return dates


def date_of_serial(serial: float) -> str:
    moment = datetime.datetime.combine(_DAY_ZERO, datetime.time()) + datetime.timedelta(seconds=round(serial * 86_400))
    return str(moment).removesuffix(MIDNIGHT)


def has_short_year(text: str) -> bool:
    return not re.search(r"\d{4}", text)


def _iso(parts: dict[str, str], month: int, day: int) -> str:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = FIRST_TWO_DIGIT_YEAR + (year - FIRST_TWO_DIGIT_YEAR) % 100
    if parts["hour"] is None:
        return datetime.date(year, month, day).isoformat()
    hour = int(parts["hour"]) % 12 + 12 * (parts["half"].upper() == "PM") if parts["half"] else int(parts["hour"])
    return str(datetime.datetime(year, month, day, hour, int(parts["minute"]), int(parts["second"] or 0)))
