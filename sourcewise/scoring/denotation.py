"""Whether an answer has exactly the gold values, however its numbers and dates are written."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from sourcewise.core.text import one_line
from sourcewise.scoring.cells import FEWEST_DECIMALS_ROUNDED_TO, MOST_DECIMALS_COMPARED, GoldCells, plain_text
from sourcewise.scoring.examples import gold_values, is_official, is_scored_by_sql, predicted_by
from sourcewise.scoring.figures import figure_in
from sourcewise.scoring.gold import given_table, gold_tables
from sourcewise.scoring.listings import listings
from sourcewise.scoring.tables import Table, rows_by_kind, same_table
from sourcewise.scoring.versions import mistakes_a_version
from sourcewise.sources.tables.numbers import read_number


def denotation(example: Any, prediction: Any, trace: Any = None) -> float:
    """Score whether the rows are the same, in order where that counts. "Not found" matches an empty gold answer."""
    if is_official(example):
        return float(same_values(gold_values(example), predicted_by(prediction)))
    given = given_table(example, prediction, may_be_sql=is_scored_by_sql(example))
    if given is None:
        return 0.0
    golds = gold_tables(example)
    return float(gives_exactly(golds, given) and not mistakes_a_version(example, golds[0], given))


def gives_exactly(golds: Sequence[Table], given: Table) -> bool:
    """Return whether the answer is one of the gold tables, or its text spells one."""
    if any(same_table(gold, given) for gold in golds):
        return True
    # Cutting up both sides would make "3, 5" the same as "5, 3", so a text is cut only to meet a known structure.
    as_stated, *readings = golds
    structured = [as_stated] + [reading for reading in readings if rows_by_kind(reading).is_structured]
    return any(same_table(gold, spelled) for spelled in listings(given) for gold in structured)


def number(example: Any, prediction: Any, trace: Any = None) -> float:
    """Score whether the one figure in the answer is a gold number, in no other unit. The answer may be a sentence."""
    said = figure_in(" ".join(predicted_by(prediction)))
    return float(said is not None and GoldCells(gold_values(example)).find_figure(said) is not None)


def same_values(gold: Sequence[str], given: Iterable[str]) -> bool:
    """Return whether the two are the same set of values, whatever their order, rows and units."""
    wanted = meanings(gold)
    found = meanings(given)
    if len(gold) == 1 and len(found) > 1 and not read_number(gold[0]):
        wanted = meanings(re.split(r"[,;]", gold[0]))
    return wanted == {_as_rounded(value, wanted) for value in found}


def meanings(texts: Iterable[str]) -> set[str | float]:
    """Return the `meaning` of each text that is not blank."""
    return {meaning(text) for text in texts if text.strip()}


def meaning(text: str) -> str | float:
    """Return a text's number without its unit, or else one spelling of it."""
    read = read_number(one_line(text))
    if read:
        return round(next(iter(read.values.values())), MOST_DECIMALS_COMPARED)
    return plain_text(text)


def _as_rounded(value: str | float, wanted: set[str | float]) -> str | float:
    """Return the gold fraction that `value` rounds to, if there is one."""
    if isinstance(value, str) or value in wanted:
        return value
    for decimals in range(FEWEST_DECIMALS_ROUNDED_TO, MOST_DECIMALS_COMPARED):
        rounded = round(value + math.copysign(1e-9, value), decimals)
        if rounded in wanted and rounded % 1:
            return rounded
    return value
