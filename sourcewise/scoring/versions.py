"""Telling the versions 1.1 and 1.10 apart, which as numbers are the same."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from sourcewise.scoring.tables import Table
from sourcewise.sources.opening import open_sources
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.profiles import profiles_of
from sourcewise.sources.sql.schema import quoted, text_literal
from sourcewise.sources.sql.tabular import Tabular

_VERSION = re.compile(r"(?<![\w.])\d+\.[1-9]\d*(?!\w|\.\d)")
_DOTTED = re.compile(r"\d+(?:\.\d+)*")


def mistakes_a_version(example: Any, gold: Table, given: Table) -> bool:
    """Return whether the answer has 1.1 for 1.10, or the reverse, where a text column of the source holds both."""
    wanted = _versions_in(gold)
    found = _versions_in(given)
    spellings = defaultdict(set)
    for version in wanted | found:
        spellings[version.rstrip("0")].add(version)
    mistaken = [twins for twins in spellings.values() if twins & wanted != twins & found and len(twins) > 1]
    if not mistaken or not example.get("source"):
        return False
    sources = [source for source in open_sources(example["source"]) if isinstance(source, Tabular)]
    return any(_keeps_apart(source, mistaken) for source in sources)


def _versions_in(table: Table) -> set[str]:
    return {version for cell in table.cells for version in _VERSION.findall(cell)}


def _keeps_apart(source: Tabular, mistaken: list[set[str]]) -> bool:
    """Return whether one text column holds two spellings of the same number, among these."""
    dialect = source.guard.dialect
    literals = ", ".join(text_literal(version, dialect) for twins in mistaken for version in sorted(twins))
    for table in source.tables:
        for name, profile in profiles_of(source, table, searches=False).items():
            if not any(isinstance(value, str) and _DOTTED.fullmatch(value) for value in profile.values):
                continue
            column = quoted(name, dialect)
            sql = f"SELECT DISTINCT {column} FROM {table.in_sql(dialect)} WHERE {column} IN ({literals})"
            with suppress(QueryError):
                stored = {value for (value,) in source.guard.fetch(sql).rows}
                if any(len(twins & stored) > 1 for twins in mistaken):
                    return True
    return False
