"""Finding the figures of a column that are in another currency or unit than the rest."""

from collections import Counter
from collections.abc import Sequence

from sourcewise.core.text import words
from sourcewise.programs.extract.fields import Field
from sourcewise.programs.extract.table import Cell, Extraction, Row
from sourcewise.programs.extract.values import Number, numbers_in, ungrouped
from sourcewise.scoring.units import Unit, may_be_same, unit_named


def in_another_unit(extraction: Extraction, field: Field) -> dict[int, str]:
    """Return a note for each row, by its position, whose figure cannot be compared with most of the others.

    A row has none if another of its cells gives the unit, since a query can then keep it apart.
    """
    if field.type != "number":
        return {}
    figures = {}
    for position, row in enumerate(extraction.rows):
        figure = _as_written(row.cell(field.name))
        if figure:
            figures[position] = figure
    if not figures:
        return {}
    ((commonest, _),) = Counter(figure.unit for figure in figures.values()).most_common(1)
    usual = next(figure for figure in figures.values() if figure.unit == commonest)
    return {
        position: f"{figure.written} is in another unit than {usual.written}. Ask for the unit or currency too."
        for position, figure in figures.items()
        if not may_be_same(figure.unit, commonest)
        and not _gives_unit(extraction.rows[position], extraction.fields, figure.unit)
    }


def _gives_unit(row: Row, fields: Sequence[Field], unit: Unit) -> bool:
    """Tell whether the row has a currency, or a field for a unit that names this one. A business unit names none."""
    for field in fields:
        text = row.cell(field.name).value
        asked = set(words(field.words))
        if not isinstance(text, str):
            continue
        if asked & {"currency", "currencies"}:
            return True
        if asked & {"unit", "units"} and any(unit_named(part) & unit for part in [text, *words(text)]):
            return True
    return False


def _as_written(cell: Cell) -> Number | None:
    """Return the cell's figure in its passage, if it has a unit there and was not converted from it."""
    if cell.passage is None or not isinstance(cell.value, int | float):
        return None
    same = []
    for number in numbers_in(ungrouped(cell.passage.text)):
        if any(float(amount.scaleb(number.scale)) == cell.value for amount in number.amounts.values()):
            same.append(number)
    # In "30 days, at $30", it is not known which was taken.
    if len({number.unit for number in same}) != 1 or not same[0].unit:
        return None
    return same[0]
