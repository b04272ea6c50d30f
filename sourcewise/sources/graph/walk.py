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
        """Return the walk that goes one hop further, along any of `steps`."""
        return Walk(self.graph, self.origin, self, steps)

    def restarted(self, origin: tuple[int, ...]) -> "Walk":
        """Return the same hops from these nodes, with nothing gathered yet."""
        if self.previous is None:
            return Walk(self.graph, origin)
        return self.previous.restarted(origin).follow(*self.last_hop)

    @property
    def hops(self) -> tuple[tuple[Step, ...], ...]:
        """The steps of each hop, the first hop first."""
        if self.previous is None:
            return ()
        return (*self.previous.hops, self.last_hop)

    @property
    def path(self) -> str:
        """The hops as a model reads and writes them, such as `~directed_by > starred_actors`."""
        return JOINER.join(" or ".join(map(str, hop)) for hop in self.hops)

    @cached_property
    def nodes(self) -> list[int]:
        """Where the walk ends; nodes that more routes lead to come first."""
        if self.previous is None:
            return list(self.origin)
        ends_of = self._ends if self.graph.has_mediators else self.graph.index.neighbours
        reached = [ends_of(node, step) for node in self.previous.nodes for step in self.last_hop]
        route_counts = Counter(chain.from_iterable(reached))
        barred = frozenset() if self.may_end_at_origin else self.previous._barred
        return [node for node, _ in route_counts.most_common() if node not in barred]

    def labels(self) -> list[str]:
        """Return the labels of the ends, each once."""
        return list(dict.fromkeys(map(self.graph.index.label, self.nodes)))

    def leads_back(self) -> bool:
        """Return whether the last hop would also have reached the origin."""
        return len(self.hops) > 1 and any(route[-1][2] in self.origin for route in self.last_routes())

    def relations(self) -> list[Step]:
        """Return the relations that lead on from here. This is the paper's first interface."""
        index = self.graph.index
        nodes = self.nodes[:NODES_ASKED_FOR_RELATIONS]
        if self.previous:  # two songs of the same length have nothing to do with each other
            nodes = [node for node in nodes if index.node(node).kind != VALUE]
        steps_from = self._steps_from if self.graph.has_mediators else index.steps_at
        barred = self._barred
        found: set[Step] = set()
        for node in nodes:
            steps = steps_from(node)
            if not found.issuperset(steps):
                found.update(step for step in steps if not barred.issuperset(self._ends(node, step)))
        return sorted(found, key=str)

    def triples(self, ends: Sequence[int] | None = None) -> list[TripleEvidence]:
        """Return one route of triples to each of `ends`, first hop first. This is the paper's second interface."""
        if self.previous is None:
            return []
        unreached = set(self.nodes if ends is None else ends)
        routes = []
        for route in self.last_routes():
            end = route[-1][2]
            if end in unreached:
                unreached.remove(end)
                routes.append(route)
            if not unreached:
                break
        earlier = self.previous.triples([route[0][0] for route in routes])
        last = self.graph.evidence_for(chain.from_iterable(routes))
        return list(dict.fromkeys(earlier + last))

    def last_routes(self) -> Iterator[list[Edge]]:
        """Yield each way of making the last hop: one edge, or two through a mediator."""
        if self.previous is None:
            return
        neighbours = self.graph.index.neighbours
        for node in self.previous.nodes:
            for step in self.last_hop:
                for other in neighbours(node, step.first):
                    if step.second is None:
                        yield [(node, step, other)]
                        continue
                    for end in neighbours(other, step.second):
                        if end != node:
                            yield [(node, step.first, other), (other, step.second, end)]

    def onward(self, max_hops: int, towards: Iterable[int] | None = None) -> Iterator["Walk"]:
        """Yield every walk that extends this one by up to `max_hops`, the shortest first.

        With `towards`, the longest walks, which are most of them, may be left out if they end at none of those nodes.
        """
        parents = [self]
        for hop in range(1, max_hops + 1):
            if hop == max_hops and towards is not None and not self.graph.has_mediators:
                beside = self._nodes_beside(towards)
                parents = [parent for parent in parents if not beside.isdisjoint(parent.nodes)]
            children = []
            for parent in parents:
                for step in parent.relations():
                    child = parent.follow(step)
                    children.append(child)
                    yield child
            parents = children

    def paths(self, max_hops: int, most: int) -> dict[str, "Walk"] | None:
        """Return the onward walks by their paths, or None if there are more than `most`."""
        walks = list(islice(self.onward(max_hops), most + 1))
        if len(walks) > most:
            return None
        paths: dict[str, Walk] = {}
        for walk in walks:
            paths.setdefault(walk.path, walk)
        return paths

    @property
    def _barred(self) -> frozenset[int]:
        """Nodes that the next hop may not reach. On the first hop, an edge from a node to itself is a real fact."""
        return frozenset(self.origin if self.previous else ())

    def _nodes_beside(self, nodes: Iterable[int]) -> set[int]:
        index = self.graph.index
        beside: set[int] = set()
        for node in nodes:
            for step in index.steps_at(node):
                beside.update(index.neighbours(node, step))
        return beside

    def _ends(self, node: int, step: Step) -> Sequence[int]:
        """Return the nodes that one step reaches from `node`, through its mediators if it has any."""
        neighbours = self.graph.index.neighbours
        if step.second is None:
            return neighbours(node, step)
        ends: list[int] = []
        for mediator in neighbours(node, step.first):
            ends += [end for end in neighbours(mediator, step.second) if end != node]
        return ends

    def _steps_from(self, node: int) -> tuple[Step, ...]:
        """Return the steps from a node. One that reaches a mediator, which has no name, is joined to each beyond it."""
        index = self.graph.index
        steps = []
        for step in index.steps_at(node):
            reached = index.neighbours(node, step)[:NODES_ASKED_FOR_RELATIONS]
            mediators = [other for other in reached if index.node(other).kind == MEDIATOR]
            beyond = set()
            for mediator in mediators:
                for second in index.steps_at(mediator):
                    if index.neighbours(mediator, second) != (node,):
                        beyond.add(second)
            if not beyond or len(mediators) < len(reached):
                steps.append(step)
            steps += [step._replace(second=second) for second in beyond]
        return tuple(steps)
