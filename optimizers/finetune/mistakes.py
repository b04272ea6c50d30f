"""Spoiling a right query in the ways that a model does, so that it can be taught to put them right."""

import random
from collections.abc import Callable

from sqlglot import exp

from sourcewise.sources.sql.checks import findings_about
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.parsing import identifier, parse, relations_of, stored_column, table_named, to_sql
from sourcewise.sources.sql.schema import with_implied_keys
from sourcewise.sources.sql.tabular import Tabular

SHORTEST_TEXT_MISSPELT = 6

Spoiler = Callable[[Tabular, exp.Select, random.Random], None]
"""Changes a query in place, if it has what that takes."""


def mistake_in(source: Tabular, sql: str, spoiler: Spoiler, generator: random.Random) -> str | None:
    """Return the query spoilt, if it then fails or a check finds something in it."""
    query = parse(source, sql)
    if not isinstance(query, exp.Select):
        return None
    spoiler(source, query, generator)
    spoilt = to_sql(source, query)
    try:
        source.guard.run(spoilt)
    except QueryError:
        return spoilt
    if len(findings_about(source, spoilt)) > len(findings_about(source, sql)):
        return spoilt
    return None


def multiply_a_total(source: Tabular, query: exp.Select, generator: random.Random) -> None:
    """Join a table that repeats the rows which are added up."""
    total = query.find(exp.Sum, exp.Avg)
    summed = stored_column(source, total.this) if total else None
    if not summed:
        return
    parent, _ = summed
    present = {relation.name for relation in relations_of(query)}
    for child in with_implied_keys(source.tables):
        for key in child.keys:
            if key.other == parent.name and child.name not in present:
                _qualify(source, query)
                left = _column(source, parent.name, key.other_columns[0])
                right = _column(source, child.name, key.columns[0])
                query.append("joins", exp.Join(this=exp.Table(this=identifier(source, child.name)), on=left.eq(right)))
                return


def forget_a_join(source: Tabular, query: exp.Select, generator: random.Random) -> None:
    """Leave out the last table, and take its columns for the first one's."""
    joins = query.args.get("joins")
    if not joins:
        return
    forgotten = joins[-1].pop().this.name
    first = relations_of(query)[0]
    for column in query.find_all(exp.Column):
        if column.table == forgotten:
            column.set("table", identifier(source, first.alias_or_name))


def misname_a_column(source: Tabular, query: exp.Select, generator: random.Random) -> None:
    """Call one column by a name that seems right, and that its table lacks."""
    columns = [column for column in query.find_all(exp.Column) if stored_column(source, column)]
    if not columns:
        return
    name = generator.choice(columns).name
    relation = query.find(exp.Table)
    table = table_named(source, relation) if relation else None
    guesses = [f"{name}_name", f"{name}s", name.rpartition("_")[2], name.replace(" ", "_")]
    if table and len(source.tables) > 1:
        guesses.append(f"{table.name}_{name}")
    guess = generator.choice(guesses)
    for column in columns:
        if column.name == name:
            column.set("this", identifier(source, guess))


def misspell_a_value(source: Tabular, query: exp.Select, generator: random.Random) -> None:
    """Drop a letter from a text that a column is compared with."""
    for test in query.find_all(exp.EQ):
        text = test.expression.name
        if test.expression.is_string and len(text) >= SHORTEST_TEXT_MISSPELT:
            position = generator.randrange(1, len(text))
            test.set("expression", exp.Literal.string(text[:position] + text[position + 1 :]))
            return


SHARES_SPOILT: dict[Spoiler, float] = {
    multiply_a_total: 0.6,
    forget_a_join: 0.07,
    misname_a_column: 0.02,
    misspell_a_value: 0.04,
}
"""For what share of the queries each is tried. Few have a total that a join can multiply."""


def _qualify(source: Tabular, query: exp.Select) -> None:
    for column in list(query.find_all(exp.Column)):
        stored = stored_column(source, column)
        if stored and not column.table:
            column.set("table", identifier(source, stored[0].name))


def _column(source: Tabular, table: str, name: str) -> exp.Column:
    return exp.Column(this=identifier(source, name), table=identifier(source, table))
