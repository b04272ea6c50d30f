"""Ties that a LIMIT cuts, which leave the choice among equal rows to chance."""

from sqlglot import exp

from sourcewise.sources.sql.guard import MOST_ROWS, QueryError
from sourcewise.sources.sql.parsing import on_its_own, sort_key, to_sql
from sourcewise.sources.sql.tabular import Tabular

ROWS_LOOKED_AHEAD = (1, 100, MOST_ROWS // 2)


def keep_ties(source: Tabular, query: exp.Query) -> bool:
    """Raise each LIMIT that cuts a tie, in the query itself and in the subqueries that choose its rows."""
    changed = False
    for select in reversed(list(query.find_all(exp.Select))):
        if not _is_ranked(select) or not (select is query or _chooses_rows(select)):
            continue
        tied = rows_tied_past_the_limit(source, select)
        if tied:
            limit = select.args["limit"]
            limit.set("expression", exp.Literal.number(int(limit.expression.name) + tied))
            _accept_several(select)
            changed = True
    return changed


def rows_tied_past_the_limit(source: Tabular, select: exp.Select) -> int:
    """Count the rows after the last one kept that rank as it does. Rows that would only repeat it count as none."""
    limit = int(select.args["limit"].expression.name)
    keys = [sort_key(ordered).copy() for ordered in select.args["order"].expressions]
    probe = on_its_own(select).select(*keys)
    for ahead in ROWS_LOOKED_AHEAD:
        try:
            rows = source.guard.run(to_sql(source, probe.limit(limit + ahead))).rows
        except QueryError:  # as for a subquery that depends on the query around it
            return 0
        if len(rows) <= limit:
            return 0
        last = rows[limit - 1]
        rank = last[-len(keys) :]
        tied = [row for row in rows[limit:] if row[-len(keys) :] == rank]
        if rank[0] is None:
            return 0
        if len(tied) < ahead:
            return len(tied) if set(tied) - set(rows[:limit]) else 0
    return 0


def _is_ranked(select: exp.Select) -> bool:
    limit = select.args.get("limit")
    if not (select.args.get("order") and isinstance(limit, exp.Limit) and limit.expression.is_int):
        return False
    return int(limit.expression.name) > 0


def _chooses_rows(select: exp.Select) -> bool:
    """Tell whether more rows of this subquery only give more rows of the result, and change no total."""
    holder = select.parent
    if not isinstance(holder, exp.Subquery | exp.CTE):
        return False
    if isinstance(holder, exp.CTE):
        uses = [each for each in select.root().find_all(exp.Table) if each.name.lower() == holder.alias.lower()]
        return all(use.parent_select is select.root() for use in uses) and _lists_rows(select.root())
    is_listed = isinstance(holder.parent, exp.In | exp.From | exp.Join)
    is_compared = isinstance(holder.parent, exp.EQ) and holder.parent.expression is holder
    return (is_listed or is_compared) and holder.parent_select is select.root() and _lists_rows(select.root())


def _lists_rows(query: exp.Expr) -> bool:
    if not isinstance(query, exp.Select) or query.args.get("limit"):
        return False
    totals = (total for each in query.selects for total in each.find_all(exp.AggFunc))
    return not any(total.parent_select is query for total in totals)


def _accept_several(select: exp.Select) -> None:
    """Turn `= (subquery)` into `IN (subquery)`. MySQL takes a LIMIT there only one level down."""
    test = select.parent.parent if select.parent else None
    if isinstance(test, exp.EQ):
        tied = exp.select("*").from_(select.subquery("tied"))
        test.replace(exp.In(this=test.this, query=tied.subquery()))
