"""The sets of nodes that a question can be about as a whole: all of a type, or all at one end of a relation."""

from collections.abc import Callable, Sequence
from functools import partial

from sourcewise.core.errors import RunError
from sourcewise.sources.graph.graph import MEDIATOR, RELATION_ID, TYPE, Graph, Step
from sourcewise.sources.graph.walk import Walk

MOST_TYPES = 200
MOST_EDGES = 200_000


def whole_sets(graph: Graph, named: Sequence[int] = ()) -> dict[str, Callable[[], Walk]]:
    """Return a function that reaches each set, by the set's name.

    The name is a type's label, or a relation for its tails and ~relation for its heads. Of many types, only the
    commonest are among them, and those that are `named`.
    """
    sets: dict[str, Callable[[], Walk]] = {}
    for node in _types(graph, named):
        sets[graph.index.label(node)] = partial(_members_of, graph, node)
    for step in graph.index.all_steps():
        sets[str(step)] = partial(_ends_of, graph, step)
    return sets


def is_a_type(graph: Graph, nodes: tuple[int, ...]) -> bool:
    """Return whether each of these nodes is a class with members."""
    return bool(nodes) and all(graph.index.neighbours(node, TYPE.reverse) for node in nodes)


def _types(graph: Graph, named: Sequence[int]) -> list[int]:
    """Return the commonest types, then the classes above them, then any other of `named`."""
    index = graph.index
    if not index.has_types:
        return []
    sql = f"SELECT tail FROM edges WHERE relation = {RELATION_ID} GROUP BY 1 ORDER BY count(*) DESC LIMIT {MOST_TYPES}"
    stated = [node for (node,) in index.query(sql, TYPE.relation)]
    above = dict.fromkeys(superclass for node in stated for superclass in index.superclasses(node))
    # OWL writes a restriction as a nameless superclass.
    with_names = [node for node in above if index.node(node).kind != MEDIATOR]
    return list(dict.fromkeys([*stated, *with_names[:MOST_TYPES], *named]))


def _members_of(graph: Graph, type_node: int) -> Walk:
    return Walk(graph, (type_node,)).follow(TYPE.reverse)


def _ends_of(graph: Graph, step: Step) -> Walk:
    start = "tail" if step.backwards else "head"
    sql = f"SELECT {start} FROM edges WHERE relation = {RELATION_ID} LIMIT {MOST_EDGES + 1}"
    starts = [node for (node,) in graph.index.query(sql, step.relation)]
    if len(starts) > MOST_EDGES:
        raise RunError(
            f"{step.relation} has more than {MOST_EDGES:,} triples, the most for a question that names no entity."
        )
    return Walk(graph, tuple(dict.fromkeys(starts))).follow(step)
