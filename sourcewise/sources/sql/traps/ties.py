"""Ties that a LIMIT cuts, which leave the choice among equal rows to chance."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlglot import exp

from sourcewise.sources.sql.guard import MOST_ROWS, QueryError
from sourcewise.sources.sql.parsing import on_its_own, selected_by, sort_key, table_of, to_sql
from sourcewise.sources.sql.tabular import Tabular

ROWS_LOOKED_AHEAD = (1, 100, MOST_ROWS // 2)


def keep_ties(source: Tabular, query: exp.Query) -> bool:
    """Raise each LIMIT that cuts a tie. A subquery's is raised only if that adds rows and changes none."""
    changed = False
    for position, ranking in enumerate(_rankings(query)):
        tied = _rows_tied_past_the_limit(source, ranking)
        if tied and (ranking is query or _only_adds_rows(source, query, position, tied)):
            _raise_limit(ranking, tied)
            changed = True
    return changed


def ties_left_to_chance(source: Tabular, query: exp.Query) -> Iterator[str]:
    """Describe each tie in a subquery that gives another result if it is broken the other way."""
    for position, ranking in enumerate(_rankings(query)):
        if ranking is query or not _rows_tied_past_the_limit(source, ranking):
            continue
        with suppress(QueryError):
            width = len(source.guard.run(to_sql(source, on_its_own(ranking).limit(0))).columns)
            results = []
            for direction in ("ASC", "DESC"):
                copy = query.copy()
                columns = [f"{number + 1} {direction}" for number in range(width)]
                _rankings(copy)[position].order_by(*columns, dialect=source.guard.dialect, copy=False)
                results.append(counted_rows(source, copy))
            if results[0] != results[1]:
                order = to_sql(source, ranking.args["order"]).strip()
                yield f"Rows tie at {order} LIMIT {_limit_of(ranking)}, and the result depends on which is kept."


def _rankings(query: exp.Query) -> list[exp.Query]:
    """Return the parts of a query that keep the first few of their sorted rows, the innermost first."""
    parts = reversed(list(query.find_all(exp.Select, exp.SetOperation, bfs=False)))
    return [part for part in parts if part.args.get("order") and _limit_of(part) > 0]


def _limit_of(query: exp.Query) -> int:
    """Return the number in a LIMIT or a FETCH FIRST, or 0 if there is no plain one."""
    limit = query.args.get("limit")
    if limit is None:
        return 0
    options = limit.args.get("limit_options")
    if options and (options.args.get("percent") or options.args.get("with_ties")):
        return 0
    count = limit.args.get("expression") or limit.args.get("count")
    return int(count.to_py()) if count and count.is_int else 0


def _rows_tied_past_the_limit(source: Tabular, ranking: exp.Query) -> int:
    """Count the rows after the last one kept that rank as it does. Rows that would only repeat it count as none."""
    limit = _limit_of(ranking)
    probe, places = _with_sort_keys(source, ranking)
    if not places:
        return 0
    for ahead in ROWS_LOOKED_AHEAD:
        try:
            rows = source.guard.run(to_sql(source, probe.limit(limit + ahead))).rows
        except QueryError:  # as for a subquery that depends on the query around it
            return 0
        ranks = [[row[place] for place in places] for row in rows]
        if len(rows) <= limit or ranks[limit - 1][0] is None:
            return 0
        tied = ranks[limit:].count(ranks[limit - 1])
        if tied < ahead:
            return tied if set(rows[limit : limit + tied]) - set(rows[:limit]) else 0
    return 0


def _with_sort_keys(source: Tabular, ranking: exp.Query) -> tuple[exp.Query, list[int]]:
    """Return a query whose rows hold the sort keys, and the keys' places in a row; none if they cannot be told."""
    probe = on_its_own(ranking)
    terms = ranking.args["order"].expressions
    if isinstance(ranking, exp.Select):
        keys = [_without_aliases(source, ranking, sort_key(term)) for term in terms]
        return probe.select(*keys), list(range(-len(keys), 0))
    if ranking.is_star:
        return probe, []
    # A UNION is sorted only by its own columns.
    places = {name.lower(): place for place, name in enumerate(each.alias_or_name for each in ranking.selects)}
    places |= {str(place + 1): place for place in range(len(ranking.selects))}
    names = [term.this.name.lower() for term in terms]
    return probe, [places[name] for name in names] if set(names) <= set(places) else []


def _without_aliases(source: Tabular, select: exp.Select, key: exp.Expr) -> exp.Expr:
    """Spell out the aliases in a key such as `abs(change)`, which only ORDER BY can see."""
    spelled = exp.paren(key)
    if key.find_ancestor(exp.Order, exp.Select) is not select:  # it is no output, whose names are the tables' own
        for original, column in zip(key.find_all(exp.Column), list(spelled.find_all(exp.Column)), strict=True):
            if not table_of(source, original):
                column.replace(exp.paren(selected_by(select, column)))
    return spelled


def _only_adds_rows(source: Tabular, query: exp.Query, position: int, tied: int) -> bool:
    """Tell whether keeping a subquery's tied rows gives new rows, and leaves every row that there was."""
    wider = query.copy()
    _raise_limit(_rankings(wider)[position], tied)
    try:
        before = counted_rows(source, query)
        after = counted_rows(source, wider)
    except QueryError:
        return False
    return before <= after and len(before) < len(after)


def counted_rows(source: Tabular, query: exp.Query) -> Counter[tuple[Any, ...]]:
    """Run a query, and return how often it gives each row."""
    return Counter(source.guard.run(to_sql(source, query)).rows)


def _raise_limit(ranking: exp.Query, tied: int) -> None:
    """Keep more rows, and turn `= (subquery)` into `IN (subquery)`. MySQL takes a LIMIT there only one level down."""
    ranking.limit(_limit_of(ranking) + tied, copy=False)
    test = ranking.parent.parent if ranking.parent else None
    if isinstance(test, exp.EQ) and test.expression is ranking.parent:
        listed = exp.select("*").from_(ranking.subquery("tied", copy=False), copy=False)
        test.replace(exp.In(this=test.this, query=listed.subquery(copy=False)))
