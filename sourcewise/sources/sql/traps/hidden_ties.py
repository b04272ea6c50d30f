"""Ties with no LIMIT to show them: under `row_number() = 1`, and at SQLite's bare column beside `max()` or `min()`.

Each change is first tried on a copy of the query, where its place is found again by its position.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlglot import exp

from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.parsing import identifier, on_its_own, selected_by, to_sql
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps.ties import counted_rows, keep_ties

Rows = Counter[tuple[Any, ...]]


def keep_numbered_ties(source: Tabular, query: exp.Query) -> bool:
    """Rank the rows that are numbered to keep the first few, wherever that adds rows and changes none."""
    changed = False
    for position, window in reversed(list(enumerate(_numberings(query)))):
        ranked = query.copy()
        _numberings(ranked)[position].set("this", exp.Rank())
        ranked_if_filled = query.copy()
        _rank_filled_rows(_numberings(ranked_if_filled)[position])
        with suppress(QueryError):
            rows = counted_rows(source, ranked_if_filled)
            if not _only_has_more(rows, counted_rows(source, query)):
                continue
            if rows == counted_rows(source, ranked):
                window.set("this", exp.Rank())
            else:
                _rank_filled_rows(window)
            changed = True
    return changed


def keep_ties_at_extremes(source: Tabular, query: exp.Query) -> bool:
    """Give every row that has the `max()` or `min()` beside a bare column, wherever that adds rows and changes none."""
    changed = False
    for position, extreme in reversed(list(enumerate(_extremes(source, query)))):
        with suppress(QueryError):
            if _only_has_more(_rows_with_all_ties(source, query, position), counted_rows(source, query)):
                _group_by_bare_columns(source, extreme)
                changed = True
    return changed


def hidden_ties_left_to_chance(source: Tabular, query: exp.Query) -> Iterator[str]:
    """Describe each of these ties on which the result depends."""
    if query.find(exp.Rand):  # two runs of a random query cannot be compared
        return
    for position, window in enumerate(_numberings(query)):
        with suppress(QueryError):
            upwards = _rows_with_ties_broken(source, query, position, descending=False)
            downwards = _rows_with_ties_broken(source, query, position, descending=True)
            if upwards != downwards:
                yield f"Rows tie in {to_sql(source, window)}, and the result depends on which comes first."
    for position, extreme in enumerate(_extremes(source, query)):
        with suppress(QueryError):
            new_rows = _rows_with_all_ties(source, query, position).keys() - counted_rows(source, query).keys()
            if new_rows and _is_tied(source, extreme):
                yield f"Rows tie at {to_sql(source, extreme)}, and the columns beside it are those of only one of them."


def _only_has_more(after: Rows, before: Rows) -> bool:
    """Tell whether there are new rows, while each earlier one comes just as often as it did."""
    return len(after) > len(before) and all(after[row] == count for row, count in before.items())


def _plain_outputs(source: Tabular, select: exp.Select) -> list[exp.Expr]:
    """Return copies of the outputs that hold a column but no window function, with each `*` spelled out."""
    outputs: list[exp.Expr] = []
    for output in select.selects:
        if output.is_star:
            probe = on_its_own(select).select(output.copy(), append=False).limit(0)
            for clause in ("group", "having", "qualify", "order"):
                probe.set(clause, None)
            names = source.guard.run(to_sql(source, probe)).columns
            outputs += [exp.column(identifier(source, name), output.args.get("table")) for name in names]
        elif output.find(exp.Column) and not output.find(exp.Window):
            outputs.append(output.unalias().copy())
    return outputs


# Under row_number()


def _numberings(query: exp.Query) -> list[exp.Window]:
    """Return each sorted `row_number()` by which the query keeps the first row, or the first few."""
    windows = []
    for window in query.find_all(exp.Window, bfs=False):
        if not isinstance(window.this, exp.RowNumber) or not _is_sorted(window):
            continue
        uses: list[exp.Expr] = [window]
        if isinstance(window.parent, exp.Alias):
            name = window.parent.alias.lower()
            uses = [column for column in query.find_all(exp.Column) if column.name.lower() == name]
        if any(map(_is_held_to_the_first, uses)):
            windows.append(window)
    return windows


def _is_sorted(window: exp.Window) -> bool:
    """Tell whether the order sets a partition's rows apart. By a constant or the partition's key, any row will do."""
    order = window.args.get("order")
    if order is None:
        return False
    keys = [term.this for term in order.expressions if term.find(exp.Column, exp.AggFunc)]
    return any(key not in (window.args.get("partition_by") or ()) for key in keys)


def _is_held_to_the_first(number: exp.Expr) -> bool:
    test = number.parent
    if not isinstance(test, exp.EQ | exp.LT | exp.LTE) or not test.expression.is_int:
        return False
    return not isinstance(test, exp.EQ) or test.expression.name == "1"


def _rank_filled_rows(window: exp.Window) -> None:
    """Rank the rows that have something to be sorted by. Those that have nothing are not level, but unknown."""
    key = window.args["order"].expressions[0].this
    ranked = window.copy()
    ranked.set("this", exp.Rank())
    window.replace(exp.case().when(exp.paren(key).is_(exp.null()), window.copy()).else_(ranked))


def _rows_with_ties_broken(source: Tabular, query: exp.Query, position: int, *, descending: bool) -> Rows:
    copy = query.copy()
    window = _numberings(copy)[position]
    for output in _plain_outputs(source, window.parent_select or exp.Select()):
        window.args["order"].append("expressions", exp.Ordered(this=output, desc=descending, nulls_first=descending))
    return counted_rows(source, copy)


# Beside max() or min()


def _extremes(source: Tabular, query: exp.Query) -> list[exp.Expr]:
    """Return each `max()` or `min()` that is its SELECT's only aggregate, and has a column beside it that is no key.

    Only SQLite takes that column from a row that has the extreme.
    """
    if source.guard.dialect != "sqlite":
        return []
    extremes: list[exp.Expr] = []
    for select in query.find_all(exp.Select, bfs=False):
        aggregates = [each for each in select.find_all(exp.AggFunc) if each.parent_select is select]
        if len(set(aggregates)) != 1 or select.find(exp.Window, exp.Filter):
            continue
        extreme = aggregates[0]
        beside = [output.unalias() for output in select.selects if not output.find(exp.AggFunc)]
        has_a_bare_column = any(each.find(exp.Column, exp.Star) and each not in _keys(select) for each in beside)
        if isinstance(extreme, exp.Max | exp.Min) and not extreme.expressions and has_a_bare_column:
            extremes.append(extreme)
    return extremes


def _keys(select: exp.Select) -> list[exp.Expr]:
    group = select.args.get("group")
    return [selected_by(select, key) for key in group.expressions] if group else []


def _rows_with_all_ties(source: Tabular, query: exp.Query, position: int) -> Rows:
    copy = query.copy()
    _group_by_bare_columns(source, _extremes(source, copy)[position])
    keep_ties(source, copy)
    return counted_rows(source, copy)


def _is_tied(source: Tabular, extreme: exp.Expr) -> bool:
    """Tell whether its own SELECT hides a row. A total around it also changes if a group has no key or no extreme."""
    alone = on_its_own(extreme.parent_select or exp.Select())
    position = [each.parent_select is alone for each in _extremes(source, alone)].index(True)
    return bool(_rows_with_all_ties(source, alone, position).keys() - counted_rows(source, alone).keys())


def _group_by_bare_columns(source: Tabular, extreme: exp.Expr) -> None:
    """Make a group for each value of the bare columns, and keep those that reach their old group's extreme."""
    select = extreme.parent_select
    assert select is not None
    keys = [key.copy() for key in _keys(select)]
    bare = [each for each in _plain_outputs(source, select) if each not in keys and not each.find(exp.AggFunc)]

    marks = [*(key.copy() for key in keys), extreme.copy()]
    reached = select.select(*marks, append=False)
    for clause in ("with_", "distinct", "group", "having", "order", "limit", "offset"):
        reached.set(clause, None)
    reached.group_by(*(key.copy() for key in keys), copy=False)
    select.group_by(*bare, copy=False)
    is_reached = exp.Tuple(expressions=[mark.copy() for mark in marks]).isin(query=reached.subquery())
    select.having(is_reached, copy=False)
