"""Walking a graph from a question's entity: StructGPT's two interfaces, and the paths that they add up to."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from sourcewise.core.evidence import TripleEvidence
from sourcewise.sources.graph.graph import JOINER, MEDIATOR, VALUE, Edge, Graph, Step

NODES_ASKED_FOR_RELATIONS = 5000


@dataclass(frozen=True)
class Walk:
    """The nodes reached from `origin` by some hops. By default it never returns there: nobody is their own co-star."""

    graph: Graph
    origin: tuple[int, ...]
    previous: "Walk | None" = None
    last_hop: tuple[Step, ...] = ()
    may_end_at_origin: bool = False

    def follow(self, *steps: Step) -> "Walk":
        """One hop further, along any of `steps`."""
        return Walk(self.graph, self.origin, self, steps)

    def restarted(self, origin: tuple[int, ...]) -> "Walk":
        """The same hops from these nodes, with nothing gathered yet."""
        return self.previous.restarted(origin).follow(*self.last_hop) if self.previous else Walk(self.graph, origin)

    @property
    def hops(self) -> tuple[tuple[Step, ...], ...]:
        return (*self.previous.hops, self.last_hop) if self.previous else ()

    @property
    def path(self) -> str:
        return JOINER.join(" or ".join(map(str, hop)) for hop in self.hops)

    @cached_property
    def nodes(self) -> list[int]:
        """Where the walk ends; nodes that more routes lead to come first."""
        if self.previous is None:
            return list(self.origin)
        ends = self._ends if self.graph.has_mediators else self.graph.index.neighbours
        routes = Counter(chain(*(ends(node, step) for node in self.previous.nodes for step in self.last_hop)))
        barred = frozenset() if self.may_end_at_origin else self.previous._barred
        return [node for node, _ in routes.most_common() if node not in barred]

    def labels(self) -> list[str]:
        return list(dict.fromkeys(map(self.graph.index.label, self.nodes)))

    def leads_back(self) -> bool:
        """Whether the last hop would also have reached the origin."""
        return len(self.hops) > 1 and any(route[-1][2] in self.origin for route in self.last_routes())

    def relations(self) -> list[Step]:
        """The paper's first interface: the relations that lead on from here."""
        index, barred, nodes = self.graph.index, self._barred, self.nodes[:NODES_ASKED_FOR_RELATIONS]
        if self.previous:  # two songs of the same length have nothing to do with each other
            nodes = [node for node in nodes if index.node(node).kind != VALUE]
        steps_from = self._steps_from if self.graph.has_mediators else index.steps_at
        found: set[Step] = set()
        for node in nodes:
            if not found.issuperset(steps := steps_from(node)):
                found.update(step for step in steps if not barred.issuperset(self._ends(node, step)))
        return sorted(found, key=str)

    def triples(self, ends: Sequence[int] | None = None) -> list[TripleEvidence]:
        """The paper's second interface: one route of triples to each of `ends`, first hop first."""
        if self.previous is None:
            return []
        unreached, routes = dict.fromkeys(self.nodes if ends is None else ends), []
        for route in self.last_routes():
            if unreached.pop(route[-1][2], True) is None:
                routes.append(route)
            if not unreached:
                break
        earlier = self.previous.triples([route[0][0] for route in routes])
        return list(dict.fromkeys([*earlier, *self.graph.evidence_for(chain(*routes))]))

    def last_routes(self) -> Iterator[list[Edge]]:
        """Each way of making the last hop: one edge, or two through a mediator."""
        neighbours = self.graph.index.neighbours
        for node in self.previous.nodes if self.previous else ():
            for step in self.last_hop:
                for other in neighbours(node, step.first):
                    if step.then is None:
                        yield [(node, step, other)]
                    else:
                        onward = (end for end in neighbours(other, step.then) if end != node)
                        yield from ([(node, step.first, other), (other, step.then, end)] for end in onward)

    def onward(self, max_hops: int, towards: Iterable[int] | None = None) -> Iterator["Walk"]:
        """Every walk that extends this one by up to `max_hops`, the shortest first.

        With `towards`, the longest walks, which are most of them, may be left out if they end at none of those nodes.
        """
        level, index = [self], self.graph.index
        for hops_left in reversed(range(max_hops)):
            parents, level = level, []
            if not hops_left and towards is not None and not self.graph.has_mediators:
                beside = set[int]().union(
                    *(index.neighbours(end, step) for end in towards for step in index.steps_at(end))
                )
                parents = [parent for parent in parents if not beside.isdisjoint(parent.nodes)]
            for parent in parents:
                for step in parent.relations():
                    level.append(parent.follow(step))
                    yield level[-1]

    def paths(self, max_hops: int, most: int) -> dict[str, "Walk"] | None:
        """The onward walks by their paths, or None if there are more than `most`."""
        walks = list(islice(self.onward(max_hops), most + 1))
        paths: dict[str, Walk] = {}
        for walk in walks:
            paths.setdefault(walk.path, walk)
        return paths if len(walks) <= most else None

    @property
    def _barred(self) -> frozenset[int]:
        """Nodes that the next hop may not reach. On the first hop, an edge from a node to itself is a real fact."""
        return frozenset(self.origin if self.previous else ())

    def _ends(self, node: int, step: Step) -> Sequence[int]:
        neighbours = self.graph.index.neighbours
        if step.then is None:
            return neighbours(node, step)
        return [end for other in neighbours(node, step.first) for end in neighbours(other, step.then) if end != node]

    def _steps_from(self, node: int) -> tuple[Step, ...]:
        """A mediator has no name to answer with, so a step that reaches one is joined to each step beyond it."""
        index, steps = self.graph.index, []
        for step in index.steps_at(node):
            reached = index.neighbours(node, step)[:NODES_ASKED_FOR_RELATIONS]
            mediators = [other for other in reached if index.node(other).kind == MEDIATOR]
            beyond = {
                then
                for other in mediators
                for then in index.steps_at(other)
                if index.neighbours(other, then) != (node,)
            }
            if not beyond or len(mediators) < len(reached):
                steps.append(step)
            steps += (step._replace(then=then) for then in beyond)
        return tuple(steps)
