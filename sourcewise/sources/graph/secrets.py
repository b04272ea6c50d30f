"""What a prompt may show of a graph: no credential and no personal number."""

from dataclasses import replace

from sourcewise.core.evidence import TripleEvidence
from sourcewise.core.sensitive import HIDDEN, is_sensitive, without_secrets
from sourcewise.core.text import fold
from sourcewise.sources.graph.graph import MEDIATOR, Index, Step


def is_secret(index: Index, node: int) -> bool:
    """Return whether the node's label is sensitive, by its own form or as the tail of a relation such as `phone`."""
    label = index.label(node)
    return any(is_sensitive(relation, label) for relation in ["", *_relations_to(index, node)])


def safe_label(index: Index, node: int) -> str:
    """Return the node's label, or a mark in its place if it is secret."""
    return HIDDEN if is_secret(index, node) else index.label(node)


def safe_value(step: Step, label: str) -> str:
    """Return what may be shown of a label that `step` leads to."""
    if not step.last.backwards and any(is_sensitive(part.relation, label) for part in (step, step.last)):
        return HIDDEN
    return without_secrets(label)


def safe_triple(index: Index, triple: TripleEvidence) -> TripleEvidence:
    """Return the triple with its secrets hidden. It has only labels, so its tail's node is found again by name."""
    tail = safe_value(Step(triple.relation), triple.tail)
    if any(is_secret(index, name.node) for name in index.named([fold(tail)])):
        tail = HIDDEN
    return replace(triple, head=without_secrets(triple.head), tail=tail)


def _relations_to(index: Index, node: int) -> list[str]:
    """Return the relations that arrive at the node, or at a mediator before it, as in `phone > value`."""
    relations = []
    for step in index.steps_at(node):
        if step.backwards:
            relations.append(step.relation)
            holder = index.neighbours(node, step)[0]
            if index.node(holder).kind == MEDIATOR:
                relations += [before.relation for before in index.steps_at(holder) if before.backwards]
    return relations
