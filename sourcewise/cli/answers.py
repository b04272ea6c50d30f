"""One answer as text for people."""

from typing import TYPE_CHECKING, Any

from sourcewise.cli.printing import WIDEST_CELL, first_few, section, table
from sourcewise.core.evidence import CellsEvidence, Evidence, PassageEvidence, QueryEvidence
from sourcewise.core.readings import DEPENDS, Reading
from sourcewise.core.text import one_line

if TYPE_CHECKING:
    from sourcewise.core.answer import Answer

MOST_EVIDENCE_SHOWN = 14
MOST_SOURCES_SHOWN = 12
MOST_ROWS_SHOWN = 40
FEW_ROWS = 5


def answer_lines(answer: "Answer") -> list[str]:
    """Return the result, and then its caveat, any doubt, its evidence, steps, warnings and cost."""
    lines = _reading_lines(answer) if answer.readings else _result_lines(answer)
    if answer.caveat:
        lines.append(f"Note: {answer.caveat}")
    if answer.doubt:
        lines.append(answer.doubt)
    if answer.escalated_from:
        lines.append(f"Answered by {answer.model}")
    result_is_the_querys = bool(answer.columns) and not answer.plan
    lines += section("Evidence", _evidence_by_source(answer.evidence, shows_rows=not result_is_the_querys))
    lines += section("Steps", answer.steps)
    lines += section("Warnings", answer.warnings)
    return [*lines, "", str(answer.usage)]


def _reading_lines(answer: "Answer") -> list[str]:
    """Return the causes, then each flag with its result: on the flag's line, or under it if it is a table."""
    from sourcewise.results.tables import causes_of

    lines = [DEPENDS, *causes_of(answer)]
    for reading in answer.readings:
        result = _result_lines(reading)
        if len(result) == 1:
            lines.append(f"With {reading.flags}: {result[0]}")
        else:
            lines += section(f"With {reading.flags}", result)
    return lines


def _result_lines(answer: "Answer | Reading") -> list[str]:
    """Return a few values on a line, or rows as a table. A sentence that a model has added follows."""
    from sourcewise.results.layout import layout_of

    layout = layout_of(answer)
    if layout.table:
        header, rows = layout.table
        lines = _table(header, rows[:MOST_ROWS_SHOWN])
        if len(rows) > MOST_ROWS_SHOWN:
            lines.append(f"and {len(rows) - MOST_ROWS_SHOWN:,} more rows; --out writes all")
    else:
        lines = [layout.text]
    if layout.remark:
        lines.append(layout.remark)
    return lines


def _table(header: list[str], rows: list[list[Any]]) -> list[str]:
    from sourcewise.results.layout import is_numeric, rounded

    columns = list(zip(*rows, strict=True))
    numeric = {index for index, cells in enumerate(columns) if is_numeric(cells)}
    rounded_rows = zip(*map(rounded, columns), strict=True)
    widest = None if len(rows) <= FEW_ROWS or len(header) == 1 else WIDEST_CELL
    return table([header, *rounded_rows], widest, right_aligned=numeric)


def _evidence_by_source(evidence: list[Evidence], *, shows_rows: bool) -> list[str]:
    """Return the first lines of each source's evidence, so that one long result crowds out no other."""
    by_source: dict[str, list[Evidence]] = {}
    for item in evidence:
        by_source.setdefault(item.source, []).append(item)
    lines = []
    for source, items in list(by_source.items())[:MOST_SOURCES_SHOWN]:
        all_lines = [line for item in items for line in _evidence_lines(item, shows_rows=shows_rows)]
        shown = first_few(all_lines, MOST_EVIDENCE_SHOWN)
        if len(by_source) == 1 or isinstance(items[0], PassageEvidence):  # a passage names its source itself
            lines += shown
        else:
            lines.append(f"{source}:")
            lines += [f"  {line}" for line in shown]
    if len(by_source) > MOST_SOURCES_SHOWN:
        lines.append(f"and {len(by_source) - MOST_SOURCES_SHOWN:,} more files; --json lists them")
    return lines


def _evidence_lines(item: Evidence, *, shows_rows: bool) -> list[str]:
    from sourcewise.results.layout import place_of

    if isinstance(item, PassageEvidence):
        return [f"{place_of(item)}:", f"  {one_line(item.text)}"]
    if isinstance(item, QueryEvidence):
        if not shows_rows:
            return [item.sql]
        return [item.sql, *_table(item.columns, item.rows)]
    if isinstance(item, CellsEvidence):
        numbered = [[number, *row] for number, row in zip(item.row_ids, item.rows, strict=True)]
        return table([["row", *item.columns], *numbered])
    return [str(item)]
