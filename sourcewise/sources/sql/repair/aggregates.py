"""Mending aggregates that stand where SQL does not allow them."""

from sqlglot import exp


def mend_aggregates(select: exp.Select) -> None:
    """Move or rewrite the misplaced aggregates of one SELECT, in place."""
    _move_tests_of_groups_to_having(select)
    _make_subqueries_of_aggregates_in_where(select)
    _drop_extremes_from_order(select)
    _add_missing_group_by(select)


def _move_tests_of_groups_to_having(select: exp.Select) -> None:
    if not select.args.get("where"):
        return
    conditions = _conditions(select)
    on_groups = [condition for condition in conditions if _is_about_groups(condition, select)]
    if on_groups:
        on_rows = [condition for condition in conditions if condition not in on_groups]
        select.set("where", exp.Where(this=exp.and_(*on_rows)) if on_rows else None)
        select.having(*on_groups, copy=False)


def _make_subqueries_of_aggregates_in_where(select: exp.Select) -> None:
    """Take `WHERE age > AVG(age)` to mean the mean of the whole table."""
    for aggregate in _aggregates(select.args.get("where"), select):
        whole = exp.Select(expressions=[aggregate.copy()], from_=select.args["from_"].copy())
        whole.set("joins", [join.copy() for join in select.args.get("joins") or ()])
        if isinstance(aggregate, exp.Max | exp.Min):  # but `age = MAX(age) AND city = 'Rome'` means Rome's oldest
            filters = [condition.copy() for condition in _conditions(select) if not _aggregates(condition, select)]
            whole.where(*filters, copy=False)
        aggregate.replace(whole.subquery())


def _drop_extremes_from_order(select: exp.Select) -> None:
    """Take `ORDER BY MAX(age)` to mean `ORDER BY age`, in a query that has no groups."""
    if select.args.get("group") or any(_aggregates(output, select) for output in select.expressions):
        return
    for aggregate in _aggregates(select.args.get("order"), select):
        if isinstance(aggregate, exp.Max | exp.Min):
            aggregate.replace(aggregate.this)


def _add_missing_group_by(select: exp.Select) -> None:
    columns = [output.unalias() for output in select.expressions if isinstance(output.unalias(), exp.Column)]
    needs_groups = select.args.get("having") or _aggregates(select.args.get("order"), select)
    if needs_groups and columns and not select.args.get("group"):
        select.group_by(*(column.copy() for column in columns), copy=False)


def _conditions(select: exp.Select) -> list[exp.Expr]:
    test = select.args["where"].this
    return list(test.flatten()) if isinstance(test, exp.And) else [test]


def _aggregates(node: exp.Expr | None, select: exp.Select) -> list[exp.AggFunc]:
    """Return the aggregates in a clause of `select` itself. MAX of two values is no aggregate."""
    if node is None or not select.args.get("from_"):
        return []
    return [
        function
        for function in node.find_all(exp.AggFunc)
        if function.parent_select is select and not function.expressions and not function.find_ancestor(exp.Window)
    ]


def _is_about_groups(condition: exp.Expr, select: exp.Select) -> bool:
    """Tell whether a condition tests only aggregates, as `COUNT(*) > 1` does."""
    columns = [column for column in condition.find_all(exp.Column) if column.parent_select is select]
    return bool(_aggregates(condition, select)) and all(column.find_ancestor(exp.AggFunc) for column in columns)
