"""Where a walk may start: at an entity that the question names, or at a whole set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sourcewise.programs.structgpt.navigators import NoRoute, Route
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import Link, other_link
from sourcewise.sources.graph.sets import is_a_type


@dataclass(frozen=True)
class WholeSet:
    """A start with no entity. The model is still to say which set."""

    named_types: tuple[int, ...] = ()


def starting_points(graph: Graph, entity: Link | None) -> Iterator[Link | WholeSet]:
    """Yield the starts to try, the likeliest first. A doubtful name may be an everyday word, so it yields both."""
    if entity is None:
        yield WholeSet()
    elif is_a_type(graph, entity.nodes):
        # A question that names a class is about its members, or else about its place among the other classes.
        yield WholeSet(entity.nodes)
        if any(graph.index.subclasses(node) or graph.index.superclasses(node) for node in entity.nodes):
            yield from _named_entities(graph, entity)
    elif entity.is_sure:
        yield from _named_entities(graph, entity)
    elif entity.question.islower():
        # Where nothing has capitals, their lack says nothing against a name.
        yield from _named_entities(graph, entity)
        yield WholeSet()
    else:
        yield WholeSet()
        yield from _named_entities(graph, entity)


def is_hopelessly_ambiguous(graph: Graph, entity: Link) -> bool:
    """Return whether the name fits several entities with the same relations, so that no path can tell them apart."""
    if not entity.candidates:
        return False
    return len({frozenset(graph.index.steps_at(node)) for node in entity.nodes}) == 1


def from_one_candidate(route: Route, entity: Link) -> Route | NoRoute:
    """Return the route from the only one of several namesakes that has its first relation, if just one does."""
    walk = route.walk
    first_step = walk.hops[0][0].first
    fitting = tuple(node for node in entity.nodes if first_step in walk.graph.index.steps_at(node))
    if len(fitting) != 1:
        return NoRoute()
    return replace(route, walk=walk.restarted(fitting), entity=replace(entity, nodes=fitting, candidates=()))


def _named_entities(graph: Graph, entity: Link) -> Iterator[Link]:
    """Yield the linked entity, and then another that the question names, unless either is ambiguous."""
    yield entity
    if not entity.candidates:
        other = other_link(graph, entity)
        if other and not other.candidates:
            yield other
