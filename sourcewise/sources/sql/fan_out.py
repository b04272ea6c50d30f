"""Finding totals that a join multiplies, by counting how often the join repeats each of the rows that are added up."""

from collections.abc import Iterator

from sqlglot import exp

from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.parsing import on_its_own, relations_of, selected_by, table_named, to_sql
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
            owners = _owners(source, select, total)
            if not owners or owners in checked or _joins_only_look_up(source, select, owners):
                continue
            checked.add(owners)
            times = _most_repeats(source, select, owners)
            if times > 1:
                names = " and ".join(each.name or each.alias for each in _relations(select, owners))
                yield (
                    f"The join repeats rows of {names}, so {total.sql(source.guard.dialect)} counts the same row up "
                    f"to {times} times."
                )


def _relations(select: exp.Select, aliases: frozenset[str]) -> list[exp.Expr]:
    return [each for each in relations_of(select) if each.alias_or_name.lower() in aliases]


def _owners(source: Tabular, select: exp.Select, node: exp.Expr) -> frozenset[str]:
    """Return the aliases of the tables whose columns an expression uses; none if one of them cannot be told."""
    owners = set()
    for column in node.find_all(exp.Column):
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
    """Tell whether declared keys lead from these tables to all the others, so that no row can repeat."""
    tables = {
        each.alias_or_name.lower(): table_named(source, each)
        for each in relations_of(select)
        if isinstance(each, exp.Table)
    }
    look_ups = []
    for test in select.find_all(exp.EQ):
        if isinstance(test.left, exp.Column) and isinstance(test.right, exp.Column) and not test.find_ancestor(exp.Or):
            look_ups += [(test.left, test.right), (test.right, test.left)]
    reached = set(owners)
    for _ in tables:
        for start, end in look_ups:
            table = tables.get(start.table.lower())
            other = tables.get(end.table.lower())
            if table and other and start.table.lower() in reached:
                keys = {(*map(str.lower, (*key.columns, *key.other_columns)), key.other) for key in table.keys}
                if (start.name.lower(), end.name.lower(), other.name) in keys:
                    reached.add(end.table.lower())
    return len(reached) == len(relations_of(select))


def _most_repeats(source: Tabular, select: exp.Select, owners: frozenset[str]) -> int:
    """Count how often the same rows of these tables occur in one group, at the most."""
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
    # An outer join fills in rows of NULLs, which no total counts.
    probe = probe.select(exp.Count(this=keys[-1].copy()), append=False).group_by(*keys).order_by("1 DESC").limit(1)
    try:
        rows = source.guard.run(to_sql(source, probe)).rows
    except QueryError:
        return 0
    return int(rows[0][0]) if rows else 0
