"""Respelling a query's values as the database stores them."""

from typing import NamedTuple

from sqlglot import exp

from sourcewise.core.text import fold, name_words
from sourcewise.sources.sql.parsing import identifier, parse, table_of, tables_in_scope, to_sql
from sourcewise.sources.sql.schema import Column, Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values, stored_spellings
from sourcewise.sources.tables.dates import read_date
from sourcewise.sources.tables.numbers import read_number

SHORTEST_MOVED_VALUE = 3


class Misspelt(NamedTuple):
    """A value that a column is tested for, and the one that the column stores for it."""

    written: exp.Expr
    stored: exp.Expr
    differs_only_in_form: bool
    """Whether they are surely one value: the same text but for padding, or the same number or date."""


def respell_values(source: Tabular, sql: str) -> str:
    """Change `= 'france'` to `= 'France'`, and `'$1,200'` to 1200. A value that the column has is never changed."""
    tree = parse(source, sql)
    misspelt = misspelt_values(source, tree) if tree else []
    for each in misspelt:
        each.written.replace(each.stored)
    return to_sql(source, tree) if tree and misspelt else sql


def misspelt_values(source: Tabular, tree: exp.Query) -> list[Misspelt]:
    """Return each value that a column is tested for and stores in another form."""
    found = []
    for test in tree.find_all(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between):
        table = table_of(source, test.this) if isinstance(test.this, exp.Column) else None
        column = table.column(test.this.name) if table else None
        if not (table and column):
            continue
        for value in test.iter_expressions():
            text = text_of(source, value) if value is not test.this else None
            stored = _stored(source, table, column, test, text) if text else None
            if stored is not None:
                is_same = column.type != "text" or stored.name.strip() == value.name.strip()
                found.append(Misspelt(value, stored, is_same))
    return found


def move_values(source: Tabular, sql: str, question: str) -> str:
    """Where an id or a number is tested for a name, and just one other column has that name, test that one instead.

    Any other column is left alone, and so is one that the question names: finding nothing may be the right answer.
    The new column may be of a table that the query has yet to join.
    """
    tree = parse(source, sql)
    changed = False
    for test in list(tree.find_all(exp.EQ)) if tree else ():
        column, text = test.this, test.expression.name
        if not (isinstance(column, exp.Column) and test.expression.is_string and (table := table_of(source, column))):
            continue
        known, parts = table.column(column.name), name_words(column.name)
        is_key = parts[-1:] in (["id"], ["code"]) and parts[-1] not in name_words(question)
        if not (is_key or (known and known.is_number)):
            continue
        if len(text) < SHORTEST_MOVED_VALUE or read_number(text) or stored_spellings(source, table, column.name, text):
            continue
        holders = [each for each in mentioned_values(source, source.tables, text) if fold(each.value) == fold(text)]
        holders = [each for each in holders if each.table.name == table.name] or holders
        if len(holders) == 1:
            aliases = (
                alias for alias, joined in tables_in_scope(source, column) if joined.name == holders[0].table.name
            )
            column.set("table", identifier(source, next(aliases, holders[0].table.name)))
            column.set("this", identifier(source, holders[0].column))
            changed = True
    return tree.sql(source.guard.dialect) if tree and changed else sql


def text_of(source: Tabular, value: exp.Expr) -> str | None:
    is_quoted_text = (
        isinstance(value, exp.Column)
        and not value.table
        and value.this.args.get("quoted")
        and not _may_be_defined(value)
        and not any(table.column(value.name) for _, table in tables_in_scope(source, value))
    )
    return value.name if value.is_string or is_quoted_text else None


def _may_be_defined(column: exp.Column) -> bool:
    """Whether the query itself may define this name, as an alias or through a subquery."""
    query = column.root()
    has_inner_tables = query.find(exp.CTE) or any(
        isinstance(each.parent, exp.From | exp.Join) for each in query.find_all(exp.Subquery)
    )
    return bool(has_inner_tables) or column.name.lower() in {each.alias.lower() for each in query.find_all(exp.Alias)}


def _stored(source: Tabular, table: Table, column: Column, test: exp.Expr, text: str) -> exp.Expr | None:
    if source.kind == "table" and column.is_number and (number := read_number(text)):
        return exp.Literal.number(
            number.values.get(source.guesses.get("decimal", "."), next(iter(number.values.values())))
        )
    if source.kind == "table" and column.type == "date" and len(dates := set(read_date(text).values()) - {text}) == 1:
        return exp.Literal.string(dates.pop())
    if column.type == "text" and isinstance(test, exp.EQ | exp.NEQ | exp.In):
        spellings = stored_spellings(source, table, column.name, text)
        if len(spellings) == 1 and spellings[0] != text:
            return exp.Literal.string(spellings[0])
    return None
