"""Recognising the secrets in a query's result, where an alias or a function has disguised them."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlglot import exp

from sourcewise.core.sensitive import SHORTEST_SECRET
from sourcewise.sources.sql.parsing import names_used, parse
from sourcewise.sources.sql.profiles import hidden_columns
from sourcewise.sources.sql.secrets import MOST_TEXTS_LOOKED_UP, stored_secrets
from sourcewise.sources.sql.tabular import Tabular

_ONLY_ABOUT_A_VALUE = (exp.Predicate, exp.Count, exp.Length, exp.Where, exp.Join, exp.Group, exp.Order)


def secrets_in_result(source: Tabular, sql: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> set[str]:
    """Return the cells that the source stores as secrets, and the texts that the query makes from such columns."""
    cells = list(dict.fromkeys(str(cell) for row in rows for cell in row))
    secrets: set[str] = set()
    for start in range(0, len(cells), MOST_TEXTS_LOOKED_UP):
        secrets |= stored_secrets([source], cells[start : start + MOST_TEXTS_LOOKED_UP])

    suspects = _columns_made_from_secrets(source, sql, columns)
    for row in rows:
        for name, cell in zip(columns, row, strict=False):
            if name in suspects and isinstance(cell, str) and len(cell) >= SHORTEST_SECRET:
                secrets.add(cell)
    return secrets


def _columns_made_from_secrets(source: Tabular, sql: str, columns: Sequence[str]) -> Collection[str]:
    """Follow the hidden columns through the query by their names. Where that cannot be done, all are suspects."""
    query = parse(source, sql)
    if query is None:
        return columns if any(hidden_columns(source, table) for table in source.tables) else ()
    used = names_used(source, sql)
    tables = [table for table in source.tables if table.name in used]
    secret_names = {name.lower() for table in tables for name in hidden_columns(source, table)}

    selects = list(query.find_all(exp.Select))
    outputs = [output for select in selects for output in select.selects]
    for _ in selects:  # each may pass a secret on under another name
        secret_names |= {output.alias.lower() for output in outputs if output.alias and _shows(output, secret_names)}
    if not any(_shows(output, secret_names) for output in outputs):
        return ()

    renames_by_position = query.find(exp.SetOperation) or any(each.columns for each in query.find_all(exp.TableAlias))
    if renames_by_position:
        return columns
    known_names = {name.lower() for table in tables for name in table.column_names}
    known_names |= {output.alias.lower() for output in outputs}
    return [name for name in columns if name.lower() not in known_names - secret_names]


def _shows(output: exp.Expr, secret_names: Collection[str]) -> bool:
    """Tell whether an output may hold a secret's own text, and not just a count or a test of it."""
    parts = output.walk(prune=lambda part: isinstance(part, _ONLY_ABOUT_A_VALUE))
    return any(isinstance(part, exp.Column) and part.name.lower() in secret_names for part in parts)
