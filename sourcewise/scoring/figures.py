"""The number in a gold answer or a prediction, such as "17 years". Only metrics read figures by rule."""

import re
from decimal import Decimal

from sourcewise.core.stopwords import NUMBER_WORDS
from sourcewise.core.text import words
from sourcewise.sources.tables.numbers import read_number

_SCALES = {"thousand": 3, "k": 3, "million": 6, "mn": 6, "billion": 9, "bn": 9, "trillion": 12}
FIGURE = re.compile(
    rf"(?<![\w.,-])([-−]?)[$€£¥]?(\d+(?:[.,]\d+)*)(?: ?({'|'.join(_SCALES)})\b|(?<=\d)(m)\b)?(?!\w)", re.IGNORECASE
)
_YEAR = re.compile(r"\b(?:in|for|of|since|during|by|year|[A-Z]\w+) (?:19|20)\d\d$")


def figure_in(text: str) -> Decimal | None:
    """The one figure in a phrase such as "about $4.2 million in 2023"; None if it has none, or several."""
    figures = list(FIGURE.finditer(text))
    figures = [each for each in figures if not _YEAR.search(text[: each.end()])] or figures
    if len(figures) == 1 and text.strip() == f"({figures[0][0]})":
        return figure_in(f"-{figures[0][0]}")
    spelled = {Decimal(NUMBER_WORDS[word]) for word in words(text) if word in NUMBER_WORDS}
    is_plain = {"hundred", *_SCALES}.isdisjoint(words(text))
    numbers = {_figure(each) for each in figures} or {number for number in spelled if is_plain}
    return numbers.pop() if len(numbers) == 1 else None


def _figure(found: re.Match[str]) -> Decimal | None:
    if not (read := read_number(found[2])):
        return None
    number = Decimal(str(next(iter(read.values.values())))).scaleb(
        _SCALES.get((found[3] or "").lower(), 6 * bool(found[4]))
    )
    return -number if found[1] else number
