"""Deciding what a column holds, from all of its cells and its name."""

import datetime
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from sourcewise.core.text import clip, name_words
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.columns.cell_formats import CellFormat
from sourcewise.sources.tables.columns.profiles import LONGEST_PADDED_NUMBER, Conventions, Profile, has_digits
from sourcewise.sources.tables.columns.quantities import common_unit
from sourcewise.sources.tables.dates import FIRST_TWO_DIGIT_YEAR, zone_name
from sourcewise.sources.tables.doubts import Doubt

LEAST_SHARE_FOR_A_TYPE = 0.6
LONGEST_EXAMPLE = 40
MONTHS_IN_A_YEAR = 12
YEARS_OF_EITHER_CENTURY = range(30, 50)
FIRST_YEAR_OF_THE_PAST = 70
"""A two-digit year from here on is surely of the last century."""

_EVENTS = "born|closed|created|delivered|due|end|expire|hired|joined|opened|ordered|shipped|signed|start|updated"
_A_DATE = re.compile(
    rf"(?!.* (to|at|on|by) )(.+ )?(birth)?date|date (of .+|{_EVENTS})|({_EVENTS}) (at|on)"
    r"|.*datum|fecha( .+)?|dob|birthday|timestamp|datetime"
)
_MAYBE_A_DATE = re.compile(rf"{_EVENTS}|day|month|week|period")
_NEVER_AMOUNTS = ("day", "when", "deadline", "expiry")
_A_TIME = re.compile(r"(.+ )?(ts|time|timestamp|epoch|unixtime|[cm]time|utc|at|seen|login|modified)( (ms|s|utc|unix))?")
_A_BIRTH = re.compile(r".*\b(birth\w*|born|dob|geburt\w*)\b.*")
_A_DEADLINE = re.compile(r".*\b(expir\w*|due|matur\w*|deadline|until|renew\w*)\b.*")
_A_VERSION = re.compile(
    r"(?!cross )(.+ )?(version|ver|release|revision|firmware|build|clause|chapter|section|paragraph|wbs|code|id|ref)"
    r"( (no|number))?"
)
_A_CODE = re.compile(
    r"(.+ )?(id|code|zip|postcode|plz|sku|no|nr|number|room|ref|key|phone|account|fip|dept|department)"
)
_AN_AMOUNT = re.compile(
    r".*\b(price|prei|prix|cost|amount|fee|rate|total|sum|sale|revenue|balance|qty|quantity|count|unit|stock"
    r"|weight|height|length|width|score|ratio|percent|average|mean|usd|eur|gbp)s?\b.*"
)
_SHORT_VERSION = re.compile(r"[0-9]{1,3}\.(?:0|[1-9][0-9]?)")
_ORDER_IN_A_NAME = {"dmy": re.compile(r"(?i)\bdd?\Wmm?\Wyy"), "mdy": re.compile(r"(?i)\bmm?\Wdd?\Wyy")}


@dataclass
class TypedColumn:
    """A column's format, with the doubts and remarks that choosing it left."""

    name: str
    format: CellFormat = field(default_factory=CellFormat)
    doubts: list[Doubt] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    warning: str = ""
    guesses: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Surroundings:
    """What the rest of its table says about a column that could be read two ways."""

    separator: str | None
    decimal: str | None
    date_order: str | None


def choose_types(profiles: dict[str, Profile], options: ReadOptions, separator: str | None) -> list[TypedColumn]:
    """Type each named column. One that could be read two ways follows the others in its table, if they agree."""
    numeric = [
        each for name, each in profiles.items() if _is_mostly(each, each.numbers) and not _is_version(name, each)
    ]
    dated = [each for each in profiles.values() if _is_mostly(each, each.dates)]
    surroundings = _Surroundings(
        separator, _agreed([each.numbers for each in numeric]), _agreed([each.dates for each in dated])
    )
    return [_Chooser(name, profile, options, surroundings).choose() for name, profile in profiles.items()]


def _agreed(columns: list[Conventions]) -> str | None:
    proven = {column.proven for column in columns} - {None}
    return proven.pop() if len(proven) == 1 else None


def _is_mostly(profile: Profile, conventions: Conventions, strays: int = 0) -> bool:
    everything = profile.numbers.count + profile.dates.count + profile.texts
    return not profile.has_long_codes and conventions.count - strays > LEAST_SHARE_FOR_A_TYPE * everything


def _plain_name(name: str) -> str:
    return " ".join(name_words(name))


