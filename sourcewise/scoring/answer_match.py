"""Whether a result gives the gold answer as a person would judge it, whatever its columns."""

import math
from collections.abc import Iterable
from typing import Any

from sourcewise.scoring.cells import GoldCells, kind_of, value_of
from sourcewise.scoring.denotation import gives_exactly
from sourcewise.scoring.examples import is_scored_by_sql
from sourcewise.scoring.figures import Figure, count_of
from sourcewise.scoring.gold import given_table, gold_tables
from sourcewise.scoring.listings import listings
from sourcewise.scoring.tables import EMPTY, Row, Table, same_table
from sourcewise.scoring.units import PERCENT
from sourcewise.scoring.versions import mistakes_a_version

MOST_CELLS_JOINED = 3
MOST_LOST_BY_ROUNDING = 0.05
MOST_LOST_BY_A_WHOLE_NUMBER = 0.01


def answer_match(example: Any, prediction: Any, trace: Any = None) -> float:
    """Score as `accuracy` does, but forgive the form of a result.

    Rows may have other cells, as long as none of those could be an answer.
    A value may be split over neighbouring cells, and a number may have more decimals than the gold one.
    """
    given = given_table(example, prediction, may_be_sql=is_scored_by_sql(example))
    if given is None:
        return 0.0
    golds = gold_tables(example)
    if mistakes_a_version(example, golds[0], given):
        return 0.0
    if gives_exactly(golds, given):
        return 1.0
    readings = [given]
    if isinstance(prediction.get("values", prediction.get("answer")), str):
        readings += listings(given)
    return float(any(_holds(reading, gold) for gold in golds for reading in readings))


class _RoundedCells(GoldCells):
    """Gold values whose figures may be rounded to as few decimals as they show, and whose percentages are shares."""

    def precisions(self, gold: Figure) -> Iterable[int]:
        return {*super().precisions(gold), gold.decimals - gold.scale}

    def find_figure(self, figure: Figure) -> str | None:
        found = super().find_figure(figure)
        if found is None and not figure.unit:
            return self._find_percentage(100 * figure.value)
        return found

    def is_near(self, gold: Figure, figure: Figure) -> bool:
        # A small whole number is more likely a count than a rounded figure.
        is_rounded = gold.decimals or gold.unit == PERCENT
        tolerance = MOST_LOST_BY_ROUNDING if is_rounded else MOST_LOST_BY_A_WHOLE_NUMBER
        return math.isclose(gold.value, figure.value, rel_tol=tolerance, abs_tol=1e-12)

    def _find_percentage(self, percent: float) -> str | None:
        found = super().find_figure(Figure(percent, PERCENT))
        if not found:
            return None
        value = value_of(found)
        if isinstance(value, Figure) and value.unit == PERCENT:
            return found
        return None


def _holds(given: Table, gold: Table) -> bool:
    """Return whether the answer is the gold one, once the cells that could be no answer are left out."""
    cells = _RoundedCells(gold.cells)
    kinds = {kind_of(cell) for cell in gold.cells}
    if any(count_of(cell) for cell in gold.cells):
        kinds.add("number")
    rows = [_gold_cells_in(row, cells, kinds) for row in given.rows]
    if not rows or not all(any(row) for row in rows):
        return False
    columns = [column for column in zip(*Table.of(rows).rows, strict=True) if any(column)]
    without_empty_columns = list(zip(*columns, strict=True))
    without_repeated_columns = list(zip(*dict.fromkeys(columns), strict=True))
    without_empty_cells = [list(filter(None, row)) for row in rows]
    readings = (without_empty_columns, without_repeated_columns, without_empty_cells)
    return any(same_table(gold, Table.of(reading)) for reading in readings)


def _gold_cells_in(row: Row, gold: GoldCells, kinds: set[str]) -> list[str]:
    """Return the row with all but its gold values emptied; nothing if another cell of their kind is a second answer."""
    kept = [EMPTY] * len(row)
    at = 0
    while at < len(row):
        found, width = _match_at(row[at : at + MOST_CELLS_JOINED], gold)
        if found:
            kept[at] = found
        elif row[at] and kind_of(row[at]) in kinds:
            return []
        at += width
    return kept


def _match_at(cells: Row, gold: GoldCells) -> tuple[str | None, int]:
    """Return the gold value that the first of these cells give, and how many of them it takes."""
    for width in range(len(cells), 1, -1):
        if all(kind_of(cell) == "text" for cell in cells[:width]) and cells[0]:
            found = gold.find(" ".join(cells[:width]))
            if found:
                return found, width
    return gold.find(cells[0]), 1
