"""What a table's first rows show of its columns: their codes or an example, and which hold secrets."""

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
        return reads_as_a_time(self.values[0])

    @property
    def is_a_date(self) -> bool:
        """Whether it holds whole dates, and not just years or months."""
        return bool(ISO_DAY.match(str(self.values[0])))


def reads_as_a_time(value: Any) -> bool:
    """Tell whether a value is a year, or starts with a year and a month."""
    return bool(_DATE.match(value) if isinstance(value, str) else value in YEARS)


def stamp_of(source: Tabular) -> str | int:
    """Return a mark that changes when a table should be looked at again.

    A server is always being written, so there that goes by time.
    """
    return source.revision if source.guard.dialect == "sqlite" else int(time.monotonic() // SECONDS_KEPT)


class Sample(NamedTuple):
    """The profiles by column name, and the columns that hold credentials or personal numbers."""

    profiles: dict[str, Profile]
    hidden: set[str]


def sample_of(source: Tabular, table: Table) -> Sample:
    """Return what the table's first rows show. One that cannot be read in time shows nothing."""
    return sampled(source.guard, stamp_of(source), table)


@lru_cache(maxsize=1024)
def sampled(guard: Guard, stamp: object, table: Table) -> Sample:
    """Read a table's first rows, once for each `stamp_of` its source."""
    columns = [each for each in table.columns if each.type != "blob"][:MOST_COLUMNS_PROFILED]
    return _sample_of_columns(guard, table, columns)


def _sample_of_columns(guard: Guard, table: Table, columns: list[Column]) -> Sample:
    """Profile these columns. If one of them cannot be read, the others are tried without it."""
    listed = ", ".join(quoted(column.name, guard.dialect) for column in columns)
    try:
        rows = guard.fetch(f"SELECT {listed} FROM {table.in_sql(guard.dialect)} LIMIT {ROWS_SAMPLED + 1}").rows
    except QueryError as error:
        if len(columns) < 2 or isinstance(error, LimitError):
            return Sample({}, set())
        middle = len(columns) // 2
        first = _sample_of_columns(guard, table, columns[:middle])
        second = _sample_of_columns(guard, table, columns[middle:])
        return Sample(first.profiles | second.profiles, first.hidden | second.hidden)
    hidden = sensitive_columns([column.name for column in columns], rows)
    if len(rows) > ROWS_SAMPLED:
        hidden |= _secret_settings(guard, table, columns)
    profiles = {}
    for column, cells in zip(columns, zip(*rows, strict=True), strict=False):
        filled = showable(column.name, cells)
        if filled and column.name not in hidden:
            profiles[column.name] = replace(_profile(column, filled), may_have_others=len(rows) > ROWS_SAMPLED)
    return Sample(profiles, hidden)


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


def showable(column: str, cells: Sequence[Any]) -> list[Any]:
    """Return the cells that are neither empty nor sensitive."""
    left_out = {cell for cell in set(cells) if cell in (None, "") or is_sensitive(column, cell)}
    return [cell for cell in cells if cell not in left_out]


def _profile(column: Column, cells: list[Any]) -> Profile:
    distinct = list(dict.fromkeys(cells))
    if column.type == "date":  # a server may also hold 'infinity'
        return Profile((next(filter(reads_as_a_time, cells), cells[0]),))
    if column.type != "text" or not could_be_codes(distinct):
        return Profile((cells[0],))
    is_coded = 2 * len(distinct) <= len(cells) or all(len(each) <= LONGEST_ABBREVIATION for each in distinct)
    if is_coded:
        return Profile(tuple(sorted(distinct)), is_coded=True)
    return Profile((cells[0],))


def could_be_codes(values: list[Any]) -> bool:
    """Tell whether these are a few short texts."""
    return len(values) <= MOST_CODES and all(isinstance(each, str) and len(each) <= LONGEST_CODE for each in values)
