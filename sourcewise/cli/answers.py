"""One answer as text for people."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sourcewise.cli.printing import WIDEST_CELL, first_few, section, table
from sourcewise.core.evidence import CellsEvidence, Evidence, PassageEvidence, QueryEvidence
from sourcewise.core.readings import DEPENDS
from sourcewise.core.text import one_line

if TYPE_CHECKING:
    from sourcewise.core.answer import Answer

MOST_EVIDENCE_SHOWN = 14
MOST_ROWS_SHOWN = 40
FEW_ROWS = 5
LONGEST_LIST_IN_A_LINE = 100


def answer_lines(answer: "Answer") -> list[str]:
    """Return the result, and then its caveat, evidence, steps, warnings and cost."""
    lines = _reading_lines(answer) if answer.readings else _result_lines(answer)
    if answer.caveat:
        lines.append(f"Note: {answer.caveat}")
    result_is_the_querys = bool(answer.columns) and not answer.plan
    lines += section("Evidence", _evidence_by_source(answer.evidence, shows_rows=not result_is_the_querys))
    lines += section("Steps", answer.steps)
    lines += section("Warnings", answer.warnings)
    return [*lines, "", str(answer.usage)]


def _reading_lines(answer: "Answer") -> list[str]:
    """Return the causes, then each flag with its result: on the flag's line, or under it if it is a table."""
    from sourcewise.core.answer import Answer

    causes = dict.fromkeys(cause for reading in answer.readings for cause in reading.causes)
    lines = [DEPENDS, *causes]
    for reading in answer.readings:
        result = _result_lines(Answer.of(reading.values, text=reading.answer, columns=reading.columns))
        if len(result) == 1:
            lines.append(f"With {reading.flags}: {result[0]}")
        else:
            lines += section(f"With {reading.flags}", result)
    return lines


def _result_lines(answer: "Answer") -> list[str]:
    """Return a few values on a line, or rows as a table. A sentence that a model has added follows."""
    from sourcewise.core.answer import in_words
    from sourcewise.results.tables import table_of

    header, rows = table_of(answer)
    listed = in_words(answer.values)
    first_line, _, sentence = answer.answer.partition("\n")
    if not rows or listed not in (answer.answer, first_line):
        return [answer.answer]

    fits_a_line = len(header) == 1 and (len(listed) <= LONGEST_LIST_IN_A_LINE or len(rows) < 2)
    if not fits_a_line:
        lines = _table(header, rows[:MOST_ROWS_SHOWN])
        if len(rows) > MOST_ROWS_SHOWN:
            lines.append(f"and {len(rows) - MOST_ROWS_SHOWN:,} more rows; --out writes all")
    elif any(isinstance(value, float) for value in answer.values):
        lines = [", ".join(_rounded(answer.values))]
    else:
        lines = [listed]
    if listed != answer.answer:
        lines.append(sentence)
    return lines


def _table(header: list[str], rows: list[list[Any]]) -> list[str]:
    columns = list(zip(*rows, strict=True))
    numeric = {index for index, cells in enumerate(columns) if _is_numeric(cells)}
    rounded_rows = zip(*map(_rounded, columns), strict=True)
    widest = None if len(rows) <= FEW_ROWS or len(header) == 1 else WIDEST_CELL
    return table([header, *rounded_rows], widest, right_aligned=numeric)


def _is_numeric(cells: Sequence[Any]) -> bool:
    return all(isinstance(cell, int | float | None) for cell in cells)


def _rounded(cells: Sequence[Any]) -> list[str]:
    """Write a column's fractions to two decimals, or three digits if small. `--json` and `--out` keep them all."""
    has_fractions = any(isinstance(cell, float) and not cell.is_integer() for cell in cells)

    def shown(cell: Any) -> str:
        if cell is None:
            return ""
        if isinstance(cell, bool) or not isinstance(cell, int | float):
            return str(cell)
        if not has_fractions:
            return str(int(cell))
        if 0 < abs(cell) < 1:
            return f"{cell:.3g}"
        return f"{cell:,.2f}"

    return [shown(cell) for cell in cells]


def _evidence_by_source(evidence: list[Evidence], *, shows_rows: bool) -> list[str]:
    """Return the first lines of each source's evidence, so that one long result crowds out no other."""
    by_source: dict[str, list[Evidence]] = {}
    for item in evidence:
        by_source.setdefault(item.source, []).append(item)
    lines = []
    for source, items in by_source.items():
        all_lines = [line for item in items for line in _evidence_lines(item, shows_rows=shows_rows)]
        shown = first_few(all_lines, MOST_EVIDENCE_SHOWN)
        if len(by_source) == 1 or isinstance(items[0], PassageEvidence):  # a passage names its source itself
            lines += shown
        else:
            lines.append(f"{source}:")
            lines += [f"  {line}" for line in shown]
    return lines


def _evidence_lines(item: Evidence, *, shows_rows: bool) -> list[str]:
    if isinstance(item, PassageEvidence):
        return [f"{_place_of(item)}:", f"  {one_line(item.text)}"]
    if isinstance(item, QueryEvidence):
        if not shows_rows:
            return [item.sql]
        return [item.sql, *_table(item.columns, item.rows)]
    if isinstance(item, CellsEvidence):
        numbered = [[number, *row] for number, row in zip(item.row_ids, item.rows, strict=True)]
        return table([["row", *item.columns], *numbered])
    return [str(item)]


def _place_of(passage: PassageEvidence) -> str:
    """Return where a reader finds a passage, as in `offer.eml, attachment terms.pdf, page 2`."""
    file = passage.source
    if passage.attachment:
        file += f", attachment {passage.attachment}"
    if not passage.page:
        return f"{file}, characters {passage.start} to {passage.end}"
    place = f"{file}, {'slide' if passage.slide else 'page'} {passage.page}"
    if passage.printed_page not in (None, str(passage.page)):
        place += f" (printed {passage.printed_page})"
    return place
