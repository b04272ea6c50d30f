"""Whether an answer has exactly the gold values, however its numbers and dates are written."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from sourcewise.core.text import one_line
from sourcewise.scoring.examples import gold_values, predicted_by
from sourcewise.sources.tables.dates import read_date
from sourcewise.sources.tables.figures import figure_in
from sourcewise.sources.tables.numbers import read_number

DECIMALS_COMPARED = 6


def denotation(example: Any, prediction: Any, trace: Any = None) -> float:
    """The same set of values. "Not found" matches a gold answer that is empty."""
    return float(meanings(gold_values(example)) == meanings(predicted_by(prediction)))


def number(example: Any, prediction: Any, trace: Any = None) -> float:
    """Whether the one figure in the answer is a gold number. The answer may be a sentence."""
    said = figure_in(" ".join(predicted_by(prediction)))
    return float(said is not None and round(float(said), DECIMALS_COMPARED) in meanings(gold_values(example)))


def meanings(texts: Iterable[str]) -> set[str | float]:
    return {meaning(text) for text in texts if text.strip()}


def meaning(text: str) -> str | float:
    text = one_line(text)
    if read := read_number(text):
        return round(next(iter(read.values.values())), DECIMALS_COMPARED)
    dates = set(read_date(text).values())
    return dates.pop() if len(dates) == 1 else unicodedata.normalize("NFKC", text).casefold()
