"""The official matching rules of WikiTableQuestions (Pasupat and Liang, 2015)."""

import math
import re
import unicodedata
from contextlib import suppress
from typing import Any, NamedTuple

from sourcewise.core.text import one_line
from sourcewise.scoring.denotation import meaning
from sourcewise.scoring.examples import gold_of, predicted_by

TOLERANCE = 1e-6
UNKNOWN = -1
"""In place of a part of a date that is written as `xx`."""
_LOOK_ALIKES = str.maketrans({**dict.fromkeys("‘’´`", "'"), **dict.fromkeys("“”", '"'), **dict.fromkeys("‐‑‒–—−", "-")})
_CITATION = re.compile(r"(?:(?<=.)\[[^\]]*\]|\[\d+\]|[•♦†‡*#+])$", re.DOTALL)
_ASIDE = re.compile(r"(?<=.) \([^)]*\)$", re.DOTALL)
_DATE = re.compile(r"(\d+|xx|xxxx)-(\d+|xx)-(\d+|xx)")


class _Value(NamedTuple):
    text: str
    amount: float | tuple[int, ...] | None
    """A number, or a date's year, month and day."""


def wtq_accuracy(example: Any, prediction: Any, trace: Any = None) -> float:
    """Score whether there are as many distinct values as gold ones, and each of those is matched.

    Two values match as text, as numbers or as dates.
    """
    texts = gold_of(example)
    # Only the test split comes with canonical forms.
    canonical = example.get("canonical") or [str(meaning(text)) for text in texts]
    gold = _distinct([_value(text, form) for text, form in zip(texts, canonical, strict=True)])
    predicted = _distinct([_value(text, text) for text in predicted_by(prediction)])
    if len(gold) != len(predicted):
        return 0.0
    for wanted in gold:
        if not any(_match(wanted, given) for given in predicted):
            return 0.0
    return 1.0


def _distinct(values: list[_Value]) -> list[_Value]:
    """Return the first value of each amount, and of each text that has none."""
    first: dict[Any, _Value] = {}
    for value in values:
        first.setdefault(value.text if value.amount is None else value.amount, value)
    return list(first.values())


def _match(gold: _Value, predicted: _Value) -> bool:
    if (
        isinstance(gold.amount, float)
        and isinstance(predicted.amount, float)
        and abs(gold.amount - predicted.amount) < TOLERANCE
    ):
        return True
    return gold.text == predicted.text or (gold.amount is not None and gold.amount == predicted.amount)


def _value(text: str, canonical: str) -> _Value:
    return _Value(_normalised(text), _amount(canonical or text))


def _amount(text: str) -> float | tuple[int, ...] | None:
    """Return the number or the date that a text is. A year alone is a number."""
    with suppress(ValueError):
        number = float(text)
        if "_" not in text and math.isfinite(number):
            return number
    date = _DATE.fullmatch(text.lower())
    if not date:
        return None
    year, month, day = (int(part) if part.isdigit() else UNKNOWN for part in date.groups())
    if month == day == UNKNOWN:
        return None if year == UNKNOWN else float(year)
    is_month = month == UNKNOWN or 1 <= month <= 12
    is_day = day == UNKNOWN or 1 <= day <= 31
    if is_month and is_day:
        return year, month, day
    return None


def _normalised(text: str) -> str:
    """Return a text in lower case, without accents, quotes around it, or citations and asides at its end."""
    text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if unicodedata.category(letter) != "Mn")
    text = text.translate(_LOOK_ALIKES)
    before = None
    while text != before:
        before = text
        text = _CITATION.sub("", text.strip())
        text = _ASIDE.sub("", text.strip()).strip()
        if len(text) > 1 and text[0] == text[-1] == '"' and text.count('"') == 2:
            text = text[1:-1]
    return one_line(text.removesuffix(".")).lower()
