"""Metrics for answers that are lists of entities."""

import unicodedata
from typing import Any

from sourcewise.core.text import one_line
from sourcewise.scoring.examples import gold_of, predicted_by


def hits_at_1(example: Any, prediction: Any, trace: Any = None) -> float:
    """Whether the first value is a gold answer. One that merely contains a gold answer is wrong."""
    gold, predicted = _names(gold_of(example)), _names(predicted_by(prediction))
    return float(predicted[0] in gold if predicted else not gold)


def set_f1(example: Any, prediction: Any, trace: Any = None) -> float:
    """The F1 of the two sets. Where a question has several readings, the best counts."""
    predicted = set(_names(predicted_by(prediction)))
    readings = [set(_names(answers)) for answers in example.get("alternatives") or [gold_of(example)]]
    return max(
        2 * len(gold & predicted) / (len(gold) + len(predicted)) if gold or predicted else 1.0 for gold in readings
    )


def lenient_hits_at_1(example: Any, prediction: Any, trace: Any = None) -> float:
    """StructGPT's own measure: whether a gold answer occurs anywhere in the reply. Listing everything wins it."""
    reply = " ".join(_names(predicted_by(prediction)))
    return float(any(name in reply for name in _names(gold_of(example))))


def _names(values: list[str]) -> list[str]:
    return [one_line(unicodedata.normalize("NFKC", value)).casefold() for value in values]
