"""Following a query's columns back to the stored tables, through its subqueries."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from sourcewise.sources.sql.parsing import relations_of, table_named
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular

MOST_CTES_INLINED = 12


class Origin(NamedTuple):
    """The stored column that a query's column stands for."""

    reference: exp.Table
    """The place where the query names the table."""
    table: Table
    column: str


def inline_ctes(query: exp.Query) -> None:
    """Put a copy of each plain common table expression where it is used, since each use may want other rows."""
    for cte in list(query.ctes)[:MOST_CTES_INLINED]:
        uses = [each for each in query.find_all(exp.Table) if each.name.lower() == cte.alias.lower() and not each.db]
        if cte.alias_column_names or any(use.find_ancestor(exp.CTE) is cte for use in uses):
            continue
        for use in uses:
            use.replace(cte.this.subquery(exp.to_identifier(use.alias_or_name, quoted=True)))
        cte.pop()
    if query.args.get("with_") and not query.ctes:
        query.set("with_", None)


def origins(source: Tabular, column: exp.Column) -> list[Origin]:
    """Return where a column's values come from unchanged.

    There are several for a UNION, and none for a computed one.
    """
    select = column.parent_select
    while select:
        found = list(origins_in(source, select, column.table, column.name))
        if found:
            return found
        select = select.parent_select
    return []


def origins_in(source: Tabular, select: exp.Select, qualifier: str, name: str) -> Iterator[Origin]:
    """Do as `origins` does, for a name among the relations of one SELECT."""
    for relation in relations_of(select):
        if qualifier.lower() not in ("", relation.alias_or_name.lower()):
            continue
        if isinstance(relation, exp.Table):
            table = table_named(source, relation)
            column = table.column(name) if table else None
            if table and column:
                yield Origin(relation, table, column.name)
        else:
            yield from _origins_of_output(source, relation, name)


def _origins_of_output(source: Tabular, query: exp.Expr, name: str) -> Iterator[Origin]:
    if isinstance(query, exp.Subquery):
        yield from _origins_of_output(source, query.this, name)
    elif isinstance(query, exp.SetOperation):
        yield from _origins_of_output(source, query.this, name)
        yield from _origins_of_output(source, query.expression, name)
    elif isinstance(query, exp.Select):
        for output in query.selects:
            value = output.unalias()
            if value.is_star:
                yield from origins_in(source, query, value.text("table"), name)
            elif isinstance(value, exp.Column) and output.alias_or_name.lower() == name.lower():
                yield from origins_in(source, query, value.table, value.name)