def _is_version(name: str, profile: Profile) -> bool:
    """Tell whether the column's name says so, and it has a cell such as 3.10 that a number would misplace."""
    if profile.is_verbatim or "parts" not in profile.shapes or not _A_VERSION.fullmatch(_plain_name(name)):
        return False
    return any(type(cell) is str and re.search(r"\.[0-9]{2}", cell) for cell in profile.kept)


def is_named_as_a_code(name: str) -> bool:
    """Tell whether a column's name says that it holds ids or codes."""
    return bool(_A_CODE.fullmatch(_plain_name(name)))


def _quoted(cell: str) -> str:
    return repr(clip(str(cell), LONGEST_EXAMPLE))


class _Chooser:
    """Builds up one column's format, with its doubts and remarks."""

    def __init__(self, name: str, profile: Profile, options: ReadOptions, surroundings: _Surroundings) -> None:
        self.profile = profile
        self.options = options
        self.surroundings = surroundings
        self.plain_name = _plain_name(name)
        self.column = TypedColumn(name)

    def choose(self) -> TypedColumn:
        profile = self.profile
        if _is_mostly(profile, profile.dates):
            self._dates()
        elif _is_mostly(profile, profile.numbers) and not self._holds_codes():
            self._numbers()
        if self.column.format.written_as != "text":
            self._missing_values()
        elif "parts" in profile.shapes and len(profile.widths) > 1:
            self._set(sorts_by_parts=True)
        return self.column

    def _set(self, **fields: Any) -> None:
        self.column.format = self.column.format.model_copy(update=fields)

    def _remark(self, remark: str) -> None:
        self.column.remarks.append(f"The column {self.column.name!r} {remark}")

    def _either(self, option: str, cause: str, readings: dict[str, dict[str, Any]]) -> None:
        """Take the reading that the option names. If it names none, take the first and keep the second."""
        first, second = readings
        stated = getattr(self.options, option)
        self._set(**readings[stated or first])
        if stated is None and not self.profile.is_verbatim:
            self._doubt(option, first, second, cause, readings[second])

    def _doubt(self, option: str, first: str, second: str, cause: str, changes: dict[str, Any]) -> None:
        name = self.column.name
        cause = f"The column {name!r} {cause}"
        self.column.doubts.append(
            Doubt(option=option, first=first, second=second, cause=cause, column=name, changes=changes)
        )

    def _missing_values(self) -> None:
        markers = sorted(self.profile.markers)
        self._set(missing=tuple(markers), is_verbatim=self.profile.is_verbatim)
        if self.profile.total_labels:
            self._set(has_words=True)
        if markers:
            self._remark(f"is empty where the file has {' or '.join(map(_quoted, markers))}.")
        sentinels = sorted(self.profile.sentinels)
        if sentinels and not self.profile.has_large_negatives and self.column.format.written_as == "number":
            cause = f"has {sentinels[0]}, far below its other numbers, which may stand for a missing value."
            readings = {"numbers": {"missing": tuple(markers)}, "missing": {"missing": (*markers, *sentinels)}}
            self._either("sentinels", cause, readings)

    def _keep_words(self, example: str) -> None:
        """Keep the words among a column's values.

        A cell such as `absent` is no value. One such as `<5` is, so a result that leaves it out needs a warning.
        """
        self._set(has_words=True)
        said = f"also holds text such as {_quoted(example)}, which sums, means, comparisons and rankings leave out."
        if has_digits(example):
            self.column.warning = f"The column {self.column.name!r} {said}"
        else:
            self._remark(said)

    def _holds_codes(self) -> bool:
        """Tell whether the digits are names: versions, or codes whose leading zeros matter."""
        profile = self.profile
        if _is_version(self.column.name, profile):
            return self.options.dotted != "numbers"
        if not profile.padded:
            return False
        if profile.is_verbatim or len(profile.padded) > LONGEST_PADDED_NUMBER or is_named_as_a_code(self.column.name):
            return True
        if _AN_AMOUNT.fullmatch(self.plain_name):
            return False
        return len(profile.widths) == 1 or len(profile.padded) == LONGEST_PADDED_NUMBER

    def _numbers(self) -> None:
        profile = self.profile
        unit = common_unit(profile.units)
        if unit is None:
            listed = " and ".join(sorted(name or "none" for name in profile.units))
            self.column.warning = f"The column {self.column.name!r} mixes the units {listed}, so it is text."
            return
        strays = Counter({name: count for name, count in profile.units.items() if name not in unit.factors})
        has_letter_marks = 2 * profile.letter_marks <= profile.numbers.count  # 1(a) and 1(b) are clauses
        if not _is_mostly(profile, profile.numbers, strays.total() + (0 if has_letter_marks else profile.letter_marks)):
            return
        if (strays or has_digits(profile.word)) and is_named_as_a_code(self.column.name) and not profile.is_verbatim:
            self._set(sorts_by_parts=True)  # room 224B among rooms
            return
        is_converted = any(factor != 1 for factor in unit.factors.values())
        self._set(
            written_as="number",
            unit=unit.name,
            factors={"": 1, **unit.factors},
            is_plain=profile.is_plain and not profile.dates.count,
            is_grouped=profile.is_grouped and not profile.total_labels,
            has_letter_marks=has_letter_marks,
            has_fractions=profile.has_fractions or (is_converted and bool(unit.name)),
        )
        self._decimal_mark()
        if is_converted:
            self._remark(f"has several units or magnitudes, all converted to {unit.name or 'plain numbers'}.")
        if profile.marked:
            self._remark(f"has marks on numbers, such as {_quoted(profile.marked)}. The numbers were kept.")
        if profile.padded:
            self._remark(f"has leading zeros, as in {_quoted(profile.padded)}, and was read as numbers.")
        if strays:
            self._keep_words(profile.unit_examples[next(iter(strays))])
        elif profile.texts or profile.dates.count:
            self._keep_words(profile.word or profile.first_date)
        else:
            self._counted_times()
            self._versions()

    def _decimal_mark(self) -> None:
        numbers = self.profile.numbers
        if not numbers.two_way:
            return

        def read_with(mark: str) -> dict[str, Any]:
            return {"decimal": mark, "has_fractions": self.column.format.has_fractions or mark in numbers.two_way}

        mark = numbers.proven or self.options.decimal or self._likely_decimal_mark()
        if self.profile.is_verbatim:
            mark = "."
        if mark:
            self._set(**read_with(mark))
            self.column.guesses["decimal"] = mark
            return
        cause = f"has numbers such as {_quoted(numbers.two_way)}, whose mark may be for decimals or for thousands."
        self._doubt("decimal", "point", "comma", cause, read_with(","))
        self._set(**read_with("."))

    def _likely_decimal_mark(self) -> str | None:
        """Return the mark on which the evidence agrees, where no cell of the column itself proves one."""
        profile = self.profile
        if not profile.numbers.allowed:
            return None
        if self.surroundings.decimal:
            return self.surroundings.decimal
        signs = set()
        # Nobody who writes decimal commas separates fields with commas, or prices things in dollars or pounds.
        if (self.surroundings.separator == "," and "€" not in profile.units) or profile.units.keys() & {"$", "£"}:
            signs.add(".")
        # Whoever pads 1.2 to 1.200 would not write 950 without decimals.
        if profile.has_group_ending_in_zero and profile.has_bare_integers:
            signs.add("." if "," in profile.numbers.two_way else ",")
        return signs.pop() if len(signs) == 1 else None

    def _counted_times(self) -> None:
        """Recognise times that are stored as counts.

        Only its name tells a column of date serials or Unix times from one of amounts.
        """
        profile = self.profile
        is_a_date = bool(_A_DATE.fullmatch(self.plain_name)) or self.column.name.lower() in _NEVER_AMOUNTS
        may_be_a_date = _MAYBE_A_DATE.fullmatch(self.plain_name)
        numbers = self.column.format.model_dump()
        if "epoch" in profile.shapes and not profile.is_verbatim:
            dates = {"written_as": "epoch", "is_plain": False, "has_times": True, "unit": "UTC"}
            is_a_date = is_a_date or bool(_A_TIME.fullmatch(self.plain_name))
            counted = "seconds since 1970"
        elif "serial" in profile.shapes:
            dates = {"written_as": "serial", "is_plain": False, "has_times": profile.has_fractions}
            counted = "a spreadsheet's numbers for days"
        else:
            return
        if is_a_date and self.options.serials != "numbers":
            self._set(**dates)
            self._remark(f"holds {counted}, and was read as dates; see --serials numbers.")
        elif may_be_a_date and not profile.is_verbatim:
            cause = f"has numbers such as {profile.first_number}, which may be {counted}."
            self._either("serials", cause, {"dates": dates, "numbers": {name: numbers[name] for name in dates}})

    def _versions(self) -> None:
        """Note a doubt between versions and numbers.

        With no name to tell by, 1.1 beside 1.10 may be two versions, or one number.
        """
        cells = self.profile.kept
        if self.profile.is_verbatim or _AN_AMOUNT.fullmatch(self.plain_name):
            return
        if not all(type(cell) is str and _SHORT_VERSION.fullmatch(cell) for cell in cells):
            return
        twins = sorted(cell for cell in cells if f"{cell}0" in cells)
        if twins:
            cause = f"has both {twins[0]} and {twins[0]}0, which may be two versions or one number."
            versions = {"written_as": "text", "sorts_by_parts": True}
            numbers = {"written_as": "number", "sorts_by_parts": False}
            self._either("dotted", cause, {"versions": versions, "numbers": numbers})

    def _dates(self) -> None:
        profile = self.profile
        order = profile.dates.proven or self.options.date_order or self._likely_date_order()
        if profile.is_verbatim and not (order or (profile.dates.allowed and not profile.dates.two_way)):
            return
        self._set(
            written_as="date",
            date_order=order or "dmy",
            is_plain=profile.is_plain and not profile.numbers.count,
            has_times=profile.has_times,
        )
        if profile.dates.two_way and order:
            self.column.guesses["date-order"] = order
        elif profile.dates.two_way:
            cause = f"has dates such as {_quoted(profile.dates.two_way)}, which may have the day or the month first."
            self._doubt("date_order", "dmy", "mdy", cause, {"date_order": "mdy"})
        if profile.short_years and not profile.is_verbatim:
            self._century()
        if len(profile.offsets) > 1:
            self._set(converts_to_utc=True, has_times=True, unit="UTC")
            self._remark("has times with several offsets, all converted to UTC.")
        elif profile.offsets and profile.has_times:
            self._set(unit=zone_name(*profile.offsets))
        if profile.texts or profile.numbers.count:
            self._keep_words(profile.word or profile.first_number)

    def _likely_date_order(self) -> str | None:
        dates = self.profile.dates
        if not dates.allowed:
            return None
        for order, pattern in _ORDER_IN_A_NAME.items():
            if pattern.search(self.column.name):
                return order
        if self.surroundings.date_order:
            return self.surroundings.date_order
        if "." in dates.two_way.partition(" ")[0]:
            return "dmy"  # nobody writes the month first with dots
        return None if self.profile.is_verbatim else _order_of_monthly_dates(self.profile.kept)

    def _century(self) -> None:
        """Choose the century of short years.

        Two-digit years belong together, and with the column's four-digit years.
        """
        profile = self.profile
        start = _start_of_run(profile.short_years)
        end = start + max((year - start) % 100 for year in profile.short_years)
        readings = {"2000": {"first_year": 2000 + start}, "1900": {"first_year": 1900 + start}}
        if profile.full_years:
            self._set(first_year=(min(profile.full_years) + max(profile.full_years)) // 2 - 50)
        elif self.options.century:
            self._set(**readings[self.options.century])
        elif _A_BIRTH.fullmatch(self.plain_name):
            self._set(first_year=datetime.date.today().year - 99)
        elif not profile.short_years.intersection(YEARS_OF_EITHER_CENTURY):
            self._set(first_year=FIRST_TWO_DIGIT_YEAR)
        elif end >= FIRST_YEAR_OF_THE_PAST:
            self._set(**readings["1900"])
        elif _A_DEADLINE.fullmatch(self.plain_name) or (start < YEARS_OF_EITHER_CENTURY.start and end < 50):
            self._set(**readings["2000"])
        else:
            self._either("century", f"has two-digit years from {start:02}, of 19{start:02} or 20{start:02}.", readings)
            return
        first = self.column.format.first_year
        years = [first + (year - first) % 100 for year in profile.short_years]
        self._remark(f"has two-digit years, which were read as {min(years)} to {max(years)}; see --century.")


def _start_of_run(years: set[int]) -> int:
    """Return the two-digit year after the longest gap, where 00 follows 99."""
    ordered = sorted(years)
    gaps = {year: (year - ordered[at - 1]) % 100 for at, year in enumerate(ordered)}
    return max(ordered, key=gaps.__getitem__)


def _order_of_monthly_dates(cells: set[str]) -> str | None:
    """Over more than a year, a part that is always 1 is the day: nobody records only twelve days of each January."""
    matches = (re.match(r"([0-9]+)\D([0-9]+)\D", cell) for cell in cells)
    parts = [(int(match[1]), int(match[2])) for match in matches if match]
    if len(parts) <= MONTHS_IN_A_YEAR:
        return None
    firsts, seconds = map(set, zip(*parts, strict=True))
    if firsts == {1} and len(seconds) == MONTHS_IN_A_YEAR:
        return "dmy"
    if seconds == {1} and len(firsts) == MONTHS_IN_A_YEAR:
        return "mdy"
    return None
