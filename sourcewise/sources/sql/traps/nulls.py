"""Empty values that hide an answer: sorted before all others, or emptying a NOT IN."""

from functools import lru_cache

from sqlglot import exp

from sourcewise.sources.sql.guard import Guard, QueryError
from sourcewise.sources.sql.parsing import NULLS_ARE_PLACED, identifier, sort_key, stored_column
from sourcewise.sources.sql.schema import Table, quoted
from sourcewise.sources.sql.tabular import Tabular


def sort_empty_values_as_zero(source: Tabular, query: exp.Query) -> bool:
    """Sort empty values as 0 where they are shown so, or are an outer join's sums of nothing."""
    if query.meta.get(NULLS_ARE_PLACED):
        return False
    changed = False
    for ordered in list(query.find_all(exp.Ordered)):
        select = ordered.parent_select
        if select is None or ordered.args.get("desc"):
            continue
        key = sort_key(ordered)
        as_zero = exp.Coalesce(this=key.copy(), expressions=[exp.Literal.number(0)])
        is_outer = any(join.side for join in select.args.get("joins") or ())
        sums_nothing = isinstance(key, exp.Sum) and is_outer and ordered.args.get("nulls_first")
        if sums_nothing or any(each.this == key and each.expressions == as_zero.expressions for each in _shown(select)):
            ordered.set("this", as_zero)
            changed = True
    return changed


def _shown(select: exp.Select) -> list[exp.Coalesce]:
    return [default for selected in select.selects for default in selected.find_all(exp.Coalesce)]


def sort_empty_values_last(source: Tabular, query: exp.Query) -> bool:
    """Put rows with no value after the others, unless the query says where they go."""
    if query.meta.get(NULLS_ARE_PLACED):
        return False
    changed = False
    for ordered in list(query.find_all(exp.Ordered)):
        key = sort_key(ordered)
        if _blanks_come_first(source, ordered, key):
            ordered.set("this", exp.Nullif(this=key.copy(), expression=exp.Literal.string("")))
        elif not (ordered.args.get("nulls_first") and _may_be_null(source, key)):
            continue
        elif source.guard.dialect == "mysql":
            ordered.set("this", key.copy())  # MySQL has no NULLS LAST, and tests the key itself
        ordered.set("nulls_first", False)
        changed = True
    return changed


def _blanks_come_first(source: Tabular, ordered: exp.Ordered, key: exp.Expr) -> bool:
    """Tell whether empty texts lead this order.

    SQLite lets any column hold '', which sorts above every number and below every date.
    """
    if source.guard.dialect != "sqlite" or not isinstance(key, exp.Column):
        return False
    stored = stored_column(source, key)
    if stored is None:
        return False
    table, column = stored
    if source.is_sheet(table) or column.is_number != bool(ordered.args.get("desc")):
        return False
    return _has_a_row(source.guard, source.revision, table, column.name, "= ''")


def _may_be_null(source: Tabular, key: exp.Expr) -> bool:
    """Ask the table where that settles it: NULLS LAST can keep a server from using its index."""
    if isinstance(key, exp.Count):
        return False
    if not isinstance(key, exp.Column) or any(join.side for join in key.root().find_all(exp.Join)):
        return True
    stored = stored_column(source, key)
    if stored is None:
        return True
    table, column = stored
    return _has_a_row(source.guard, source.revision, table, column.name, "IS NULL")


@lru_cache(maxsize=1024)
def _has_a_row(guard: Guard, revision: str, table: Table, column: str, test: str) -> bool:
    """Tell whether any cell of a column passes a test. `revision` is only part of the cache's key."""
    name = quoted(column, guard.dialect)
    try:
        return bool(guard.fetch(f"SELECT 1 FROM {table.in_sql(guard.dialect)} WHERE {name} {test} LIMIT 1").rows)
    except QueryError:
        return True


def ignore_nulls_in_not_in(source: Tabular, query: exp.Query) -> bool:
    """Leave NULLs out of each NOT IN list. A single one makes the test fail for every row."""
    changed = False
    for every in list(query.find_all(exp.All)):
        if isinstance(every.parent, exp.NEQ):
            changed |= _leave_out_nulls(source, every.this)
    for negation in list(query.find_all(exp.Not)):
        test = negation.this.unnest()
        if not isinstance(test, exp.In):
            continue
        if test.args.get("query"):
            changed |= _leave_out_nulls(source, test.args["query"])
        elif any(isinstance(each, exp.Null) for each in test.expressions) and len(test.expressions) > 1:
            test.set("expressions", [each for each in test.expressions if not isinstance(each, exp.Null)])
            changed = True
    return changed


def _leave_out_nulls(source: Tabular, listed: exp.Expr) -> bool:
    if isinstance(listed, exp.Subquery):
        return _leave_out_nulls(source, listed.this)
    if isinstance(listed, exp.SetOperation):
        left = _leave_out_nulls(source, listed.this)
        right = _leave_out_nulls(source, listed.expression)
        return left or right
    if not isinstance(listed, exp.Select):
        return False
    if listed.is_star:
        return _leave_out_null_rows(source, listed)
    changed = False
    for selected in listed.selects:
        value = selected.unalias()
        if value.find(exp.Window) or not _may_be_null(source, value):
            continue
        is_filled = value.is_(exp.null()).not_()
        if value.find(exp.AggFunc):
            listed.having(is_filled, copy=False)
        else:
            listed.where(is_filled, copy=False)
        changed = True
    return changed


def _leave_out_null_rows(source: Tabular, listed: exp.Select) -> bool:
    """Filter a `SELECT *` of one column, by giving that column a name, whatever the star stands for."""
    name = identifier(source, "listed_rows")
    column = identifier(source, "listed_value")
    filtered = exp.select(exp.column(column)).where(exp.column(column).is_(exp.null()).not_())
    if source.guard.dialect == "mysql":
        # In MariaDB, a WITH inside a subquery cannot see the outer one.
        named = exp.select(exp.null().as_(column)).union(listed.copy(), distinct=False)
        filtered = filtered.from_(named.subquery(name))
    else:
        filtered = filtered.from_(exp.table_(name))
        alias = exp.TableAlias(this=name, columns=[column])
        filtered.set("with_", exp.With(expressions=[exp.CTE(this=listed.copy(), alias=alias)]))
    listed.replace(filtered)
    return True
