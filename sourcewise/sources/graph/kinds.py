"""What kinds of thing a relation joins, in a graph that gives its nodes types."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from sourcewise.core.text import clip, one_line
from sourcewise.sources.graph.graph import RELATION_ID, TYPE, VALUE, Index
from sourcewise.sources.graph.measures import measure_of

NODES_SAMPLED = 30
LONGEST_KIND = 30
THING = "thing"
TEXT = "text"
NUMBER = "number"
DATE = "date"
LITERALS = (TEXT, NUMBER, DATE)


def kind_of(index: Index, nodes: Sequence[int]) -> str:
    """Return the type of the first few nodes, or the commonest two; or `number`, `date` or `text` for literals."""
    types = Counter[int]()
    for node in nodes[:NODES_SAMPLED]:
        types.update(index.neighbours(node, TYPE))
    if types:
        labels = [index.label(node) for node, _ in types.most_common(2)]
        return " or ".join(clip(one_line(label), LONGEST_KIND) for label in labels)
    if nodes and index.node(nodes[0]).kind == VALUE:
        return kind_of_label(index.label(nodes[0]))
    return THING


def kind_of_label(label: str) -> str:
    """Return whether a label is a `number`, a `date` or `text`."""
    measure = measure_of(label)
    if measure is None:
        return TEXT
    return DATE if isinstance(measure, str) else NUMBER


@lru_cache(maxsize=4096)
def kinds_joined(index: Index, relation: str) -> tuple[str, str]:
    """Return the kind of the relation's heads, and that of its tails."""
    edges = index.query(f"SELECT head, tail FROM edges WHERE relation = {RELATION_ID} LIMIT {NODES_SAMPLED}", relation)
    heads = [head for head, _ in edges]
    tails = [tail for _, tail in edges]
    return kind_of(index, heads), kind_of(index, tails)
