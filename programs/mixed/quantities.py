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
    """Return the figures in `text` that no source gives, at any scale or rounding."""
    known = []
    for source in sources:
        for figure in _FIGURE.findall(source):
            # "12 345" may be one figure or two.
            known += [figure, *re.split(r",? ", figure)]
    return [figure for figure in _FIGURE.findall(text) if not any(_rounds_to(exact, figure) for exact in known)]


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
