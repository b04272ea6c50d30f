"""Working a result out under each reading of some tables, and comparing the outcomes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from sourcewise.sources.sql.guard import Result
from sourcewise.sources.sql.schema import quoted, text_literal
from sourcewise.sources.tables.doubts import Doubt
from sourcewise.sources.tables.storage import written_table
from sourcewise.sources.tables.table_file import TableFile

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ORDER_BY = re.compile(r"\border\s+by\b", re.IGNORECASE)

Flipped = frozenset[str]
"""A reading, as the options whose doubts it reads the second way."""


@dataclass(frozen=True)
class Outcome:
    """A result, and the reading that gives it."""

    options: dict[str, str]
    """The options that give this result. Those that make no difference are left out."""
    causes: list[str]
    result: Result


def outcomes_of_query(source: TableFile, sql: str, first: Result, run: Callable[[TableFile], Result]) -> list[Outcome]:
    """Compare a query's results. The order of its rows counts only if it asks for one."""
    return outcomes(source, source.doubts_about(sql), first, run, is_ordered=bool(_ORDER_BY.search(sql)))


def outcomes(
    source: TableFile,
    doubts: Sequence[Doubt],
    first: Result,
    work_out: Callable[[TableFile], Result],
    *,
    is_ordered: bool = False,
    quotes_dates: bool = True,
) -> list[Outcome]:
    """Return one outcome if the readings agree; else one for each combination of the options that matter.

    `first` is the result under the first reading, and `work_out` gives it under any other.
    With `quotes_dates`, readings that find the same cells agree, and give each date as its cell has it.
    """
    by_option = {doubt.option: doubt for doubt in doubts}
    results = {Flipped(): first}
    for flipped in _other_readings(list(by_option)):
        results[flipped] = work_out(source.read_otherwise(flipped))
    deciding = _deciding_options(results, is_ordered)
    if deciding and quotes_dates:
        # The same cell is the same answer, whichever day it stands for.
        quoting = {key: _quoting_dates(source.read_otherwise(key), doubts, each) for key, each in results.items()}
        still_deciding = _deciding_options(quoting, is_ordered)
        if still_deciding < deciding:
            results = quoting
            deciding = still_deciding
    causes = [doubt.cause for doubt in doubts if doubt.option in deciding]
    return [
        Outcome(
            {name: each.reading(name in flipped) for name, each in by_option.items() if name in deciding},
            causes,
            result,
        )
        for flipped, result in results.items()
        if flipped <= deciding
    ]


def _other_readings(options: list[str]) -> Iterator[Flipped]:
    for size in range(1, len(options) + 1):
        yield from map(Flipped, combinations(options, size))


def _deciding_options(results: dict[Flipped, Result], is_ordered: bool) -> set[str]:
    """Return the options that change the result by themselves, under some setting of the others."""
    if len(results) == 1:
        return set()
    contents = {flipped: _content(result, is_ordered) for flipped, result in results.items()}
    return {name for flipped in results for name in flipped if contents[flipped] != contents[flipped - {name}]}


def _content(result: Result, is_ordered: bool) -> Any:
    """Return what two results must share. The version 1.2 is the number 1.2, and 5.0 is 5."""
    rows = [] if result.is_empty else [tuple(map(_comparable, row)) for row in result.rows]
    return rows if is_ordered else Counter(rows)


def _comparable(value: Any) -> str | None:
    return None if value is None else str(value).removesuffix(".0")


def _quoting_dates(source: TableFile, doubts: Sequence[Doubt], result: Result) -> Result:
    """Return the result with each doubtful date as its cell was written."""
    dates = {cell for row in result.rows for cell in row if isinstance(cell, str) and _ISO_DATE.match(cell)}
    if not dates:
        return result
    listed = ", ".join(map(text_literal, dates))
    written: dict[Any, Any] = {}
    for table, notes in source.notes.items():
        for doubt in notes.doubts:
            if doubt in doubts and doubt.column and doubt.option in ("date_order", "century"):
                column = quoted(doubt.column)
                query = (
                    f"SELECT stored.{column}, min(written.{column}) FROM {quoted(table)} AS stored "
                    f"JOIN {quoted(written_table(table))} AS written ON written._rowid_ = stored._rowid_ "
                    f"WHERE stored.{column} IN ({listed}) GROUP BY 1"
                )
                written.update((date, cell) for date, cell in source.guard.fetch(query).rows)
    return Result(result.columns, [tuple(written.get(cell, cell) for cell in row) for row in result.rows])
