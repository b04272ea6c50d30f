"""Finding the figures of a column that are in another currency or unit than the rest."""

from collections import Counter

from sourcewise.programs.extract.fields import Field
from sourcewise.programs.extract.table import Cell, Extraction
from sourcewise.programs.extract.values import Number, numbers_in, ungrouped
from sourcewise.scoring.units import may_be_same

_WORDS_FOR_A_UNIT = ("currenc", "unit")


def in_another_unit(extraction: Extraction, field: Field) -> dict[int, str]:
    """Return a note for each row, by its position, whose figure cannot be compared with most of the others.

    There are none if another field gives the unit, since a query can then keep them apart.
    """
    texts = " ".join(other.words.lower() for other in extraction.fields if other.type == "text")
    if field.type != "number" or any(word in texts for word in _WORDS_FOR_A_UNIT):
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
    }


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
