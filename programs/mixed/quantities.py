"""Amounts with their units and precision, and checking figures against those that a source gave."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

SCALES = {"one": 0, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
MOST_MISREAD = Decimal("0.01")
_FIGURE = re.compile(r"\d+(?:(?:[.,'’\u00a0\u202f]| (?=\d{3}\b))\d+)*")


@dataclass(frozen=True)
class Quantity:
    """`precision` is the place value of the last digit that its source gave; 0 if it is exact."""

    amount: Decimal
    unit: str = ""
    precision: Decimal = Decimal(0)

    @classmethod
    def stated(cls, value: Decimal, scale: str, unit: str, text: str) -> "Quantity | None":
        """The quantity that a model has read in `text`; None if the text has figures, and none with these digits."""
        amount, figures = value.scaleb(SCALES[scale]), digits_in(text)
        own = _significant(f"{value:f}")
        matching = [each for each in figures if _significant(each) == own]
        matching.sort(key=lambda each: each != digits_in(f"{value:f}")[0])  # $2.02 million is not the year 2020
        if figures and not matching:
            return None
        place = amount.adjusted() + 1 - len(matching[0].lstrip("0")) if matching and amount else 0
        return cls(amount, unit.strip(), Decimal(1).scaleb(place))

    @classmethod
    def stored(cls, value: Decimal, sample: Decimal, read: Decimal, scale: str, unit: str) -> "Quantity | None":
        """A source's number, at the scale at which a model has read `sample`, another of its column.

        It is exact, unless it is kept in thousands or more. None if the model's reading has other digits.
        """
        amount = read.scaleb(SCALES[scale])
        power = round((amount / sample).log10()) if amount * sample > 0 else SCALES[scale]
        if abs(sample.scaleb(power) - amount) > abs(amount) * MOST_MISREAD:
            return None
        place = min(int(value.normalize().as_tuple().exponent), 0) + power
        return cls(value.scaleb(power), unit.strip(), Decimal(1).scaleb(place) if power else Decimal(0))

    def __str__(self) -> str:
        return f"{self.amount.normalize():,f} {self.unit}".strip()


def digits_in(text: str) -> list[str]:
    """The digits of each figure, whatever marks divide them."""
    return [re.sub(r"\D", "", figure) for figure in _FIGURE.findall(text)]


def unfounded_figures(text: str, sources: Iterable[str]) -> list[str]:
    """The figures in `text` that no source gives, at any scale or rounding."""
    known = [
        part for each in sources for figure in _FIGURE.findall(each) for part in (figure, *re.split(r",? ", figure))
    ]
    return [figure for figure in _FIGURE.findall(text) if not any(_rounds_to(each, figure) for each in known)]


def _significant(figure: str) -> str:
    return re.sub(r"\D", "", figure).strip("0")


def _rounds_to(exact: str, rounded: str) -> bool:
    digits, wanted = _significant(exact), _significant(rounded)
    if not 1 < len(wanted) < len(digits):  # rounded to one digit, nearly any figure would pass
        return digits == wanted
    return (
        _significant(str(Decimal(digits[:25]).scaleb(len(wanted) - len(digits[:25])).to_integral(ROUND_HALF_UP)))
        == wanted
    )
