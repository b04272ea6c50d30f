"""What operations take and return: nodes or a result, with the trails that become its evidence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from sourcewise.core.evidence import TripleEvidence
from sourcewise.sources.graph.graph import Edge
from sourcewise.sources.graph.walk import Walk

MOST_NODES_WITH_EVIDENCE = 200
MOST_EDGES_OF_A_NODE = 200


class Trail(NamedTuple):
    """Why a node is there: it is this end of this walk, or is reached from that end by these edges."""

    walk: Walk
    end: int
    edges: tuple[Edge, ...] = ()
    alternatives: "tuple[Trail, ...] | None" = ()
    """Other trails to the same node, as two songs reach one length. None stands for all of the walk's own routes."""

    def extended(self, edges: Sequence[Edge]) -> "Trail":
        """Return this trail with more edges at its end."""
        return self._replace(edges=(*self.edges, *edges[:MOST_EDGES_OF_A_NODE]))


@dataclass(frozen=True)
class Computed:
    """Some nodes, each with its trail; or, once they are counted or tested, a `result`."""

    walk: Walk
    nodes: dict[int, Trail]
    result: list[Any] | None = None
    grounds: Sequence[Trail] = ()
    """Trails that bear on the answer though their nodes are no part of it."""
    notes: Sequence[str] = ()
    caveat: str = ""
    """What the model assumed, or why the graph cannot answer."""
    columns: Sequence[str] = ()

    @classmethod
    def of(cls, walk: Walk) -> "Computed":
        """Return the ends of a walk, before any operation."""
        return cls(walk, {end: Trail(walk, end, alternatives=None) for end in walk.nodes})

    @property
    def values(self) -> list[Any]:
        """The result, or else the nodes' labels."""
        if self.result is not None:
            return self.result
        return list(dict.fromkeys(map(self.label, self.nodes)))

    @property
    def first_label(self) -> str:
        """The label of the first node, which shows what kind of thing they are."""
        return self.label(next(iter(self.nodes)))

    def label(self, node: int) -> str:
        """Return the label of any node of the graph."""
        return self.walk.graph.index.label(node)

    def evidence(self) -> list[TripleEvidence]:
        """Return the triples of the walks, and then those that the operations read."""
        trails = [*islice(self.nodes.values(), MOST_NODES_WITH_EVIDENCE), *self.grounds[:MOST_NODES_WITH_EVIDENCE]]
        trails_by_walk = defaultdict[int, list[Trail]](list)
        for trail in trails:
            trails_by_walk[id(trail.walk)].append(trail)

        triples = []
        for group in trails_by_walk.values():
            triples += group[0].walk.triples([trail.end for trail in group])
        for trail in trails:
            triples += self.walk.graph.evidence_for(trail.edges)
        return list(dict.fromkeys(triples))

    def all_trails(self) -> dict[int, list[Trail]]:
        """Return every trail to each node. A value that is reached twice is added up twice."""
        walk_routes = defaultdict[int, list[Trail]](list)
        if any(trail.alternatives is None for trail in self.nodes.values()):
            before = self.walk.previous or self.walk
            for route in self.walk.last_routes():
                walk_routes[route[-1][2]].append(Trail(before, route[0][0], tuple(route)))

        trails = {}
        for node, trail in self.nodes.items():
            if trail.alternatives is None:
                trails[node] = walk_routes[node]
            else:
                trails[node] = [trail, *trail.alternatives]
        return trails


def merge_trails(trails: list[Trail]) -> Trail:
    """Return the first trail, with the others as its alternatives. Those that end with the same edge count once."""
    by_last_edge = {trail.edges[-1:]: trail._replace(alternatives=()) for trail in trails}
    first, *others = by_last_edge.values()
    return first._replace(alternatives=tuple(others))
