"""What a column's cells look like. They are taken a chunk at a time, so a file of any size can be profiled."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from sourcewise.sources.tables.columns.cell_formats import BLANK_MARKERS, MARKERS, moment_in, quantity_in
from sourcewise.sources.tables.columns.quantities import Quantity
from sourcewise.sources.tables.dates import MIDNIGHT, Moment, has_short_year
from sourcewise.sources.tables.grid import Stored
from sourcewise.sources.tables.totals.labels import total_labels_among

MOST_CELLS_KEPT = 1000
LONGEST_PADDED_NUMBER = 3
TEXTS_THAT_SETTLE_A_COLUMN = 1000
SENTINELS = frozenset(
    f"-{digits}{fraction}"
    for digits, fractions in (("99", [".9", ".99"]), ("999", ["", ".0", ".00", ".9"]), ("9999", ["", ".0", ".9"]))
    for fraction in fractions
)
"""What instruments and surveys write for a missing number."""


def _every_line(pattern: str) -> re.Pattern[str]:
    """Return a pattern that checks a whole chunk at once, if each cell ends with a line break."""
    return re.compile(rf"(?:(?:{pattern})\n)*+")


_PLAIN_INTEGERS = _every_line(r"0|-?[1-9][0-9]{0,17}")
_PLAIN_DECIMALS = _every_line(r"-?(?:0|[1-9][0-9]{0,14})(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?")
_GROUPED_NUMBERS = _every_line(r"0|-?[1-9][0-9]{0,2}(?:[.,][0-9]{3}|[0-9]{1,15})?")
_GROUPED_EXAMPLES = [
    re.compile(rf"^-?{form}$", re.MULTILINE) for form in (r"\d+\.\d+", r"\d+,\d+", r"\d+[.,]\d+0", r"[1-9]\d*")
]
_PLAIN_DATES = _every_line(r"[12][0-9]{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])")
_SHAPES = {
    "serial": _every_line(r"(?:1[89]|[2-4][0-9]|5[0-8])[0-9]{3}(?:[.,][0-9]+)?"),  # the days of 1949 to 2061
    "epoch": _every_line(r"(?:[6-9]|1[0-9]|2[0-4])[0-9]{8}(?:[0-9]{3}|\.[0-9]+)?"),  # the seconds of 1989 to 2049
    "parts": _every_line(r"[vV]?[0-9]+(?:[.:][0-9]+)*"),
}
_LARGE_NEGATIVE = re.compile(r"^-[0-9]{3}|^-[5-9][0-9]", re.MULTILINE)
_PADDED = re.compile(r"0[0-9]+(?:\.[0-9]+)?")
_LONG_CODE = re.compile(r"[0-9]{19,}|\+[0-9 ]{8,}")


@dataclass
class Conventions:
    """The cells of one type, and which conventions (decimal marks, or orders of day and month) they all allow."""

    allowed: set[str]
    count: int = 0
    two_way: str = ""
    """The first cell that has a different meaning under each convention."""

    def add(self, text: str, meanings: dict[str, Any]) -> None:
        self.count += 1
        if len(meanings) == 1:
            self.allowed &= meanings.keys()
        elif not self.two_way and len(set(meanings.values())) > 1:
            self.two_way = text

    @property
    def proven(self) -> str | None:
        return next(iter(self.allowed)) if len(self.allowed) == 1 else None


@dataclass
class Profile:
    """Counts are of the distinct cells in each chunk."""

    is_verbatim: bool = False
    is_empty: bool = True
    is_plain: bool = True
    shapes: set[str] = field(default_factory=lambda: set(_SHAPES))
    """The names of the patterns that every cell fits."""
    widths: set[int] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)
    """Its first distinct cells."""
    markers: set[str] = field(default_factory=set)
    total_labels: set[str] = field(default_factory=set)
    texts: int = 0
    word: str = ""
    """The first cell that is neither a number nor a date, or else the first such with a digit in it."""

    numbers: Conventions = field(default_factory=lambda: Conventions({".", ","}))
    first_number: str = ""
    units: Counter[str] = field(default_factory=Counter)
    unit_examples: dict[str, str] = field(default_factory=dict)
    is_grouped: bool = True
    has_fractions: bool = False
    has_bare_integers: bool = False
    has_group_ending_in_zero: bool = False
    has_large_negatives: bool = False
    sentinels: set[str] = field(default_factory=set)
    marked: str = ""
    """The first number that has a footnote's mark."""
    letter_marks: int = 0
    padded: str = ""
    """The longest whole part of a number that starts with a zero."""
    has_long_codes: bool = False

    dates: Conventions = field(default_factory=lambda: Conventions({"dmy", "mdy"}))
    first_date: str = ""
    short_years: set[int] = field(default_factory=set)
    full_years: set[int] = field(default_factory=set)
    offsets: set[int] = field(default_factory=set)
    has_times: bool = False
    """Other than midnight."""

    def add(self, cells: Sequence[str]) -> None:
        distinct = dict.fromkeys(cells)
        distinct.pop("", None)
        if not distinct:
            return
        self.is_empty = False
        self._set_aside(distinct, self.markers, distinct.keys() & (BLANK_MARKERS if self.is_verbatim else MARKERS))
        # The word "Total" must not turn a column of years into text.
        self._set_aside(distinct, self.total_labels, total_labels_among(distinct))
        if distinct:
            self._add_values(distinct.keys())

    @staticmethod
    def _set_aside(distinct: dict[str, None], kept: set[str], cells: Collection[str]) -> None:
        kept.update(cells)
        for cell in cells:
            del distinct[cell]

    def _add_values(self, cells: Collection[str]) -> None:
        lines = "\n".join([*cells, ""])
        if lines.count("\n") != len(cells):
            lines = "a cell of several lines fits no pattern"
        self.shapes = {name for name in self.shapes if _SHAPES[name].fullmatch(lines)}
        if "parts" in self.shapes:
            self.widths.update(map(len, cells))
        if len(self.kept) < MOST_CELLS_KEPT:
            self.kept.update(list(cells)[:MOST_CELLS_KEPT])
        if self._is_surely_text():
            self.texts += len(cells)
            return
        self._note_sentinels(cells, lines)
        is_grouped = bool(_GROUPED_NUMBERS.fullmatch(lines))
        self.is_grouped &= is_grouped
        if self._add_plain_numbers(cells, lines) or self._add_plain_dates(cells, lines):
            return
        self.is_plain = False
        if is_grouped and all(type(cell) is str for cell in cells):
            self._add_grouped_numbers(len(cells), lines)
            return
        for cell in cells:
            self._add_cell(cell)

    def _add_grouped_numbers(self, count: int, lines: str) -> None:
        """Profile numbers with grouped digits. One cell of each form says all that the others would."""
        examples = {found[0] for found in (form.search(lines) for form in _GROUPED_EXAMPLES) if found}
        for cell in sorted(examples, key=lines.index):
            self._add_cell(cell)
        self.numbers.count += count - len(examples)

    def _is_surely_text(self) -> bool:
        if self.has_long_codes or len(self.padded) > LONGEST_PADDED_NUMBER:
            return True
        return self.texts > max(TEXTS_THAT_SETTLE_A_COLUMN, 10 * (self.numbers.count + self.dates.count))

    def _note_sentinels(self, cells: Collection[str], lines: str) -> None:
        if self.has_large_negatives or "\n-" not in f"\n{lines}":
            return
        self.sentinels.update(SENTINELS.intersection(cells))
        others = "\n".join(cell for cell in cells if cell not in SENTINELS)
        self.has_large_negatives = bool(_LARGE_NEGATIVE.search(others))

    def _add_plain_numbers(self, cells: Collection[str], lines: str) -> bool:
        if _PLAIN_INTEGERS.fullmatch(lines):
            self.has_bare_integers |= lines != "0\n"
        elif _PLAIN_DECIMALS.fullmatch(lines):
            self.has_fractions = True
            if any("." in cell and not isinstance(cell, Stored) for cell in cells):
                self.numbers.allowed &= {"."}
        else:
            return False
        self.numbers.count += len(cells)
        self.first_number = self.first_number or min(cells)
        if lines != "0\n":
            self.units[""] += len(cells)
        return True

    def _add_plain_dates(self, cells: Collection[str], lines: str) -> bool:
        if not _PLAIN_DATES.fullmatch(lines):
            return False
        self.dates.count += len(cells)
        self.first_date = self.first_date or min(cells)
        self.full_years.update((int(min(cells)[:4]), int(max(cells)[:4])))
        return True

    def _add_cell(self, cell: str) -> None:
        if _LONG_CODE.fullmatch(cell):
            self.has_long_codes = True
            return
        if isinstance(cell, Stored):
            self.numbers.count += 1
            self.first_number = self.first_number or cell
            self.units[""] += 1
            self.has_fractions |= not cell.lstrip("-").isdigit()
            return
        quantity = quantity_in(cell, is_verbatim=self.is_verbatim)
        moment = None if quantity else moment_in(cell, is_verbatim=self.is_verbatim)
        if quantity:
            self._add_quantity(cell, quantity)
        elif moment:
            self._add_moment(cell, moment)
        elif _PADDED.fullmatch(cell) and (cell.isdigit() or not self.is_verbatim):
            self.numbers.count += 1
            self.has_fractions |= "." in cell
            self.padded = max(self.padded, cell.partition(".")[0], key=len)
        else:
            self.texts += 1
            if not self.word or (has_digits(cell) and not has_digits(self.word)):
                self.word = cell

    def _add_quantity(self, cell: str, quantity: Quantity) -> None:
        self.numbers.add(cell, quantity.values)
        self.first_number = self.first_number or cell
        values = set(quantity.values.values())
        if cell != "0":  # nothing is the same in every unit
            self.units[quantity.unit] += 1
            self.unit_examples.setdefault(quantity.unit, cell)
        if len(values) > 1:
            self.has_group_ending_in_zero |= max(map(abs, values)) % 10 == 0
        elif all(isinstance(value, float) for value in quantity.values.values()):
            self.has_fractions = True
        elif len(quantity.values) > 1 and any(values):
            self.has_bare_integers = True
        if quantity.has_symbol_mark or quantity.has_letter_mark:
            self.marked = self.marked or cell
            self.letter_marks += quantity.has_letter_mark

    def _add_moment(self, cell: str, moment: Moment) -> None:
        self.dates.add(cell, moment.dates)
        self.first_date = self.first_date or cell
        date = next(iter(moment.dates.values()))
        if has_short_year(cell):
            self.short_years.add(int(date[2:4]))
        else:
            self.full_years.add(int(date[:4]))
        if moment.offset_minutes is not None:
            self.offsets.add(moment.offset_minutes)
        self.has_times |= bool(moment.fraction) or " " in date.removesuffix(MIDNIGHT)


def has_digits(text: str) -> bool:
    """Tell whether a text has any digit."""
    return any(map(str.isdigit, text))
