"""Metrics for answers that are lists of entities."""

import unicodedata
from typing import Any

from sourcewise.core.text import one_line
from sourcewise.scoring.examples import gold_of, predicted_by


def hits_at_1(example: Any, prediction: Any, trace: Any = None) -> float:
    """Score whether the first value is a gold answer. One that merely contains a gold answer is wrong."""
    gold = _names(gold_of(example))
    predicted = _names(predicted_by(prediction))
    if not predicted:
        return float(not gold)
    return float(predicted[0] in gold)


def set_f1(example: Any, prediction: Any, trace: Any = None) -> float:
    """Return the F1 of the two sets. Where a question has several readings, the best counts."""
    predicted = set(_names(predicted_by(prediction)))
    readings = example.get("alternatives") or [gold_of(example)]
    return max(_f1(set(_names(answers)), predicted) for answers in readings)


def lenient_hits_at_1(example: Any, prediction: Any, trace: Any = None) -> float:
    """Score whether a gold answer occurs anywhere in the reply, as StructGPT does. Listing everything wins it."""
    reply = " ".join(_names(predicted_by(prediction)))
    return float(any(name in reply for name in _names(gold_of(example))))


def _names(values: list[str]) -> list[str]:
    return [one_line(unicodedata.normalize("NFKC", value)).casefold() for value in values]


def _f1(gold: set[str], predicted: set[str]) -> float:
    if not gold and not predicted:
        return 1.0
    return 2 * len(gold & predicted) / (len(gold) + len(predicted))
