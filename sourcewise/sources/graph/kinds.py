"""What kinds of thing a relation joins, in a graph that gives its nodes types."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from sourcewise.core.text import clip, one_line
from sourcewise.sources.graph.graph import TYPE, VALUE, Index
from sourcewise.sources.graph.measures import measure_of

NODES_SAMPLED = 30
LONGEST_KIND = 30
TEXT, THING = "text", "thing"
LITERALS = (TEXT, "number", "date")


def kind_of(index: Index, nodes: Sequence[int]) -> str:
    """The type of the first few nodes, or the commonest two; or `number`, `date` or `text` for literals."""
    types = Counter(each for node in nodes[:NODES_SAMPLED] for each in index.neighbours(node, TYPE))
    if types:
        return " or ".join(clip(one_line(index.label(each)), LONGEST_KIND) for each, _ in types.most_common(2))
    return kind_of_label(index.label(nodes[0])) if nodes and index.node(nodes[0]).kind == VALUE else THING


def kind_of_label(label: str) -> str:
    measure = measure_of(label)
    return TEXT if measure is None else "date" if isinstance(measure, str) else "number"


@lru_cache(maxsize=4096)
def kinds_joined(index: Index, relation: str) -> tuple[str, str]:
    """The kind of the relation's heads, and of its tails."""
    sql = (
        f"SELECT head, tail FROM edges WHERE relation = (SELECT id FROM relations WHERE name = ?) LIMIT {NODES_SAMPLED}"
    )
    edges = index.query(sql, relation)
    return kind_of(index, [head for head, _ in edges]), kind_of(index, [tail for _, tail in edges])
