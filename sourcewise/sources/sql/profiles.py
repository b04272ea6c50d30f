"""What a column holds, from a bounded look at its table: all its codes, its span of time, or an example."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from sourcewise.sources.sql.guard import Guard, QueryError
from sourcewise.sources.sql.samples import (
    MOST_CODES,
    ROWS_SEARCHED,
    Profile,
    could_be_codes,
    reads_as_a_time,
    sample_of,
    sampled,
    showable,
    stamp_of,
)
from sourcewise.sources.sql.schema import Table, quoted
from sourcewise.sources.sql.secret_results import secrets_in_view
from sourcewise.sources.sql.tabular import Tabular

SECONDS_SEARCHED = 3


def profiles_of(source: Tabular, table: Table, *, searches: bool = True) -> dict[str, Profile]:
    """Return the profiles by column name. Unless it `searches`, codes are the sample's.

    A sensitive column has none, and neither has a table that cannot be read in time.
    """
    profiles = _searched(source.guard, stamp_of(source), table) if searches else sample_of(source, table).profiles
    made_from_secrets = secrets_in_view(source, table)
    if not made_from_secrets:  # callers ask once for each column, so a wide table's are not copied
        return profiles
    return {name: profile for name, profile in profiles.items() if name not in made_from_secrets}


def hidden_columns(source: Tabular, table: Table) -> set[str]:
    """Return the columns that hold credentials or personal numbers, or that a view makes from those."""
    return sample_of(source, table).hidden | secrets_in_view(source, table)


@lru_cache(maxsize=1024)
def _searched(guard: Guard, stamp: object, table: Table) -> dict[str, Profile]:
    found = dict(sampled(guard, stamp, table).profiles)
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
    return (first, last) if count < ROWS_SEARCHED and reads_as_a_time(first) and reads_as_a_time(last) else None


def _all_codes(guard: Guard, table: Table, column: str) -> Profile:
    """Profile a column of codes in full. A rare code lies beyond the sample, so the database looks further for it."""
    head = _head(guard, table, column)
    counts = guard.fetch(f"SELECT cell, count(*) FROM {head} GROUP BY 1 LIMIT {MOST_CODES + 3}").rows
    values = showable(column, [value for value, _ in counts])
    if not (values and could_be_codes(values)):
        return Profile(tuple(values[:1]) or ("",))
    is_cut = sum(count for _, count in counts) == ROWS_SEARCHED
    return Profile(tuple(sorted(values)), is_coded=True, may_have_others=is_cut)
