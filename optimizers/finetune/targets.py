"""The form in which a query is taught: without the aliases on which a small model so often misplaces a column."""

from sqlglot import exp

from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.parsing import identifier, parse, relations_of, table_named, to_sql
from sourcewise.sources.sql.tabular import Tabular


def without_aliases(source: Tabular, sql: str) -> str:
    """Return the query with tables under their own names, and a table before a column only beside a join.

    One that needs its aliases, as a table joined to itself does, is returned as it is.
    """
    tree = parse(source, sql)
    if tree is None or not tree.find(exp.Join, exp.TableAlias):
        return sql
    references = [(column, _relation_of(source, column)) for column in tree.find_all(exp.Column)]
    for column, relation in references:
        select = column.parent_select
        if relation is None or select is None:
            continue
        is_alone = select is relation.parent_select and len(relations_of(select)) == 1
        column.set("table", None if is_alone else identifier(source, relation.name))
    for relation in tree.find_all(exp.Table):
        if table_named(source, relation):
            relation.set("alias", None)

    plain = to_sql(source, tree)
    try:
        return plain if source.guard.run(plain).rows == source.guard.run(sql).rows else sql
    except QueryError:
        return sql


def as_people_write(source: Tabular, sql: str) -> str:
    """Return the query with `x NOT IN` for the parser's `NOT x IN`, and with no needless ASC."""
    tree = parse(source, sql)
    if tree is None:
        return sql
    for ordered in tree.find_all(exp.Ordered):
        if not ordered.args.get("desc"):
            ordered.set("desc", None)
    for negation in list(tree.find_all(exp.Not)):
        test = negation.this
        if isinstance(test, exp.In | exp.Like | exp.Between):
            test.set("this", exp.var(f"{to_sql(source, test.this)} NOT"))
            negation.replace(test)
        elif isinstance(test, exp.Is):
            test.set("expression", exp.var(f"NOT {to_sql(source, test.expression)}"))
            negation.replace(test)
    return to_sql(source, tree)


def _relation_of(source: Tabular, column: exp.Column) -> exp.Table | None:
    """Return the table in a FROM clause that a column belongs to: the innermost SELECT's first."""
    select = column.parent_select
    while select:
        for relation in relations_of(select):
            if not isinstance(relation, exp.Table) or column.table.lower() not in ("", relation.alias_or_name.lower()):
                continue
            table = table_named(source, relation)
            if table and (table.column(column.name) or column.is_star):
                return relation
        select = select.parent_select
    return None
