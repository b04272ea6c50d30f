"""What a column holds, from a bounded look at its table: all its codes, its span of time, or an example."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from sourcewise.core.sensitive import holds_values, is_sensitive, sensitive_columns
from sourcewise.sources.sql.guard import Guard, LimitError, QueryError
from sourcewise.sources.sql.schema import Column, Table, quoted
from sourcewise.sources.sql.tabular import Tabular

ROWS_SAMPLED = 200
ROWS_SEARCHED = 100_000
MOST_COLUMNS_PROFILED = 100
MOST_SETTINGS_SEARCHED = 5000
SECONDS_SEARCHED = 3
SECONDS_KEPT = 300
MOST_CODES = 12
LONGEST_CODE = 30
LONGEST_ABBREVIATION = 4
YEARS = range(1800, 2200)
ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DATE = re.compile(r"\d{4}-\d\d")


@dataclass(frozen=True)
class Profile:
    """What a column holds: its codes, or an example."""

    values: tuple[Any, ...]
    is_coded: bool = False
    """Whether these are all the values that were met, and not an example."""
    may_have_others: bool = False
    span: tuple[Any, Any] | None = None
    """The earliest and latest of a column of times."""

    @property
    def is_a_time(self) -> bool:
        return _is_a_time(self.values[0])

    @property
    def is_a_date(self) -> bool:
        """Whether it holds whole dates, and not just years or months."""
        return bool(ISO_DAY.match(str(self.values[0])))


def _is_a_time(value: Any) -> bool:
    return bool(_DATE.match(value) if isinstance(value, str) else value in YEARS)


def profiles_of(source: Tabular, table: Table, *, searches: bool = True) -> dict[str, Profile]:
    """Return the profiles by column name. Unless it `searches`, codes are the sample's.

    A sensitive column has none, and neither has a table that cannot be read in time.
    """
    if searches:
        return _searched(source.guard, stamp_of(source), table)
    return _sampled(source.guard, stamp_of(source), table).profiles


def stamp_of(source: Tabular) -> str | int:
    """Return a mark that changes when a table should be looked at again.

    A server is always being written, so there that goes by time.
    """
    return source.revision if source.guard.dialect == "sqlite" else int(time.monotonic() // SECONDS_KEPT)


def hidden_columns(source: Tabular, table: Table) -> set[str]:
    """Return the columns that hold credentials or personal numbers."""
    return _sampled(source.guard, stamp_of(source), table).hidden


class _Sample(NamedTuple):
    profiles: dict[str, Profile]
    hidden: set[str]


@lru_cache(maxsize=1024)
def _sampled(guard: Guard, stamp: object, table: Table) -> _Sample:
    columns = [each for each in table.columns if each.type != "blob"][:MOST_COLUMNS_PROFILED]
    return _sample_of(guard, table, columns)


def _sample_of(guard: Guard, table: Table, columns: list[Column]) -> _Sample:
    """Profile these columns. If one of them cannot be read, the others are tried without it."""
    listed = ", ".join(quoted(column.name, guard.dialect) for column in columns)
    try:
        rows = guard.fetch(f"SELECT {listed} FROM {table.in_sql(guard.dialect)} LIMIT {ROWS_SAMPLED + 1}").rows
    except QueryError as error:
        if len(columns) < 2 or isinstance(error, LimitError):
            return _Sample({}, set())
        middle = len(columns) // 2
        first = _sample_of(guard, table, columns[:middle])
        second = _sample_of(guard, table, columns[middle:])
        return _Sample(first.profiles | second.profiles, first.hidden | second.hidden)
    hidden = sensitive_columns([column.name for column in columns], rows)
    if len(rows) > ROWS_SAMPLED:
        hidden |= _secret_settings(guard, table, columns)
    profiles = {}
    for column, cells in zip(columns, zip(*rows, strict=True), strict=False):
        filled = _showable(column.name, cells)
        if filled and column.name not in hidden:
            profiles[column.name] = replace(_profile(column, filled), may_have_others=len(rows) > ROWS_SAMPLED)
    return _Sample(profiles, hidden)


def _secret_settings(guard: Guard, table: Table, columns: list[Column]) -> set[str]:
    """Return the columns that hold the value of a setting such as `smtp_password`, in rows past the sample."""
    hidden = set()
    for label, value in pairwise(columns):
        if label.type != "text" or value.type != "text" or not holds_values(value.name):
            continue
        pair = f"{quoted(label.name, guard.dialect)} AS label, {quoted(value.name, guard.dialect)} AS cell"
        head = f"(SELECT {pair} FROM {table.in_sql(guard.dialect)} LIMIT {ROWS_SEARCHED}) AS head"
        with suppress(QueryError):
            rows = guard.fetch(f"SELECT label, max(cell) FROM {head} GROUP BY 1 LIMIT {MOST_SETTINGS_SEARCHED}").rows
            if any(is_sensitive(str(name), cell) for name, cell in rows):
                hidden.add(value.name)
    return hidden


def _showable(column: str, cells: Sequence[Any]) -> list[Any]:
    """Return the cells that are neither empty nor sensitive."""
    left_out = {cell for cell in set(cells) if cell in (None, "") or is_sensitive(column, cell)}
    return [cell for cell in cells if cell not in left_out]


@lru_cache(maxsize=1024)
def _searched(guard: Guard, stamp: object, table: Table) -> dict[str, Profile]:
    found = dict(_sampled(guard, stamp, table).profiles)
    deadline = time.monotonic() + SECONDS_SEARCHED
    for name, profile in sorted(found.items(), key=lambda each: not each[1].is_coded):
        if time.monotonic() > deadline:
            break
        with suppress(QueryError):
            if profile.is_coded and profile.may_have_others:
                found[name] = _all_codes(guard, table, name)
            elif profile.is_a_time and not profile.is_coded:
                found[name] = replace(profile, span=_span(guard, table, name))
    return found


def _profile(column: Column, cells: list[Any]) -> Profile:
    distinct = list(dict.fromkeys(cells))
    if column.type == "date":  # a server may also hold 'infinity'
        return Profile((next(filter(_is_a_time, cells), cells[0]),))
    if column.type != "text" or not _could_be_codes(distinct):
        return Profile((cells[0],))
    is_coded = 2 * len(distinct) <= len(cells) or all(len(each) <= LONGEST_ABBREVIATION for each in distinct)
    if is_coded:
        return Profile(tuple(sorted(distinct)), is_coded=True)
    return Profile((cells[0],))


def _could_be_codes(values: list[Any]) -> bool:
    return len(values) <= MOST_CODES and all(isinstance(each, str) and len(each) <= LONGEST_CODE for each in values)


def _head(guard: Guard, table: Table, column: str) -> str:
    name = quoted(column, guard.dialect)
    return f"(SELECT {name} AS cell FROM {table.in_sql(guard.dialect)} LIMIT {ROWS_SEARCHED}) AS head"


def _span(guard: Guard, table: Table, column: str) -> tuple[Any, Any] | None:
    """Return a column's earliest and latest time.

    None for a table that is only seen in part, whose span would be too narrow.
    """
    ((first, last, count),) = guard.fetch(
        f"SELECT min(cell), max(cell), count(*) FROM {_head(guard, table, column)}"
    ).rows
    return (first, last) if count < ROWS_SEARCHED and _is_a_time(first) and _is_a_time(last) else None


def _all_codes(guard: Guard, table: Table, column: str) -> Profile:
    """Profile a column of codes in full. A rare code lies beyond the sample, so the database looks further for it."""
    head = _head(guard, table, column)
    counts = guard.fetch(f"SELECT cell, count(*) FROM {head} GROUP BY 1 LIMIT {MOST_CODES + 3}").rows
    values = _showable(column, [value for value, _ in counts])
    if not (values and _could_be_codes(values)):
        return Profile(tuple(values[:1]) or ("",))
    is_cut = sum(count for _, count in counts) == ROWS_SEARCHED
    return Profile(tuple(sorted(values)), is_coded=True, may_have_others=is_cut)
