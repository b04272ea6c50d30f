"""How an answer is laid out for people, in the terminal and in HTML alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sourcewise.core.answer import Answer, in_words
from sourcewise.core.evidence import PassageEvidence
from sourcewise.core.readings import Reading
from sourcewise.results.tables import Table, table_of

LONGEST_LIST_IN_A_LINE = 100


@dataclass(frozen=True)
class Layout:
    """A result as its `text` or as a `table`, and the `remark` that a model has added to it."""

    text: str = ""
    table: Table | None = None
    remark: str = ""


def layout_of(answer: Answer | Reading) -> Layout:
    """Lay out prose as it is, a few values on a line, and rows as a table."""
    header, rows = table_of(answer)
    listed = in_words(answer.values)
    first_line, _, remark = answer.answer.partition("\n")
    if not rows or listed not in (answer.answer, first_line):
        return Layout(answer.answer)
    if listed == answer.answer:
        remark = ""

    fits_a_line = len(header) == 1 and (len(listed) <= LONGEST_LIST_IN_A_LINE or len(rows) < 2)
    if not fits_a_line:
        return Layout(table=(header, rows), remark=remark)
    if any(isinstance(value, float) for value in answer.values):
        return Layout(", ".join(rounded(answer.values)), remark=remark)
    return Layout(listed, remark=remark)


def is_numeric(cells: Sequence[Any]) -> bool:
    """Tell whether a column holds only numbers, and so is aligned to the right."""
    return all(isinstance(cell, int | float | None) for cell in cells)


def rounded(cells: Sequence[Any]) -> list[str]:
    """Write a column's fractions to two decimals, or three digits if small. `--json` and `--out` keep them all."""
    has_fractions = any(isinstance(cell, float) and not cell.is_integer() for cell in cells)
    # A row with a blank label would look like a total.
    empty = "" if is_numeric(cells) else in_words([None])

    def shown(cell: Any) -> str:
        if cell is None:
            return empty
        if isinstance(cell, bool) or not isinstance(cell, int | float):
            return str(cell)
        if not has_fractions:
            return str(int(cell))
        if 0 < abs(cell) < 1:
            return f"{cell:.3g}"
        return f"{cell:,.2f}"

    return [shown(cell) for cell in cells]


def place_of(passage: PassageEvidence) -> str:
    """Return where a reader finds a passage, as in `offer.eml, attachment terms.pdf, page 2`."""
    places = [passage.source, passage.place_in_file]
    if not passage.page:
        places.append(f"characters {passage.start} to {passage.end}")
    return ", ".join(filter(None, places))
