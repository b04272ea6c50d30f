"""One answer as text for people."""

from collections.abc import Sequence
from typing import Any

from sourcewise.cli.printing import WIDEST_CELL, first_few, section, table
from sourcewise.core.readings import DEPENDS
from sourcewise.core.text import one_line

MOST_EVIDENCE_SHOWN = 14
MOST_ROWS_SHOWN = 40
FEW_ROWS = 5
LONGEST_LIST_IN_A_LINE = 100


def answer_lines(answer: Any) -> list[str]:
    result = _reading_lines(answer) if answer.readings else _result_lines(answer)
    return [
        *result,
        *([f"Note: {answer.caveat}"] if answer.caveat else []),
        *section("Evidence", _evidence_by_source(answer.evidence, shows_rows=not answer.columns or "plan" in answer)),
        *section("Steps", answer.steps),
        *section("Warnings", answer.warnings),
        "",
        str(answer.usage),
    ]


def _reading_lines(answer: Any) -> list[str]:
    """The causes, then each flag with its result: on the flag's line, or under it if it is a table."""
    causes = dict.fromkeys(cause for reading in answer.readings for cause in reading.causes)
    lines = [DEPENDS, *causes]
    for reading in answer.readings:
        result = _result_lines(type(answer).of(reading.values, text=reading.answer, columns=reading.columns))
        if len(result) == 1:
            lines.append(f"With {reading.flags}: {result[0]}")
        else:
            lines += section(f"With {reading.flags}", result)
    return lines


def _result_lines(answer: Any) -> list[str]:
    """Rows are a table. A sentence that a model has added follows."""
    from sourcewise.results.tables import table_of

    (header, rows), plain = table_of(answer), type(answer).of(answer.values).answer
    first, _, sentence = answer.answer.partition("\n")
    if not rows or plain not in (answer.answer, first):
        return [answer.answer]
    added = [sentence] * (plain != answer.answer)
    if len(header) == 1 and (len(plain) <= LONGEST_LIST_IN_A_LINE or len(rows) < 2):
        is_fractional = any(isinstance(each, float) for each in answer.values)
        return [", ".join(_rounded(answer.values)) if is_fractional else plain, *added]
    more = [f"and {len(rows) - MOST_ROWS_SHOWN:,} more rows; --out writes all"] * (len(rows) > MOST_ROWS_SHOWN)
    return [*_table(header, rows[:MOST_ROWS_SHOWN]), *more, *added]


def _table(header: list[str], rows: list[list[Any]]) -> list[str]:
    columns = list(zip(*rows, strict=True))
    numeric = {at for at, cells in enumerate(columns) if all(isinstance(each, int | float | None) for each in cells)}
    widest = None if len(rows) <= FEW_ROWS or len(header) == 1 else WIDEST_CELL
    return table([header, *zip(*map(_rounded, columns), strict=True)], widest, to_the_right=numeric)


def _rounded(cells: Sequence[Any]) -> list[str]:
    """A column with fractions to two decimals, or three digits for a small one. `--json` and `--out` keep them all."""
    has_fractions = any(isinstance(cell, float) and not cell.is_integer() for cell in cells)

    def shown(cell: Any) -> str:
        if isinstance(cell, bool) or not isinstance(cell, int | float):
            return "" if cell is None else str(cell)
        if not has_fractions:
            return str(int(cell))
        return f"{cell:.3g}" if 0 < abs(cell) < 1 else f"{cell:,.2f}"

    return list(map(shown, cells))


def _evidence_by_source(evidence: list[Any], *, shows_rows: bool) -> list[str]:
    """One source's long result must not crowd out another's. A passage names its source itself."""
    sources, lines = dict.fromkeys(item.source for item in evidence), list[str]()
    for source in sources:
        items = [item for item in evidence if item.source == source]
        own = first_few([line for item in items for line in _evidence_lines(item, shows_rows)], MOST_EVIDENCE_SHOWN)
        is_named = len(sources) == 1 or items[0].kind == "passage"
        lines += own if is_named else [f"{source}:", *(f"  {line}" for line in own)]
    return lines


def _evidence_lines(item: Any, shows_rows: bool) -> list[str]:
    if item.kind == "passage":
        printed = f" (printed {item.printed_page})" if item.printed_page not in (None, str(item.page)) else ""
        place = (
            f"{'slide' if item.slide else 'page'} {item.page}{printed}"
            if item.page
            else f"characters {item.start} to {item.end}"
        )
        return [f"{item.source}, {place}:", f"  {one_line(item.text)}"]
    if item.kind == "query":
        return [item.sql, *(_table(item.columns, item.rows) if shows_rows else ())]
    if item.kind == "cells":
        return table(
            [["row", *item.columns], *([number, *row] for number, row in zip(item.row_ids, item.rows, strict=True))]
        )
    return [str(item)]
