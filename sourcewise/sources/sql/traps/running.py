"""Running a query as it was written and with its traps removed. It is rewritten only where the results differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlglot import exp

from sourcewise.sources.sql.guard import LimitError, QueryError, Result
from sourcewise.sources.sql.parsing import parse, to_sql
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps.dates import (
    add_days_to_dates,
    compare_date_parts_as_numbers,
    match_days_to_their_period,
    subtract_dates_in_days,
)
from sourcewise.sources.sql.traps.division import divide_exactly
from sourcewise.sources.sql.traps.foreign_dates import translate_dates
from sourcewise.sources.sql.traps.hidden_ties import keep_numbered_ties, keep_ties_at_extremes
from sourcewise.sources.sql.traps.letter_case import join_sheets_in_any_case
from sourcewise.sources.sql.traps.literals import match_stored_forms, name_numbered_columns
from sourcewise.sources.sql.traps.nulls import ignore_nulls_in_not_in, sort_empty_values_as_zero, sort_empty_values_last
from sourcewise.sources.sql.traps.ties import keep_ties


class Fix(NamedTuple):
    """A way to remove one trap, and the step that tells the user of it."""

    apply: Callable[[Tabular, exp.Query], bool]
    """Changes the parsed query in place, and tells whether it did."""
    step: str


TRANSLATED = "Translated another dialect's date functions"
# Ties come last, since they depend on the order that the other fixes give.
FIXES = (
    Fix(name_numbered_columns, "Took a number inside an aggregate for the column of that name"),
    Fix(match_stored_forms, "Matched a value as the table stores it"),
    Fix(compare_date_parts_as_numbers, "Compared a part of a date as a number"),
    Fix(match_days_to_their_period, "Took the days of a month or year that was compared with whole dates"),
    Fix(subtract_dates_in_days, "Subtracted dates in days"),
    Fix(add_days_to_dates, "Moved a date by days"),
    Fix(divide_exactly, "Kept the fraction in a division of whole numbers"),
    Fix(ignore_nulls_in_not_in, "Left empty values out of a NOT IN list"),
    Fix(sort_empty_values_as_zero, "Sorted empty values as 0"),
    Fix(sort_empty_values_last, "Sorted empty values last"),
    Fix(join_sheets_in_any_case, "Joined the database's text to the file's without regard to case"),
    Fix(keep_numbered_ties, "Kept the rows that tie under row_number()"),
    Fix(keep_ties_at_extremes, "Kept the rows that tie at the largest or smallest value"),
    Fix(keep_ties, "Kept the rows that tie at the limit"),
)


@dataclass(frozen=True)
class Run:
    """A query as it was written and as it ran, its result, and a step for each trap that was removed."""

    written: str
    sql: str
    result: Result
    steps: tuple[str, ...] = ()


def run_without_traps(source: Tabular, sql: str) -> Run:
    """Run a query under the guard, with the one meaning that it can sensibly have."""
    run = _run_in_own_dialect(source, sql)
    tree = parse(source, run.sql)
    if tree is None or tree.find(exp.Rand):  # two runs of a random query cannot be compared
        return run
    try:
        return _without_traps(source, tree, run)
    except QueryError:
        return run


def _run_in_own_dialect(source: Tabular, sql: str) -> Run:
    translated = translate_dates(source, sql)
    if translated is None:
        return Run(sql, sql, source.guard.run(sql))
    try:
        as_written = source.guard.run(sql)
    except LimitError:
        raise
    except QueryError:
        # With no result of its own to be scored by, the query as written is the translation.
        return Run(translated, translated, source.guard.run(translated), (f"{TRANSLATED} in: {sql}",))
    result = source.guard.run(translated)
    if result.rows == as_written.rows:
        return Run(sql, translated, result)
    return Run(sql, translated, result, (TRANSLATED,))


def _without_traps(source: Tabular, tree: exp.Query, run: Run) -> Run:
    applied, fixed = _fixed(source, tree, FIXES)
    rows = _rows_of(source, fixed)
    if rows is None and len(applied) > 1:  # one fix that fails must not cost the others
        working = [fix for fix in applied if _rows_of(source, _fixed(source, tree, [fix])[1]) is not None]
        applied, fixed = _fixed(source, tree, working)
        rows = _rows_of(source, fixed)
    if rows is None or rows == run.result.rows or not _survives_parsing(source, tree, run):
        return _as_written_if_unchanged(run)
    for fix in list(applied):
        others = [other for other in applied if other != fix]
        fewer, simpler = _fixed(source, tree, others)
        if _rows_of(source, simpler) == rows:
            applied = fewer
            fixed = simpler
    steps = (*run.steps, *(fix.step for fix in applied))
    return Run(run.written, fixed, Result(run.result.columns, rows), steps)


def _rows_of(source: Tabular, sql: str) -> list[tuple[Any, ...]] | None:
    """Return None if there is no query, or if it fails."""
    try:
        return source.guard.run(sql).rows if sql else None
    except QueryError:
        return None


def _as_written_if_unchanged(run: Run) -> Run:
    return run if run.steps else Run(run.written, run.written, run.result)


def _fixed(source: Tabular, tree: exp.Query, fixes: Sequence[Fix]) -> tuple[list[Fix], str]:
    """Return the fixes that changed a copy of the query, and its text; no text if none did."""
    copy = tree.copy()
    applied = [fix for fix in fixes if fix.apply(source, copy)]
    if not applied:
        return [], ""
    return applied, to_sql(source, copy)


def _survives_parsing(source: Tabular, tree: exp.Query, run: Run) -> bool:
    """Tell whether the parser kept the query's meaning, so that any other result is the work of the fixes."""
    return source.guard.run(to_sql(source, tree)).rows == run.result.rows
