"""Reading what an operation needs from the graph: a node's attributes, its numbers and dates, and named entities."""

from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from sourcewise.sources.graph.computing.computed import Computed, Trail
from sourcewise.sources.graph.graph import Edge, Graph, Step
from sourcewise.sources.graph.linking import nodes_named
from sourcewise.sources.graph.measures import Measure, measure_of
from sourcewise.sources.graph.operations import ITSELF, Operation, OperationError
from sourcewise.sources.graph.walk import Walk


class Measurement(NamedTuple):
    """A number or a date of a node, with the edges that state it."""

    measure: Measure
    edges: list[Edge]


def required_nodes(graph: Graph, name: str) -> tuple[int, ...]:
    """Return the nodes of this name. Raise `OperationError` if there are none."""
    nodes = nodes_named(graph, name)
    if not nodes:
        raise OperationError(f"The graph has nothing named {name!r}.")
    return nodes


def same_walk_from(walk: Walk, name: str) -> Walk:
    """Follow the same relations from the entity of this name."""
    return walk.restarted(required_nodes(walk.graph, name))


def attribute_values(graph: Graph, node: int, attribute: Step | None) -> dict[int, list[Edge]]:
    """Return the nodes that an attribute leads to, each with its edges. None stands for the node itself."""
    if attribute is None:
        return {node: []}
    routes = Walk(graph, (node,)).follow(attribute).last_routes()
    return {route[-1][2]: route for route in routes}


def measurements_of(graph: Graph, node: int, operation: Operation) -> list[Measurement]:
    """Return the node's numbers and dates under the operation's attribute, or how many values it has there."""
    values = attribute_values(graph, node, operation.attribute)
    if operation.counts:
        edges = [edge for route in values.values() for edge in route]
        return [Measurement(Decimal(len(values)), edges)]
    measurements = []
    for value, route in values.items():
        measure = measure_of(graph.index.label(value))
        if measure is not None:
            measurements.append(Measurement(measure, route))
    return measurements


def measure_nodes(current: Computed, operation: Operation) -> tuple[Computed, dict[int, list[Measurement]]]:
    """Return `current` with a note on the nodes that have no number or date, and the measurements of the others."""
    measured = {}
    for node in current.nodes:
        measurements = measurements_of(current.walk.graph, node, operation)
        if measurements:
            measured[node] = measurements

    name = operation.attribute or ITSELF
    if current.nodes and not measured:
        raise OperationError(f"None of them has a number or a date as its {name}.")
    missing = len(current.nodes) - len(measured)
    if missing:
        note = f"Left out {missing:,} of {len(current.nodes):,} that have no number or date as their {name}"
        current = replace(current, notes=[*current.notes, note])
    return current, measured


def collect_terms(current: Computed, operation: Operation) -> tuple[Computed, list[tuple[Measure, Trail]]]:
    """Return `current` as `measure_nodes` does, and each measure with its trail, as often as it was reached."""
    current, measured = measure_nodes(current, operation)
    if operation.attribute is None:
        trails = current.all_trails()
    else:
        trails = {node: [trail] for node, trail in current.nodes.items()}

    terms = []
    for node, measurements in measured.items():
        for measure, edges in measurements:
            terms += [(measure, trail.extended(edges)) for trail in trails[node]]
    return current, terms
