"""Mending aggregates that stand where SQL does not allow them."""

from sqlglot import exp


def mend_aggregates(select: exp.Select) -> None:
    if select.args.get("where"):
        conditions = _conditions(select)
        on_groups = [condition for condition in conditions if _is_about_groups(condition, select)]
        if on_groups:
            on_rows = [condition for condition in conditions if condition not in on_groups]
            select.set("where", exp.Where(this=exp.and_(*on_rows)) if on_rows else None)
            select.having(*on_groups, copy=False)
    # `WHERE age > AVG(age)` means the mean of the whole table.
    for aggregate in _aggregates(select.args.get("where"), select):
        whole = exp.Select(expressions=[aggregate.copy()], from_=select.args["from_"].copy())
        whole.set("joins", [join.copy() for join in select.args.get("joins") or ()])
        if isinstance(aggregate, exp.Max | exp.Min):  # but `age = MAX(age) AND city = 'Rome'` means Rome's oldest
            whole.where(*(each.copy() for each in _conditions(select) if not _aggregates(each, select)), copy=False)
        aggregate.replace(whole.subquery())
    order = select.args.get("order")
    is_aggregated = select.args.get("group") or any(_aggregates(output, select) for output in select.expressions)
    for aggregate in _aggregates(order, select) if not is_aggregated else ():
        if isinstance(aggregate, exp.Max | exp.Min):
            aggregate.replace(aggregate.this)
    plain = [output.unalias() for output in select.expressions if isinstance(output.unalias(), exp.Column)]
    needs_groups = select.args.get("having") or _aggregates(order, select)
    if needs_groups and plain and not select.args.get("group"):
        select.group_by(*(column.copy() for column in plain), copy=False)


def _conditions(select: exp.Select) -> list[exp.Expr]:
    test = select.args["where"].this
    return list(test.flatten()) if isinstance(test, exp.And) else [test]


def _aggregates(node: exp.Expr | None, select: exp.Select) -> list[exp.AggFunc]:
    """The aggregates in a clause of `select` itself. MAX of two values is no aggregate."""
    found = node.find_all(exp.AggFunc) if node and select.args.get("from_") else ()
    return [
        each
        for each in found
        if each.parent_select is select and not each.expressions and not each.find_ancestor(exp.Window)
    ]


def _is_about_groups(condition: exp.Expr, select: exp.Select) -> bool:
    """Whether it tests only aggregates, as `COUNT(*) > 1` does."""
    columns = [column for column in condition.find_all(exp.Column) if column.parent_select is select]
    return bool(_aggregates(condition, select)) and all(column.find_ancestor(exp.AggFunc) for column in columns)
