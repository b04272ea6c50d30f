"""Putting what was found in a graph into an `Answer`, with its steps and warnings."""

from collections.abc import Sequence

from sourcewise.core.answer import Answer
from sourcewise.programs.choices import with_yes_and_no
from sourcewise.programs.structgpt.navigators import NoRoute, Route
from sourcewise.programs.structgpt.near_names import missing_name_answer
from sourcewise.sources.graph.computing import MOST_NODES_WITH_EVIDENCE, Computed
from sourcewise.sources.graph.graph import TYPE, Graph
from sourcewise.sources.graph.linking import Link, nodes_named
from sourcewise.sources.graph.operations import Operation
from sourcewise.sources.graph.sets import is_a_type
from sourcewise.sources.graph.walk import Walk

MOST_CANDIDATES_NAMED = 12


def describe_route(route: Route) -> list[str]:
    """Return the first steps of an answer: what was linked, and what was followed."""
    walk = route.walk
    if route.entity:
        labels = Walk(walk.graph, route.entity.nodes).labels()
        return [f"Linked {route.entity.mention!r} to {', '.join(labels)}", f"Followed {walk.path}"]
    if walk.last_hop == (TYPE.reverse,):
        return [f"Took every {walk.graph.index.label(walk.origin[0])}"]
    return [f"Took all that {walk.path} leads to"]


def graph_answer(
    route: Route, result: Computed, operations: list[Operation], steps: list[str], choices: Sequence[str]
) -> Answer:
    """Return the answer that a route and its result give."""
    warnings = []
    if route.entity:
        was_narrowed = bool(operations) or any(trail.edges for trail in result.nodes.values())
        if result.nodes and not was_narrowed:
            warnings += _unused_name_warnings(route.entity, route.walk)
        warnings += route.entity.warnings_after(route.walk.hops[0][0].first)
    count = max(len(result.nodes), len(result.grounds))
    if count > MOST_NODES_WITH_EVIDENCE:
        warnings.append(f"The evidence is cut to the first {MOST_NODES_WITH_EVIDENCE} of {count:,} entities.")
    return Answer.of(
        with_yes_and_no(result.values, choices),
        evidence=result.evidence(),
        steps=steps,
        warnings=warnings,
        caveat=result.caveat,
        columns=result.columns,
    )


def no_route_answer(graph: Graph, entity: Link | None, failure: NoRoute) -> Answer:
    """Return an answer that says why there is no route, or that lists the entities which a name could mean."""
    if failure.missing_name:
        return missing_name_answer(failure.missing_name)
    if entity is None:
        return Answer.of(steps=[f"No entity of {graph.name} is named in the question"])
    if entity.candidates:
        candidates = "; ".join(entity.candidates[:MOST_CANDIDATES_NAMED])
        text = f"{entity.mention!r} could be: {candidates}. Name one as it is given here."
        return Answer.of(entity.candidates, status="ambiguous", text=text)
    return Answer.of(
        steps=[f"No relation of {entity.mention!r} answers the question"],
        warnings=entity.warnings_after(None),
        caveat=failure.caveat,
    )


def _unused_name_warnings(entity: Link, walk: Walk) -> list[str]:
    unused = " ".join(name for name in entity.unused if not _only_describes_origin(walk, name))
    if not unused:
        return []
    return [f"The question was taken to be about {entity.mention!r}; {unused!r} was not looked up."]


def _only_describes_origin(walk: Walk, name: str) -> bool:
    """Return whether the name is that of a type, or of the origin's own neighbour, as in "Heat by Michael Mann"."""
    index = walk.graph.index
    named = nodes_named(walk.graph, name)
    if is_a_type(walk.graph, named):
        return True
    for origin in walk.origin:
        for step in index.steps_at(origin):
            if set(named).intersection(index.neighbours(origin, step)):
                return True
    return False
