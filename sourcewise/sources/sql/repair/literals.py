"""Respelling a query's values as the database stores them."""

from typing import NamedTuple

from sqlglot import exp

from sourcewise.core.text import fold, name_words
from sourcewise.sources.sql.parsing import identifier, parse, stored_column, tables_in_scope, to_sql
from sourcewise.sources.sql.schema import Column, Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import Mention, mentioned_values, stored_spellings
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
    if tree is None:
        return sql
    misspelt = misspelt_values(source, tree)
    for value in misspelt:
        value.written.replace(value.stored)
    return to_sql(source, tree) if misspelt else sql


def misspelt_values(source: Tabular, tree: exp.Query) -> list[Misspelt]:
    """Return each value that a column is tested for and stores in another form."""
    found = []
    for test in tree.find_all(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between):
        tested = stored_column(source, test.this)
        if tested is None:
            continue
        table, column = tested
        for value in test.iter_expressions():
            text = text_of(source, value)
            if value is test.this or not text:
                continue
            stored = _stored(source, table, column, test, text)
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
    if tree is None:
        return sql
    changed = False
    for test in list(tree.find_all(exp.EQ)):
        holder = _true_holder(source, test, question)
        if holder is None:
            continue
        column = test.this
        aliases = [alias for alias, table in tables_in_scope(source, column) if table.name == holder.table.name]
        column.set("table", identifier(source, aliases[0] if aliases else holder.table.name))
        column.set("this", identifier(source, holder.column))
        changed = True
    return tree.sql(source.guard.dialect) if changed else sql


def _true_holder(source: Tabular, test: exp.EQ, question: str) -> Mention | None:
    """Return the one column that has the name for which an id or a number is tested."""
    tested = stored_column(source, test.this)
    if tested is None or not test.expression.is_string:
        return None
    table, column = tested
    written = test.this.name
    words = name_words(written)
    is_a_key = bool(words) and words[-1] in ("id", "code") and words[-1] not in name_words(question)
    if not (is_a_key or column.is_number):
        return None
    text = test.expression.name
    if len(text) < SHORTEST_MOVED_VALUE or read_number(text) or stored_spellings(source, table, written, text):
        return None
    holders = [found for found in mentioned_values(source, source.tables, text) if fold(found.value) == fold(text)]
    in_same_table = [holder for holder in holders if holder.table.name == table.name]
    holders = in_same_table or holders
    return holders[0] if len(holders) == 1 else None


def text_of(source: Tabular, value: exp.Expr) -> str | None:
    """Return the text that a value stands for: a string, or a quoted name that is no column's."""
    is_quoted_text = (
        isinstance(value, exp.Column)
        and not value.table
        and value.this.args.get("quoted")
        and not _may_be_defined(value)
        and not any(table.column(value.name) for _, table in tables_in_scope(source, value))
    )
    return value.name if value.is_string or is_quoted_text else None


def _may_be_defined(column: exp.Column) -> bool:
    """Tell whether the query itself may define this name, as an alias or through a subquery."""
    query = column.root()
    has_inner_tables = query.find(exp.CTE) or any(
        isinstance(each.parent, exp.From | exp.Join) for each in query.find_all(exp.Subquery)
    )
    return bool(has_inner_tables) or column.name.lower() in {each.alias.lower() for each in query.find_all(exp.Alias)}


def _stored(source: Tabular, table: Table, column: Column, test: exp.Expr, text: str) -> exp.Expr | None:
    """Return the literal that a column stores for a text, if that is another."""
    if source.is_sheet(table) and column.is_number:
        number = read_number(text)
        if number:
            first_reading = next(iter(number.values.values()))
            return exp.Literal.number(number.values.get(source.guesses.get("decimal", "."), first_reading))
    if source.is_sheet(table) and column.type == "date":
        dates = set(read_date(text).values()) - {text}
        if len(dates) == 1:
            return exp.Literal.string(dates.pop())
    if column.type == "text" and isinstance(test, exp.EQ | exp.NEQ | exp.In):
        spellings = stored_spellings(source, table, column.name, text)
        if len(spellings) == 1 and spellings[0] != text:
            return exp.Literal.string(spellings[0])
    return None
