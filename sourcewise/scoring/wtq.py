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
_LOOK_ALIKES = str.maketrans({**dict.fromkeys("‘’´`", "'"), **dict.fromkeys("“”", '"'), **dict.fromkeys("‐‑‒–—−", "-")})
_CITATION = re.compile(r"(?:(?<=.)\[[^\]]*\]|\[\d+\]|[•♦†‡*#+])$", re.DOTALL)
_ASIDE = re.compile(r"(?<=.) \([^)]*\)$", re.DOTALL)
_DATE = re.compile(r"(\d+|xx|xxxx)-(\d+|xx)-(\d+|xx)")


class _Value(NamedTuple):
    text: str
    amount: float | tuple[int, ...] | None
    """A number, or a date's year, month and day with -1 for unknown."""


def wtq_accuracy(example: Any, prediction: Any, trace: Any = None) -> float:
    """As many distinct values as the gold answer, and a match for each of its values: as text, number or date."""
    texts = gold_of(example)
    # Only the test split comes with canonical forms.
    canonical = example.get("canonical") or [str(meaning(text)) for text in texts]
    gold = _distinct([_value(text, form) for text, form in zip(texts, canonical, strict=True)])
    predicted = _distinct([_value(text, text) for text in predicted_by(prediction)])
    return float(len(gold) == len(predicted) and all(any(_match(one, other) for other in predicted) for one in gold))


def _distinct(values: list[_Value]) -> list[_Value]:
    return list({value.text if value.amount is None else value.amount: value for value in reversed(values)}.values())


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
    with suppress(ValueError):
        if "_" not in text and math.isfinite(number := float(text)):
            return number
    if not (date := _DATE.fullmatch(text.lower())):
        return None
    year, month, day = (int(part) if part.isdigit() else -1 for part in date.groups())
    if month == day == -1:
        return None if year == -1 else float(year)
    return (year, month, day) if month in (-1, *range(1, 13)) and day in (-1, *range(1, 32)) else None


def _normalised(text: str) -> str:
    text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if unicodedata.category(letter) != "Mn")
    text, before = text.translate(_LOOK_ALIKES), None
    while text != before:
        before = text
        text = _ASIDE.sub("", _CITATION.sub("", text.strip()).strip()).strip()
        if len(text) > 1 and text[0] == text[-1] == '"' and text.count('"') == 2:
            text = text[1:-1]
    return one_line(text.removesuffix(".")).lower()
