"""The operations that keep some of the nodes, or test whether there are any."""

from collections.abc import Callable
from dataclasses import replace

from sourcewise.core.text import fold
from sourcewise.sources.graph.computing.computed import Computed, Trail, merge_trails
from sourcewise.sources.graph.computing.facts import (
    attribute_values,
    measure_nodes,
    measurements_of,
    required_nodes,
    same_walk_from,
)
from sourcewise.sources.graph.graph import TYPE
from sourcewise.sources.graph.linking import nodes_named
from sourcewise.sources.graph.measures import Measure, holds, measure_of, sort_key_for
from sourcewise.sources.graph.operations import Operation, OperationError
from sourcewise.sources.graph.walk import Walk


def keep(current: Computed, operation: Operation) -> Computed:
    """Keep the nodes that pass a test. If none does, the facts that were tested are the evidence."""
    if operation.comparator in ("=", "!=") and not operation.counts:
        return _keep_by_name(current, operation)
    return _keep_by_measure(current, operation)


def rank(current: Computed, operation: Operation) -> Computed:
    """Keep the nodes with the highest or lowest measure, and all that tie with the last place."""
    current, measured = measure_nodes(current, operation)
    key = sort_key_for([measure for measurements in measured.values() for measure, _ in measurements])
    is_highest = operation.verb == "highest"
    extreme = max if is_highest else min
    best = {}
    for node, measurements in measured.items():
        best[node] = extreme(measurements, key=lambda measurement: key(measurement.measure))

    ranked = sorted(best, key=lambda node: key(best[node].measure), reverse=is_highest)
    places = int(operation.value or 1)
    winners = ranked[:places]
    tied = [node for node in ranked[places:] if best[node].measure == best[winners[-1]].measure]
    return replace(current, nodes={node: current.nodes[node].extended(best[node].edges) for node in winners + tied})


def has_any(current: Computed, operation: Operation) -> Computed:
    """Answer whether any node is left."""
    return replace(current, result=[bool(current.nodes)])


def includes(current: Computed, operation: Operation) -> Computed:
    """Answer whether the named thing is among the nodes."""
    matching = keep(current, Operation("keep", comparator="=", value=operation.value))
    return has_any(matching, operation)


def combine(current: Computed, other: Computed, operation: Operation) -> Computed:
    """Return the union (`or`), the difference (`without`) or the intersection (`and`) of two sets of nodes."""
    if operation.verb == "or":
        trails = current.all_trails()
        for node, more in other.all_trails().items():
            trails[node] = [*trails.get(node, ()), *more]
        return replace(current, nodes={node: merge_trails(ways) for node, ways in trails.items()})
    if operation.verb == "without":
        left = {node: trail for node, trail in current.nodes.items() if node not in other.nodes}
        return replace(current, nodes=left)
    shared = {node: trail for node, trail in current.nodes.items() if node in other.nodes}
    other_trails = [other.nodes[node] for node in shared]
    return replace(current, nodes=shared, grounds=[*current.grounds, *other_trails])


def _keep_by_measure(current: Computed, operation: Operation) -> Computed:
    bound = measure_of(operation.value)
    if bound is None:
        bound, trail = _measure_of_named(current.walk, operation)
        current = replace(current, grounds=[*current.grounds, trail])

    current, measured = measure_nodes(current, operation)
    kept = {}
    tested = []
    for node, measurements in measured.items():
        passing = [edges for measure, edges in measurements if holds(measure, operation.comparator, bound)]
        if passing:
            kept[node] = current.nodes[node].extended(passing[0])
        tested.append(current.nodes[node].extended(measurements[0].edges))
    if kept:
        return replace(current, nodes=kept)
    return replace(current, nodes={}, grounds=[*current.grounds, *tested])


def _measure_of_named(walk: Walk, operation: Operation) -> tuple[Measure, Trail]:
    """Return the number or date that a name stands for, as in "before Abbey Road"."""
    if operation.attribute:
        named = Walk(walk.graph, required_nodes(walk.graph, operation.value))
    else:
        named = same_walk_from(walk, operation.value)
    for node, trail in Computed.of(named).nodes.items():
        for measure, edges in measurements_of(walk.graph, node, operation):
            return measure, trail.extended(edges)
    raise OperationError(f"{operation.value!r} has no number or date to compare with.")


def _keep_by_name(current: Computed, operation: Operation) -> Computed:
    tested_steps = (operation.attribute,) if operation.attribute else current.walk.last_hop
    current, is_named = _name_test(current, operation.value, with_subclasses=TYPE in tested_steps)
    wants_a_match = operation.comparator == "="
    kept = {}
    for node, trail in current.nodes.items():
        values = attribute_values(current.walk.graph, node, operation.attribute)
        matches = [edges for value, edges in values.items() if is_named(value)]
        if bool(matches) == wants_a_match:
            routes = matches or list(values.values())
            kept[node] = trail.extended(routes[0]) if routes else trail
    if kept:
        return replace(current, nodes=kept)
    return replace(current, nodes={}, grounds=[*current.grounds, *current.nodes.values()])


def _name_test(current: Computed, name: str, *, with_subclasses: bool) -> tuple[Computed, Callable[[int], bool]]:
    """Return `current`, with a note if the graph lacks the name, and a test for that name, number or date."""
    graph = current.walk.graph
    wanted = measure_of(name)
    accepted = set[int]()
    if wanted is None:
        accepted.update(nodes_named(graph, name))
        if not accepted:
            current = replace(current, notes=[*current.notes, f"The graph has nothing named {name!r}"])
    if with_subclasses:
        for node in list(accepted):
            accepted.update(graph.index.subclasses(node))

    def is_named(node: int) -> bool:
        label = graph.index.label(node)
        if wanted is not None:
            measure = measure_of(label)
            if measure is not None:
                return holds(measure, "=", wanted)
        return node in accepted or fold(label) == fold(name)

    return current, is_named
