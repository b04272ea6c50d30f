"""What the data shows to be amiss in a query that ran, where only the model can say what was meant."""

import re
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from sourcewise.core.sensitive import is_sensitive, without_secrets
from sourcewise.sources.sql.fan_out import multiplied_counts, multiplied_totals
from sourcewise.sources.sql.guard import LimitError, QueryError
from sourcewise.sources.sql.parsing import names_used, parse, stored_column, table_of
from sourcewise.sources.sql.profiles import hidden_columns, profiles_of
from sourcewise.sources.sql.repair.literals import misspelt_values
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps.hidden_ties import hidden_ties_left_to_chance
from sourcewise.sources.sql.traps.ties import ties_left_to_chance

_QUOTED = re.compile(r"""(?<!\w)(['"])(.+?)\1(?!\w)""", re.DOTALL)
_LONG_NUMBER = re.compile(r"\d{3,}")


def error_text(source: Tabular, sql: str, error: QueryError) -> str:
    """Return a database's error without its quoted cells and numbers, if the query reads a table that holds secrets."""
    names = names_used(source, sql)
    tables = [table for table in source.tables if table.name in names]
    cells = []
    if any(hidden_columns(source, table) for table in tables) and not isinstance(error, LimitError):
        cells = [found[2] for found in _QUOTED.finditer(str(error))] + _LONG_NUMBER.findall(str(error))
    return without_secrets(str(error), [cell for cell in cells if cell.lower() not in sql.lower()])


def findings_about(source: Tabular, sql: str) -> list[str]:
    """Describe totals and counts that a join multiplies, totals of text, deciding ties, and misspelt values."""
    query = parse(source, sql)
    if query is None:
        return []
    findings = [*multiplied_totals(source, query), *_totals_of_text(source, query), *_other_spellings(source, query)]
    findings.extend(multiplied_counts(source, query))
    findings.extend(ties_left_to_chance(source, query))
    findings.extend(hidden_ties_left_to_chance(source, query))
    return list(dict.fromkeys(findings))


def warnings_about(source: Tabular, sql: str) -> list[str]:
    """Describe what makes a result unfounded, whatever the question means."""
    query = parse(source, sql)
    if query is None:
        return []
    if not query.find(exp.Table):
        return ["The query reads no table."]
    return list(_totals_of_text(source, query))


def _totals_of_text(source: Tabular, query: exp.Query) -> Iterator[str]:
    for total in query.find_all(exp.Sum, exp.Avg):
        stored = stored_column(source, total.this)
        if stored is None:
            continue
        table, column = stored
        if column.type != "text":
            continue
        profile = profiles_of(source, table, searches=False).get(column.name)
        # A database may well keep plain numbers as text. An imported column is text only if some cell is no number.
        if source.is_sheet(table) or (profile and not any(map(_is_a_number, profile.values))):
            yield f"The query calculates with {column.name!r}, which holds text and not plain numbers."


def _is_a_number(value: Any) -> bool:
    try:
        float(value)
    except ValueError:
        return False
    return True


def _other_spellings(source: Tabular, query: exp.Query) -> Iterator[str]:
    for written, stored, differs_only_in_form in misspelt_values(source, query):
        test = written.parent
        if differs_only_in_form or test is None or is_sensitive(test.this.name, stored.name):
            continue
        if not _matches_anyway(source, test.this, written.name):
            yield f"No row of {test.this.name} is {written.name!r}, but some are {stored.sql()}."


def _matches_anyway(source: Tabular, column: exp.Column, text: str) -> bool:
    """Ask the database, since a column may compare text without regard to case or accents."""
    table = table_of(source, column)
    assert table is not None
    dialect = source.guard.dialect
    test = exp.Column(this=column.this.copy()).eq(exp.Literal.string(text)).sql(dialect)
    try:
        return bool(source.guard.run(f"SELECT 1 FROM {table.in_sql(dialect)} WHERE {test} LIMIT 1").rows)
    except QueryError:
        return True


def is_tied(source: Tabular, sql: str, count: int) -> bool:
    """Tell whether a tie decides which rows a limit keeps, or the order of a sorted list."""
    tree: Any = parse(source, sql)
    if not (tree and tree.args.get("order")):
        return False
    ranked = tree.select(tree.args["order"].expressions[0].this.copy(), append=False).limit(count + 1)
    keys = [key for (key,) in source.guard.run(ranked.sql(source.guard.dialect)).rows]
    is_mixed = len({isinstance(key, str) for key in keys if key is not None}) > 1  # SQLite ranks "n/a" above any number
    if is_mixed or None in keys[:count]:
        return True
    if tree.args.get("limit"):
        return len(keys) <= count or keys[-1] == keys[-2]
    return len(set(keys)) < count
