"""The sets of nodes that a question can be about as a whole: all of a type, or all at one end of a relation."""

from collections.abc import Callable, Sequence
from functools import partial

from sourcewise.core.errors import RunError
from sourcewise.sources.graph.graph import MEDIATOR, TYPE, Graph, Step
from sourcewise.sources.graph.walk import Walk

MOST_TYPES = 200
MOST_EDGES = 200_000
_RELATION = "(SELECT id FROM relations WHERE name = ?)"


def whole_sets(graph: Graph, named: Sequence[int] = ()) -> dict[str, Callable[[], Walk]]:
    """A way to reach each set, by its name: a type's label, or a relation for its tails and ~relation for its heads.

    Of many types, only the commonest are among them, and those that are `named`.
    """
    steps = (Step(name, backwards) for name in graph.index.relations for backwards in (False, True))
    return {
        **{
            graph.index.label(node): partial(Walk(graph, (node,)).follow, TYPE.reverse) for node in _types(graph, named)
        },
        **{str(step): partial(_ends_of, graph, step) for step in steps},
    }


def is_a_type(graph: Graph, nodes: tuple[int, ...]) -> bool:
    return bool(nodes) and all(graph.index.neighbours(node, TYPE.reverse) for node in nodes)


def _types(graph: Graph, named: Sequence[int]) -> list[int]:
    """The commonest types, then the classes above them, then any other of `named`."""
    index = graph.index
    if TYPE.relation not in index.relations:
        return []
    sql = f"SELECT tail FROM edges WHERE relation = {_RELATION} GROUP BY 1 ORDER BY count(*) DESC LIMIT {MOST_TYPES}"
    stated = [node for (node,) in index.query(sql, TYPE.relation)]
    above = dict.fromkeys(superclass for node in stated for superclass in index.superclasses(node))
    # OWL writes a restriction as a nameless superclass.
    with_names = [node for node in above if index.node(node).kind != MEDIATOR]
    return list(dict.fromkeys([*stated, *with_names[:MOST_TYPES], *named]))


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
