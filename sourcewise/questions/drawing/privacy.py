"""Which parts of a graph hold credentials or personal numbers, and so are in no drawn question."""

from functools import lru_cache

from sourcewise.core.sensitive import SHARE_OF_A_SENSITIVE_COLUMN, is_sensitive, secrets_in
from sourcewise.sources.graph.graph import Index
from sourcewise.sources.graph.walk import Walk

VALUES_SAMPLED = 200


@lru_cache(maxsize=256)
def first_values(index: Index, relation: str, count: int) -> list[str]:
    """Return the names of the first nodes that a relation leads to."""
    sql = "SELECT tail FROM edges WHERE relation = (SELECT id FROM relations WHERE name = ?) LIMIT ?"
    return [index.label(tail) for (tail,) in index.query(sql, relation, count)]


@lru_cache(maxsize=1024)
def is_private_relation(index: Index, relation: str) -> bool:
    """Tell whether many of a relation's values are sensitive."""
    values = first_values(index, relation, VALUES_SAMPLED)
    sensitive = [value for value in values if is_sensitive(relation, value)]
    return len(sensitive) > SHARE_OF_A_SENSITIVE_COLUMN * len(values)


@lru_cache(maxsize=65_536)
def is_private_node(index: Index, node: int) -> bool:
    """Tell whether a node's name is sensitive by its form, or as the value of a relation that leads to it."""
    label = index.label(node)
    if secrets_in(label):
        return True
    return any(is_sensitive(step.first.relation, label) for step in index.steps_at(node) if step.backwards)


def is_private_walk(walk: Walk) -> bool:
    """Tell whether a walk follows a sensitive relation, or starts or ends at a sensitive value."""
    index = walk.graph.index
    for hop in walk.hops:
        for step in hop:
            if is_private_relation(index, step.first.relation) or is_private_relation(index, step.last.relation):
                return True
    return any(is_private_node(index, node) for node in (*walk.origin, *walk.nodes))
