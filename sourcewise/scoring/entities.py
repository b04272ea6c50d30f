"""Strict metrics for answers that are lists of entities. A reply that merely contains a gold string is wrong."""

import unicodedata
from typing import Any

from sourcewise.core.text import one_line
from sourcewise.scoring.examples import gold_of, predicted_by


def hits_at_1(example: Any, prediction: Any, trace: Any = None) -> float:
    """Whether the first value is a gold answer."""
    gold, predicted = _names(gold_of(example)), _names(predicted_by(prediction))
    return float(predicted[0] in gold if predicted else not gold)


def set_f1(example: Any, prediction: Any, trace: Any = None) -> float:
    gold, predicted = set(_names(gold_of(example))), set(_names(predicted_by(prediction)))
    return 2 * len(gold & predicted) / (len(gold) + len(predicted)) if gold or predicted else 1.0


def _names(values: list[str]) -> list[str]:
    return [one_line(unicodedata.normalize("NFKC", value)).casefold() for value in values]
