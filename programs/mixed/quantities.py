"""Amounts with their units and precision, and checking figures against those that a source gave."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

SCALES = {"one": 0, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
"""Each scale's power of ten."""
MOST_DIGITS_ROUNDED = 25
MOST_MISREAD = Decimal("0.01")
_FIGURE = re.compile(r"\d+(?:(?:[.,'’\u00a0\u202f]| (?=\d{3}\b))\d+)*")


@dataclass(frozen=True)
class Quantity:
    """An amount, with its unit and how precisely it is known."""

    amount: Decimal
    unit: str = ""
    precision: Decimal = Decimal(0)
    """The place value of the last digit that its source gave; 0 if it is exact."""

    @classmethod
    def stated(cls, value: Decimal, scale: str, unit: str, text: str) -> "Quantity | None":
        """Return the quantity that a model has read in `text`; None if the text's figures all have other digits."""
        amount = value.scaleb(SCALES[scale])
        written = f"{value:f}"
        figures = digits_in(text)
        matching = [figure for figure in figures if _significant(figure) == _significant(written)]
        if figures and not matching:
            return None

        last_place = 0
        if matching and amount:
            # The very same digits go first: $2.02 million is not the year 2020.
            digits = digits_in(written)[0]
            figure = digits if digits in matching else matching[0]
            last_place = amount.adjusted() + 1 - len(figure.lstrip("0"))
        return cls(amount, unit.strip(), Decimal(1).scaleb(last_place))

    @classmethod
    def stored(cls, value: Decimal, sample: Decimal, read: Decimal, scale: str, unit: str) -> "Quantity | None":
        """Return a source's number, at the scale at which a model has `read` `sample`, another of its column.

        It is exact, unless it is kept in thousands or more. Return None if the model's reading has other digits.
        """
        amount_read = read.scaleb(SCALES[scale])
        power = SCALES[scale]
        if amount_read * sample > 0:
            power = round((amount_read / sample).log10())
        if abs(sample.scaleb(power) - amount_read) > abs(amount_read) * MOST_MISREAD:
            return None

        precision = Decimal(0)
        if power:
            last_place = min(int(value.normalize().as_tuple().exponent), 0) + power
            precision = Decimal(1).scaleb(last_place)
        return cls(value.scaleb(power), unit.strip(), precision)

    def __str__(self) -> str:
        return f"{self.amount.normalize():,f} {self.unit}".strip()


def digits_in(text: str) -> list[str]:
    """Return the digits of each figure, whatever marks divide them."""
    return [re.sub(r"\D", "", figure) for figure in _FIGURE.findall(text)]


def unfounded_figures(text: str, sources: Iterable[str]) -> list[str]:
    """Return the figures in `text` that no source gives: as they are, rounded, in thousands, or as a percentage."""
    known = []
    for source in sources:
        for figure in _FIGURE.findall(source):
            # "12 345" may be one figure or two.
            known += [figure, *re.split(r",? ", figure)]
    unfounded = []
    for found in _FIGURE.finditer(text):
        figure = found[0]
        is_percentage = text[found.end() :].lstrip().startswith("%")
        if is_percentage and any(figure in _whole_percentages(exact) for exact in known):
            continue
        if not any(_rounds_to(exact, figure) and _is_to_scale(exact, figure, is_percentage) for exact in known):
            unfounded.append(figure)
    return unfounded


def _whole_percentages(exact: str) -> list[str]:
    """Return what a share or a percentage with decimals rounds to: 0.297 and 29.7 are both 30%."""
    if not re.fullmatch(r"\d+\.\d+", exact):
        return []
    return [f"{Decimal(exact).scaleb(power).to_integral(ROUND_HALF_UP):f}" for power in (0, 2)]


def _is_to_scale(exact: str, figure: str, is_percentage: bool) -> bool:
    """Tell whether two figures with the same digits are one amount: 1,200 may be 1.2 thousand, but is never 12."""
    digits = _significant(figure)
    if not digits:
        return True
    shift = _magnitude(figure, is_percentage) - _magnitude(exact, is_percentage)
    if is_percentage:
        return shift in (0, 2)
    # Nearly any result holds a lone digit, as in a date, and that is no ground for so many thousands.
    return shift % 3 == 0 and (shift <= 0 or len(digits) > 1)


def _magnitude(figure: str, is_share: bool) -> int:
    """Return the power of ten of a figure's first digit. 1.200 is taken for twelve hundred, unless it is a share."""
    *groups, last = re.split(r"\D", figure)
    has_decimals = bool(groups) and (is_share or len(last) != 3 or len(groups[0]) > 3 or not int(groups[0]))
    decimals = len(last) if has_decimals else 0
    return len(re.sub(r"\D", "", figure).lstrip("0")) - 1 - decimals


def _significant(figure: str) -> str:
    return re.sub(r"\D", "", figure).strip("0")


def _rounds_to(exact: str, rounded: str) -> bool:
    """Tell whether one figure's significant digits are the other's, rounded."""
    digits = _significant(exact)
    wanted = _significant(rounded)
    # Rounded to one digit, nearly any figure would pass.
    if not 1 < len(wanted) < len(digits):
        return digits == wanted
    digits = digits[:MOST_DIGITS_ROUNDED]
    shortened = Decimal(digits).scaleb(len(wanted) - len(digits)).to_integral(ROUND_HALF_UP)
    return _significant(str(shortened)) == wanted
