"""The operations that go on from the nodes to their attributes, or group them by one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sourcewise.sources.graph.computing.computed import Computed, Trail, merge_trails
from sourcewise.sources.graph.computing.facts import attribute_values, collect_terms
from sourcewise.sources.graph.measures import Measure, as_number, measure_of
from sourcewise.sources.graph.operations import PERIODS, RANKING, Operation, OperationError
from sourcewise.sources.graph.secrets import safe_value


def follow(current: Computed, operation: Operation) -> Computed:
    """Replace the nodes with their values of the attribute."""
    groups = _groups(current, operation)
    return replace(current, nodes={value: merge_trails(trails) for value, trails in groups.items()})


def asks_for_holders(current: Computed, earlier: Sequence[Operation], operation: Operation) -> bool:
    """Return whether `operation` goes back from numbers or dates that were just ranked or tested, to their owners."""
    walk = current.walk
    if operation.verb != "follow" or len(walk.hops) < 2 or not earlier:
        return False
    if any(before.verb not in ("keep", *RANKING) or before.attribute for before in earlier):
        return False
    goes_back = any(step.reverse == operation.attribute for step in walk.last_hop)
    return goes_back and all(measure_of(current.label(node)) is not None for node in current.nodes)


def holders(current: Computed) -> Computed:
    """Return the nodes that the walk came through. The top salary in Sales may also be paid elsewhere."""
    nodes = {}
    for trails in current.all_trails().values():
        for trail in trails:
            nodes[trail.end] = trail
    return replace(current, nodes=nodes)


def show(current: Computed, operation: Operation) -> Computed:
    """Give a row for each node and each of its values of the attribute. A node with none has an empty cell."""
    nodes = {}
    rows: list[Any] = []
    for node, trail in current.nodes.items():
        values = attribute_values(current.walk.graph, node, operation.attribute)
        nodes[node] = trail.extended([edge for route in values.values() for edge in route])
        for value in values:
            rows.append([current.label(node), _as_cell(current.label(value))])
        if not values:
            rows.append([current.label(node), None])
    return replace(current, nodes=nodes, result=rows, columns=["name", operation.measure])


def commonest(current: Computed, operation: Operation) -> Computed:
    """Replace the nodes with the value of the attribute that most of them have, or with all that tie."""
    groups = _groups(current, operation)
    most = max(map(len, groups.values()), default=0)
    winners = {}
    grounds = list(current.grounds)
    for value, trails in groups.items():
        if len(trails) == most:
            winners[value] = trails[0]
            grounds += trails[1:]
    return replace(current, nodes=winners, grounds=grounds)


def count_by(current: Computed, operation: Operation) -> Computed:
    """Give a row for each value of the attribute, with the number of nodes that have it."""
    groups = _groups(current, operation)
    rows = [[current.label(value), len(trails)] for value, trails in groups.items()]
    grounds = [trail for trails in groups.values() for trail in trails]
    return replace(current, nodes={}, result=rows, columns=[operation.measure, "count"], grounds=grounds)


def by_period(current: Computed, operation: Operation) -> Computed:
    """Do `count by` or `commonest` on the years or months of dates, in the order of time."""
    current, terms = collect_terms(current, operation)
    groups = defaultdict[str, dict[int, Trail]](dict)
    for position, (measure, trail) in enumerate(terms):
        period = _period_of(measure, operation.period)
        if period is None:
            shown = safe_value(operation.attribute or current.walk.last_hop[0], str(measure))
            raise OperationError(f"{shown} has no {operation.period}.")
        # A thing with two dates in one period counts once.
        owner = trail.edges[-1][0] if operation.attribute else position
        groups[period].setdefault(owner, trail)
    periods = sorted(groups)

    if operation.verb == "count by":
        rows = [[_as_cell(period), len(groups[period])] for period in periods]
        grounds = [trail for _, trail in terms]
        return replace(current, nodes={}, result=rows, columns=[operation.period, "count"], grounds=grounds)
    most = max(map(len, groups.values()), default=0)
    winners = [period for period in periods if len(groups[period]) == most]
    grounds = [trail for period in winners for trail in groups[period].values()]
    return replace(current, nodes={}, result=[_as_cell(period) for period in winners], grounds=grounds)


def _period_of(measure: Measure, unit: str) -> str | None:
    """Return the year or month of a date, if it has one. A number must be the period itself, as 1967 is."""
    text = str(measure)
    length = PERIODS[unit]
    if len(text) < length or (isinstance(measure, Decimal) and len(text) > length):
        return None
    return text[:length]


def _groups(current: Computed, operation: Operation) -> dict[int, list[Trail]]:
    """Return the nodes' trails by their values of the attribute, the largest group first."""
    groups = defaultdict[int, list[Trail]](list)
    for node, trail in current.nodes.items():
        for value, edges in attribute_values(current.walk.graph, node, operation.attribute).items():
            groups[value].append(trail.extended(edges))
    if current.nodes and not groups:
        raise OperationError(f"None of them has {operation.attribute}.")
    return dict(sorted(groups.items(), key=lambda group: len(group[1]), reverse=True))


def _as_cell(label: str) -> Any:
    """Return the label as a number, if it is one."""
    measure = measure_of(label)
    if isinstance(measure, Decimal):
        return as_number(measure)
    return label
