"""Finding totals that a join multiplies, by counting how often the join repeats each of the rows that are added up."""

from collections.abc import Iterator
from functools import lru_cache

from sqlglot import exp

from sourcewise.sources.sql.guard import Guard, QueryError
from sourcewise.sources.sql.parsing import (
    on_its_own,
    relations_of,
    selected_by,
    stored_column,
    table_named,
    to_sql,
)
from sourcewise.sources.sql.schema import Table, quoted
from sourcewise.sources.sql.tabular import Tabular

_ROW = "sourcewise_row"


def multiplied_totals(source: Tabular, query: exp.Query) -> Iterator[str]:
    """Describe each sum or average that takes in one row several times."""
    for select in query.find_all(exp.Select):
        if not select.args.get("joins"):
            continue
        checked = set()
        for total in select.find_all(exp.Sum, exp.Avg):
            if total.parent_select is not select or isinstance(total.this, exp.Distinct):
                continue
            owners = _owners(source, select, _added_columns(total))
            condition = None
            if total.find(exp.If):  # rows that a CASE leaves out may repeat
                condition = exp.Nullif(this=total.this.copy(), expression=exp.Literal.number(0))
            if not owners or (owners, condition) in checked or _joins_only_look_up(source, select, owners):
                continue
            checked.add((owners, condition))
            times = _most_repeats(source, select, owners, condition)
            if times > 1:
                names = " and ".join(each.name or each.alias for each in _relations(select, owners))
                yield (
                    f"The join repeats rows of {names}, so {total.sql(source.guard.dialect)} counts the same row up "
                    f"to {times} times."
                )


def multiplied_counts(source: Tabular, query: exp.Query) -> Iterator[str]:
    """Describe each count that is the number of no table's rows, since a join repeats those of every one.

    Where some table's rows come once each, the count is theirs, and only the model can say if it meant another's.
    """
    for select in query.find_all(exp.Select):
        relations = relations_of(select)
        counts = [each for each in select.find_all(exp.Count) if each.parent_select is select and _counts_rows(each)]
        names = [each.name or each.alias for each in relations]
        joins_a_table_to_itself = len({name.lower() for name in names}) < len(names)  # it means to count pairs
        if not counts or len(relations) < 2 or joins_a_table_to_itself:
            continue
        tables = [frozenset([each.alias_or_name.lower()]) for each in relations]
        if any(_joins_only_look_up(source, select, table) for table in tables):
            continue
        if all(_most_repeats(source, select, table, None) > 1 for table in tables):
            yield (
                f"The join repeats rows of each of {' and '.join(names)}, so {counts[0].sql(source.guard.dialect)} "
                "counts their combinations, and the rows of none of them."
            )


def _counts_rows(count: exp.Count) -> bool:
    """Tell whether a count takes in each row of the join. One with DISTINCT or a condition may leave repeats out."""
    return isinstance(count.this, exp.Star | exp.Column | exp.Literal) and not isinstance(count.parent, exp.Filter)


def _relations(select: exp.Select, aliases: frozenset[str]) -> list[exp.Expr]:
    return [each for each in relations_of(select) if each.alias_or_name.lower() in aliases]


def _added_columns(total: exp.Expr) -> list[exp.Column]:
    """Return the columns that a total adds up; those that its CASE only tests count if there are no others."""
    columns = list(total.find_all(exp.Column))
    tested = {id(column) for branch in total.find_all(exp.If) for column in branch.this.find_all(exp.Column)}
    return [column for column in columns if id(column) not in tested] or columns


def _owners(source: Tabular, select: exp.Select, columns: list[exp.Column]) -> frozenset[str]:
    """Return the aliases of the tables that have these columns; none if one of them cannot be told."""
    owners = set()
    for column in columns:
        holders = [
            each.alias_or_name.lower()
            for each in relations_of(select)
            if column.table.lower() == each.alias_or_name.lower()
            or (not column.table and column.name.lower() in _column_names(source, each))
        ]
        if not holders:
            return frozenset()
        owners.add(holders[0])
    return frozenset(owners)


def _column_names(source: Tabular, relation: exp.Expr) -> list[str]:
    defined = {each.alias.lower(): each.this for each in relation.root().find_all(exp.CTE)}
    inner = relation if isinstance(relation, exp.Subquery) else defined.get(relation.name.lower())
    if inner is not None:
        return [name.lower() for name in inner.named_selects]
    table = table_named(source, relation) if isinstance(relation, exp.Table) else None
    return [name.lower() for name in table.column_names] if table else []


def _joins_only_look_up(source: Tabular, select: exp.Select, owners: frozenset[str]) -> bool:
    """Tell whether unique columns lead from these tables to all the others, so that no row can repeat.

    The data is asked, since a sheet declares no keys, and a declared one may refer to a column that is not unique.
    """
    look_ups = []
    for test in select.find_all(exp.EQ):
        is_required = test.find_ancestor(exp.Or, exp.Not, exp.If, exp.Select) is select
        if is_required and isinstance(test.left, exp.Column) and isinstance(test.right, exp.Column):
            look_ups += [(test.left, test.right), (test.right, test.left)]
    reached = set(owners)
    for _ in relations_of(select):
        for start, end in look_ups:
            origin = _owners(source, select, [start])
            target = _owners(source, select, [end])
            if origin and origin <= reached and not target <= reached and _is_unique(source, end):
                reached |= target
    return len(reached) == len(relations_of(select))


def _is_unique(source: Tabular, named: exp.Column) -> bool:
    stored = stored_column(source, named)
    if stored is None:
        return False
    table, column = stored
    return _has_no_repeats(source.guard, source.revision, table, column.name)


@lru_cache(maxsize=1024)
def _has_no_repeats(guard: Guard, revision: str, table: Table, column: str) -> bool:
    """Tell whether these columns' values are unique. `revision` is only part of the cache's key."""
    name = quoted(column, guard.dialect)
    filled = f"{table.in_sql(guard.dialect)} WHERE {name} IS NOT NULL"
    try:
        return not guard.fetch(f"SELECT 1 FROM {filled} GROUP BY {name} HAVING count(*) > 1 LIMIT 1").rows
    except QueryError:
        return False


def _most_repeats(source: Tabular, select: exp.Select, owners: frozenset[str], counted: exp.Expr | None) -> int:
    """Count how often the same rows of these tables occur in one group, at the most, where `counted` is not NULL."""
    probe = on_its_own(select)
    group = probe.args.get("group")
    keys = [selected_by(probe, key).copy() for key in group.expressions] if group else []
    for relation in _relations(probe, owners):
        alias = relation.args["alias"].this if relation.alias else relation.this
        numbered = exp.select("*", f"row_number() OVER () AS {_ROW}").from_(relation.copy())
        relation.replace(exp.Subquery(this=numbered, alias=exp.TableAlias(this=alias.copy())))
        keys.append(exp.Column(this=exp.to_identifier(_ROW), table=alias.copy()))
    for clause in ("distinct", "group", "having", "qualify", "order", "limit", "offset"):
        probe.set(clause, None)
    count = exp.Count(this=(counted or keys[-1]).copy())  # an outer join fills in rows of NULLs, which no total counts
    probe = probe.select(count, append=False).group_by(*keys).order_by("1 DESC").limit(1)
    try:
        rows = source.guard.run(to_sql(source, probe)).rows
    except QueryError:
        return 0
    return int(rows[0][0]) if rows else 0
