"""Whether an answer has exactly the gold values, however its numbers and dates are written."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from sourcewise.core.text import one_line
from sourcewise.scoring.examples import gold_values, predicted_by
from sourcewise.scoring.figures import figure_in
from sourcewise.sources.tables.dates import read_date
from sourcewise.sources.tables.numbers import read_number

DECIMALS_COMPARED = 6
FEWEST_DECIMALS_ROUNDED_TO = 2
_MIDNIGHT = re.compile(r"[ T]00:00(:00)?$")
_SYNONYMS = {"true": "yes", "false": "no"}


def denotation(example: Any, prediction: Any, trace: Any = None) -> float:
    """The same set of values. "Not found" matches a gold answer that is empty."""
    return float(same_values(gold_values(example), predicted_by(prediction)))


def same_values(gold: Sequence[str], given: Iterable[str]) -> bool:
    """People round their figures, and write a list in one cell with commas."""
    wanted, found = meanings(gold), meanings(given)
    if len(gold) == 1 and len(found) > 1 and not read_number(gold[0]):
        wanted = meanings(re.split(r"[,;]", gold[0]))
    return wanted == {_as_rounded(value, wanted) for value in found}


def _as_rounded(value: str | float, wanted: set[str | float]) -> str | float:
    """The gold fraction that `value` rounds to, if there is one."""
    if isinstance(value, str) or value in wanted:
        return value
    for decimals in range(FEWEST_DECIMALS_ROUNDED_TO, DECIMALS_COMPARED):
        if (rounded := round(value + math.copysign(1e-9, value), decimals)) in wanted and rounded % 1:
            return rounded
    return value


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
    dates = {_MIDNIGHT.sub("", date) for date in read_date(text).values()}
    folded = unicodedata.normalize("NFKC", text).casefold()
    return dates.pop() if len(dates) == 1 else _SYNONYMS.get(folded, folded)
