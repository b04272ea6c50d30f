"""Which parts of a graph hold credentials or personal numbers, and so are in no drawn question."""

from functools import lru_cache

from sourcewise.core.sensitive import SHARE_OF_A_SENSITIVE_COLUMN, is_sensitive, secrets_in
from sourcewise.sources.graph.graph import Index, Step
from sourcewise.sources.graph.walk import Walk

TAILS_SAMPLED = 200


@lru_cache(maxsize=1024)
def is_private_relation(index: Index, relation: str) -> bool:
    """Whether many of a relation's values are sensitive."""
    sql = "SELECT tail FROM edges WHERE relation = (SELECT id FROM relations WHERE name = ?) LIMIT ?"
    tails = [index.label(tail) for (tail,) in index.query(sql, relation, TAILS_SAMPLED)]
    return sum(is_sensitive(relation, tail) for tail in tails) > SHARE_OF_A_SENSITIVE_COLUMN * len(tails)


@lru_cache(maxsize=65_536)
def is_private_node(index: Index, node: int) -> bool:
    """Whether a node's name is sensitive by its form, or as the value of a relation that leads to it."""
    label = index.label(node)
    leading_to_it = (step.first.relation for step in index.steps_at(node) if step.backwards)
    return bool(secrets_in(label)) or any(is_sensitive(relation, label) for relation in leading_to_it)


def is_private_step(index: Index, step: Step) -> bool:
    return is_private_relation(index, step.first.relation) or is_private_relation(index, step.last.relation)


def is_private_walk(walk: Walk) -> bool:
    """Whether a walk follows a sensitive relation, or starts or ends at a sensitive value."""
    index = walk.graph.index
    if any(is_private_step(index, step) for hop in walk.hops for step in hop):
        return True
    return any(is_private_node(index, node) for node in (*walk.origin, *walk.nodes))
