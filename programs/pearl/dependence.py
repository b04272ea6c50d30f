"""Which cells of its tables a query's result can depend on. Where that cannot be told, it is all of them."""

from collections.abc import Collection

from sqlglot import exp

from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.parsing import parse, relations_of, selected_by, table_named, to_sql
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import run_without_traps

ROW_NUMBER = "_rowid_"


class Dependence:
    """What one query does with the columns and rows of a SQLite database."""

    def __init__(self, database: Tabular, sql: str) -> None:
        self._database = database
        self._query = parse(database, sql)

    def computes_with(self, column: str) -> bool:
        """Tell whether a column can decide which rows are given, or go into a figure. If not, it is at most shown."""
        query = self._query
        if query is None or _uses_columns_it_does_not_name(query):
            return True
        shown = _shown_as_they_are(query)
        names = {column.casefold()}
        names.update(item.alias.casefold() for item in shown if item.unalias().name.casefold() == column.casefold())

        only_shown = [*shown, *_keys_that_only_sort(query, shown)]
        passed_over = {id(node) for item in only_shown for node in item.walk()}
        used = [node for node in query.find_all(exp.Identifier) if id(node) not in passed_over]
        for key in _keys_of(query):
            if id(key) not in passed_over:
                used += selected_by(query, key).find_all(exp.Identifier)
        return any(node.name.casefold() in names for node in used)

    def rows_reached(self, table: Table, unknown_columns: Collection[str]) -> set[int]:
        """Return the positions of the rows that may pass the query's conditions, whatever these columns hold."""
        every_row = set(range(table.row_count or 0))
        if self._query is None:
            return every_row
        stored = {column.name.casefold() for each in self._database.tables for column in each.columns}
        known = stored - {name.casefold() for name in unknown_columns}
        reached: set[int] = set()
        for relation in self._query.find_all(exp.Table):
            if table_named(self._database, relation) != table:
                continue
            probe = _rows_that_may_pass(relation, known)
            if probe is None:
                return every_row
            try:
                result = run_without_traps(self._database, to_sql(self._database, probe)).result
            except QueryError:  # as when a condition names a table of an outer query
                return every_row
            reached.update(number - 1 for (number,) in result.rows)
        return reached

    @property
    def reads_one_table_once(self) -> bool:
        """Whether a row passes or fails by its own cells alone."""
        return self._query is not None and len(list(self._query.find_all(exp.Table))) == 1


def _uses_columns_it_does_not_name(query: exp.Query) -> bool:
    """Tell whether it has a natural join, or a `*` that does more than count rows or show them."""
    if any(join.method for join in query.find_all(exp.Join)):
        return True
    stars = [star for star in query.find_all(exp.Star) if not isinstance(star.parent, exp.Count)]
    if not stars:
        return False
    has_positions = any(key.is_int for key in _keys_of(query))
    return has_positions or bool(query.args.get("distinct")) or any(star.parent_select is not query for star in stars)


def _shown_as_they_are(query: exp.Query) -> list[exp.Expr]:
    if not isinstance(query, exp.Select) or query.args.get("distinct"):
        return []
    return [item for item in query.selects if isinstance(item.unalias(), exp.Column)]


def _keys_of(query: exp.Query) -> list[exp.Expr]:
    """Return what the outermost query groups and sorts by."""
    group = query.args.get("group")
    keys = list(group.expressions) if group else []
    return keys + _sort_keys(query)


def _sort_keys(query: exp.Query) -> list[exp.Expr]:
    order = query.args.get("order")
    return [ordered.this for ordered in order.expressions] if order else []


def _keys_that_only_sort(query: exp.Query, shown: list[exp.Expr]) -> list[exp.Expr]:
    """Return the sort keys that drop no row and are in the result, where a reader sees which row has none."""
    if query.args.get("limit") or query.args.get("offset"):
        return []
    columns = [item.unalias() for item in shown]
    keys = []
    for key in _sort_keys(query):
        if selected_by(query, key) in columns or (query.is_star and isinstance(key, exp.Column)):
            keys.append(key)
    return keys


def _rows_that_may_pass(relation: exp.Table, known: set[str]) -> exp.Select | None:
    """Return a query for a table's rows that meet the conditions on known columns; None if that proves nothing."""
    select = relation.parent_select
    if select is None:
        return None
    joins = select.args.get("joins") or []
    relations = relations_of(select)
    is_plain = all(isinstance(each, exp.Table) for each in relations) and relation in relations
    if not is_plain or any(join.side or join.method or join.args.get("using") for join in joins):
        return None

    probe = exp.select(exp.column(ROW_NUMBER, table=relation.alias_or_name, quoted=True)).distinct()
    probe = probe.from_(relations[0].copy())
    for other in relations[1:]:
        probe = probe.join(other.copy(), join_type="cross")
    where = select.args.get("where")
    clauses = [where.this if where else None, *(join.args.get("on") for join in joins)]
    for clause in filter(None, clauses):
        for condition in conjuncts(clause):
            names = {column.name.casefold() for column in condition.find_all(exp.Column)}
            if names <= known and not condition.find(exp.Select):
                probe = probe.where(condition.copy())
    return probe


def conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    """Return the parts of a condition that must all hold."""
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        return [*conjuncts(condition.left), *conjuncts(condition.right)]
    return [condition]
