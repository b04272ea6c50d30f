"""Walking a graph from a question's entity: StructGPT's two interfaces, and the paths that they add up to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from sourcewise.core.evidence import TripleEvidence
from sourcewise.sources.graph.graph import Graph, Step

JOINER = " > "
NODES_ASKED_FOR_RELATIONS = 5000


@dataclass(frozen=True)
class Walk:
    """The nodes reached from `origin` by some hops. A walk never returns to its origin: nobody is their own co-star."""

    graph: Graph
    origin: tuple[int, ...]
    previous: "Walk | None" = None
    last_hop: tuple[Step, ...] = ()

    def follow(self, *steps: Step) -> "Walk":
        """One hop further, along any of `steps`."""
        return Walk(self.graph, self.origin, self, steps)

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
        neighbours = self.graph.index.neighbours
        routes = Counter(chain(*(neighbours(node, step) for node in self.previous.nodes for step in self.last_hop)))
        barred = self.previous._barred
        return [node for node, _ in routes.most_common() if node not in barred]

    def labels(self) -> list[str]:
        return list(dict.fromkeys(map(self.graph.index.label, self.nodes)))

    def leads_back(self) -> bool:
        """Whether the last hop would also have reached the origin."""
        return len(self.hops) > 1 and any(other in self.origin for _, _, other in self._last_edges())

    def relations(self) -> list[Step]:
        """The paper's first interface: the relations that lead on from here."""
        index, barred = self.graph.index, self._barred
        found: dict[Step, None] = {}
        for node in self.nodes[:NODES_ASKED_FOR_RELATIONS]:
            for step in index.steps_at(node):
                if step not in found and not barred.issuperset(index.neighbours(node, step)):
                    found[step] = None
        return sorted(found)

    def triples(self, ends: Sequence[int] | None = None) -> list[TripleEvidence]:
        """The paper's second interface: one route of triples to each of `ends`, first hop first."""
        if self.previous is None:
            return []
        unreached, edges = dict.fromkeys(self.nodes if ends is None else ends), []
        for node, step, other in self._last_edges():
            if other in unreached:
                del unreached[other]
                edges.append((node, step, other))
                if not unreached:
                    break
        earlier = self.previous.triples([node for node, _, _ in edges])
        return list(dict.fromkeys([*earlier, *(self.graph.evidence(*edge) for edge in edges)]))

    def onward(self, max_hops: int) -> Iterator["Walk"]:
        """Every walk that extends this one by up to `max_hops`, the shortest first."""
        level = [self]
        for _ in range(max_hops):
            parents, level = level, []
            for parent in parents:
                for step in parent.relations():
                    level.append(parent.follow(step))
                    yield level[-1]

    def paths(self, max_hops: int, most: int) -> dict[str, "Walk"] | None:
        """The onward walks by their paths, or None if there are more than `most`."""
        walks = list(islice(self.onward(max_hops), most + 1))
        return {walk.path: walk for walk in walks} if len(walks) <= most else None

    @property
    def _barred(self) -> frozenset[int]:
        """Nodes that the next hop may not reach. On the first hop, an edge from a node to itself is a real fact."""
        return frozenset(self.origin if self.previous else ())

    def _last_edges(self) -> Iterator[tuple[int, Step, int]]:
        for node in self.previous.nodes if self.previous else ():
            for step in self.last_hop:
                for other in self.graph.index.neighbours(node, step):
                    yield node, step, other
