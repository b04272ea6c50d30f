"""The number in a gold answer or a prediction, with its sign and unit. Only metrics read figures by rule."""

import re
from decimal import Decimal
from typing import NamedTuple

from sourcewise.core.text import NUMBER_WORDS, STOPWORDS, words
from sourcewise.scoring.units import UNIT, Unit, may_be_same, unit_named
from sourcewise.sources.tables.numbers import read_number

_SCALES = {"thousand": 3, "k": 3, "million": 6, "mn": 6, "m": 6, "billion": 9, "bn": 9, "trillion": 12}
_SCALE = r" ?(?:thousand|k|million|mn|billion|bn|trillion)\b|m\b"
_CURRENCY = r"(?:US|[ARC]|HK|NZ)?\$|[€£¥₹]|USD|EUR|GBP|JPY|CHF"
_MINUS = r"[-−–]|(?:minus|negative) "
FIGURE = re.compile(
    rf"(?<![\w.,-])(?P<sign>{_MINUS})?(?:(?P<before>{_CURRENCY}) ?(?P<inner_sign>[-−])?)?"
    rf"(?P<digits>\d++(?:[.,]\d++)*+)(?P<scale>{_SCALE})?(?: ?(?P<after>{UNIT}))?(?!\w)",
    re.IGNORECASE,
)
_SPELLED = re.compile(
    rf"\b(?P<sign>minus |negative )?(?P<word>(?a:{'|'.join(NUMBER_WORDS)}))(?: (?P<after>{UNIT}))?(?!\w)", re.IGNORECASE
)
_COUNT_NOUN = re.compile(r" [^\W\d_]+(?:[ -][^\W\d_]+)?")
_CHANGES_A_NUMBER = re.compile(
    r"(?:hundred|thousand|[mb]illion|trillion|dozen|lakh|crore|third|quarter|fifth|tenth)s?"
    r"|grand|mil|half|halves|plus|less|fewer|below|above|[ap]m|bce?"
)
_YEAR = re.compile(r"\b(?:in|for|of|since|during|by|year|[A-Z]\w+) (?:19|20)\d\d$")
_DECIMALS = re.compile(r"[.,](\d+)[^\deE]*$")


class Figure(NamedTuple):
    """A number as it was written: "$4.2 million" has the amount 4.2, one decimal and the scale 6."""

    amount: int | float
    unit: Unit = frozenset()
    decimals: int = 0
    scale: int = 0

    @property
    def value(self) -> int | float:
        """The amount times its scale."""
        if not self.scale:
            return self.amount
        return float(Decimal(str(self.amount)).scaleb(self.scale))

    def equals(self, other: "Figure") -> bool:
        """Return whether the two have the same value, in units that may be the same."""
        return self.value == other.value and may_be_same(self.unit, other.unit)

    def contradicts(self, other: "Figure") -> bool:
        """Return whether the two have the same digits, with another sign, scale or unit."""
        if abs(self.amount) != abs(other.amount):
            return False
        is_rescaled = bool(self.scale and other.scale) and self.scale != other.scale
        return self.amount != other.amount or is_rescaled or not may_be_same(self.unit, other.unit)


def figure_of(text: str) -> Figure | None:
    """Return the figure that is the whole of `text`, such as "(1,200)", "$4.2 million" or "-4 degrees"."""
    plain = _plain_figure(text)
    if plain:
        return plain
    is_bracketed = text.startswith("(") and text.endswith(")")
    found = FIGURE.fullmatch(text[1:-1] if is_bracketed else text)
    if not found:
        return None
    figure = figure_at(found)
    if figure and is_bracketed:
        return figure._replace(amount=-abs(figure.amount))
    return figure


def count_of(text: str) -> Figure | None:
    """Return the figure of a count such as "12 customers", with the noun in place of a unit.

    The noun is in lower case, since "12 Monkeys" and "5 March" are names.
    """
    found = FIGURE.match(text)
    if not found:
        return None
    noun = text[found.end() :]
    if not _COUNT_NOUN.fullmatch(noun) or not noun.islower():
        return None
    if any(word in STOPWORDS or _CHANGES_A_NUMBER.fullmatch(word) for word in words(noun)):
        return None
    figure = figure_at(found)
    if not figure or figure.unit:
        return None
    return figure._replace(unit=frozenset({noun.strip()}))


def figures_in(text: str) -> list[Figure]:
    """Return every figure in a text that is written in digits."""
    whole = figure_of(text.strip())
    if whole:
        return [whole]
    return list(filter(None, map(figure_at, FIGURE.finditer(text))))


def figure_in(text: str) -> Figure | None:
    """Return the one figure in a phrase such as "about $4.2 million in 2023"; None if it has none, or several."""
    whole = figure_of(text.strip().removesuffix("."))
    if whole:
        return whole
    matches = list(FIGURE.finditer(text))
    besides_years = [match for match in matches if not _YEAR.search(text[: match.end()])]
    if besides_years:
        matches = besides_years
    figures = list(filter(None, map(figure_at, matches)))
    if not matches:
        figures = _spelled_figures(text)
    if len(figures) < len(matches) or len({figure.value for figure in figures}) != 1:
        return None
    return max(figures, key=lambda figure: bool(figure.unit))


def figure_at(found: re.Match[str]) -> Figure | None:
    """Return the figure that `FIGURE` has found, unless its digits are a code or a version."""
    plain = _plain_figure(found["digits"])
    if not plain:
        return None
    sign = -1 if found["sign"] or found["inner_sign"] else 1
    unit = unit_named(found["after"] or "")
    if found["before"]:
        currency = unit_named(found["before"])
        unit = (currency & unit) or currency  # "$5 USD" says which dollar
    scale = _SCALES.get((found["scale"] or "").strip().lower(), 0)
    return Figure(sign * plain.amount, unit, plain.decimals, scale)


def _plain_figure(text: str) -> Figure | None:
    number = read_number(text)
    if not number:
        return None
    amount = next(iter(number.values.values()))
    decimals = 0
    if isinstance(amount, float):
        written = _DECIMALS.search(text)
        if written:
            decimals = len(written[1])
        else:
            exponent = int(Decimal(str(amount)).as_tuple().exponent)
            decimals = max(-exponent, 0)
    return Figure(amount, unit_named(number.unit), decimals)


def _spelled_figures(text: str) -> list[Figure]:
    """Return the numbers below a hundred that are written in words; none if the text has a larger one."""
    if not {"hundred", *_SCALES}.isdisjoint(words(text)):
        return []
    figures = []
    for found in _SPELLED.finditer(text):
        amount = NUMBER_WORDS[found["word"].casefold()]
        figures.append(Figure(-amount if found["sign"] else amount, unit_named(found["after"] or "")))
    return figures
