"""The sets of nodes that a question can be about as a whole: all of a type, or all at one end of a relation."""

from collections.abc import Callable
from functools import partial

from sourcewise.core.errors import RunError
from sourcewise.sources.graph.graph import TYPE, Graph, Step
from sourcewise.sources.graph.walk import Walk

MOST_TYPES = 200
MOST_EDGES = 200_000
_RELATION = "(SELECT id FROM relations WHERE name = ?)"


def whole_sets(graph: Graph) -> dict[str, Callable[[], Walk]]:
    """A way to reach each set, by its name: a type's label, or a relation for its tails and ~relation for its heads."""
    commonest = (
        f"SELECT tail FROM edges WHERE relation = {_RELATION} GROUP BY 1 ORDER BY count(*) DESC LIMIT {MOST_TYPES}"
    )
    types = graph.index.query(commonest, TYPE.relation) if TYPE.relation in graph.index.relations else []
    steps = (Step(name, backwards) for name in graph.index.relations for backwards in (False, True))
    return {
        **{graph.index.label(node): partial(Walk(graph, (node,)).follow, TYPE.reverse) for (node,) in types},
        **{str(step): partial(_ends_of, graph, step) for step in steps},
    }


def is_a_type(graph: Graph, nodes: tuple[int, ...]) -> bool:
    return bool(nodes) and all(graph.index.neighbours(node, TYPE.reverse) for node in nodes)


def _ends_of(graph: Graph, step: Step) -> Walk:
    start = "tail" if step.backwards else "head"
    rows = graph.index.query(
        f"SELECT {start} FROM edges WHERE relation = {_RELATION} LIMIT {MOST_EDGES + 1}", step.relation
    )
    if len(rows) > MOST_EDGES:
        raise RunError(
            f"{step.relation} has more than {MOST_EDGES:,} triples, the most for a question that names no entity."
        )
    return Walk(graph, tuple(dict.fromkeys(node for (node,) in rows))).follow(step)
