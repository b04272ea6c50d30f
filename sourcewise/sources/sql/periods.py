"""The year, month or quarter that a question names, as a condition on ISO dates."""

import calendar
import datetime
import re
from dataclasses import dataclass

from sourcewise.sources.documents.numerals import ORDINALS
from sourcewise.sources.tables.dates import MONTH_NUMBERS, read_date

MONTHS_IN = {"quarter": 3, "half": 6}
_YEAR = re.compile(r"\b[12]\d{3}\b")
_PERIOD = re.compile(
    r"\b(?P<word>in|during|after|before|since) (?:the )?"
    r"(?:(?P<ordinal>first|second|third|fourth|last) (?P<part>quarter|half) of |Q(?P<quarter>[1-4]) |(?P<month>\w+) )?"
    r"(?P<year>(?:19|20)\d\d)\b(?![-/.,]\d)(?!,? (?:or|and) (?:later|earlier|after|before))",
    re.IGNORECASE,
)
_A_MONTH = "|".join(MONTH_NUMBERS)
# What follows it must not be a day, a year, or the rest of a longer period.
_MONTH_ALONE = re.compile(
    rf"\b(?P<word>in|during|after|before|since) (?P<month>{_A_MONTH})\b"
    r"(?!,? ?(?:(?:the |FY ?|['’])?\d|[-–/&]|(?:or|and|to|through|until|till|onwards?)\b))",
    re.IGNORECASE | re.ASCII,
)
_A_TIME = re.compile(rf"\b(?:{_A_MONTH}|years?|[12]\d{{3}})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Period:
    """Whole months of one year, with the word that comes before them in the question."""

    word: str
    year: int
    first_month: int = 1
    months: int = 12

    def condition(self, column: str) -> str:
        """Return the SQL that tests a column of YYYY-MM-DD for it."""
        last_month = self.first_month + self.months - 1
        first = datetime.date(self.year, self.first_month, 1)
        last = datetime.date(self.year, last_month, calendar.monthrange(self.year, last_month)[1])
        if self.word == "after":
            return f"{column} > '{last}'"
        if self.word == "before":
            return f"{column} < '{first}'"
        if self.word == "since":
            return f"{column} >= '{first}'"
        return f"{column} BETWEEN '{first}' AND '{last}'"


def period_in(question: str) -> Period | None:
    """Return the period that a question names, if it names just one."""
    found = _PERIOD.search(question)
    if found is None or len(_YEAR.findall(question)) > 1:
        return None
    word = found["word"].lower()
    year = int(found["year"])
    if found["month"]:
        day = read_date(f"1 {found['month']} {year}").get("dmy")
        return Period(word, year, datetime.date.fromisoformat(day).month, 1) if day else None
    if found["quarter"]:
        return _part_of_a_year(word, year, int(found["quarter"]), MONTHS_IN["quarter"])
    if found["part"]:
        months = MONTHS_IN[found["part"].lower()]
        return _part_of_a_year(word, year, ORDINALS.get(found["ordinal"].lower(), 12 // months), months)
    return Period(word, year)


def names_a_month_alone(question: str) -> bool:
    """Tell whether a question names one month, and says nothing of its year."""
    return bool(_MONTH_ALONE.search(question)) and len(_A_TIME.findall(question)) == 1


def month_within(question: str, first_day: str, last_day: str) -> Period | None:
    """Return the month that a question names with no year, if it comes just once between these ISO days."""
    found = _MONTH_ALONE.search(question)
    if found is None:
        return None
    month = MONTH_NUMBERS[found["month"].lower()]
    years = range(int(first_day[:4]), int(last_day[:4]) + 1)
    with_it = [year for year in years if first_day[:7] <= f"{year:04}-{month:02}" <= last_day[:7]]
    return Period(found["word"].lower(), with_it[0], month, 1) if len(with_it) == 1 else None


def _part_of_a_year(word: str, year: int, number: int, months: int) -> Period | None:
    if number * months > 12:
        return None
    return Period(word, year, (number - 1) * months + 1, months)
