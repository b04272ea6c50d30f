"""Linearising a graph: its relations, triples and paths as a stage sees them."""

from collections.abc import Iterable, Sequence

from sourcewise.core.evidence import TripleEvidence
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, stems
from sourcewise.lm.metering import warn
from sourcewise.signatures.structgpt import A_TYPED_RELATION, NOTHING_FOLLOWED
from sourcewise.sources.graph.graph import Graph, Step
from sourcewise.sources.graph.kinds import kinds_joined
from sourcewise.sources.graph.secrets import safe_triple
from sourcewise.sources.graph.walk import Walk

MOST_RELATIONS_SHOWN = 60
LONGEST_TRIPLE = 240


def relations_text(graph: Graph, question: str, nearby: Iterable[Step]) -> SourceText:
    """List the relations of the `nearby` steps. A small graph lists all, which every question shares as a prefix."""
    names = graph.index.relations
    if len(names) > MOST_RELATIONS_SHOWN // 2:
        forward_steps = set[Step]()
        for step in nearby:
            forward_steps.add(Step(step.relation))
            forward_steps.add(Step(step.last.relation))
        names = [step.relation for step in most_relevant(question, forward_steps)]
    if graph.index.has_types:
        names = [A_TYPED_RELATION.format(name, *kinds_joined(graph.index, name)) for name in names]
    return SourceText(name=graph.name, text=f"Relations: {', '.join(sorted(names))}")


def most_relevant(question: str, steps: Iterable[Step]) -> list[Step]:
    """Return the steps by name. Of too many, return those that share most words with the question, and warn."""
    question_stems = stems(question)
    ranked = sorted(steps, key=lambda step: (-len(question_stems & stems(str(step))), str(step)))
    if len(ranked) > MOST_RELATIONS_SHOWN:
        warn(
            f"Only the {MOST_RELATIONS_SHOWN} of {len(ranked):,} relations nearest to the question's words were shown."
        )
    return sorted(ranked[:MOST_RELATIONS_SHOWN], key=str)


def triples_text(graph: Graph, triples: Sequence[TripleEvidence]) -> str:
    """Write each triple on a line as `(head, relation, tail)`, with its secrets hidden."""
    return "\n".join(clip(str(safe_triple(graph.index, triple)), LONGEST_TRIPLE) for triple in triples)


def path_followed(walk: Walk) -> str:
    """Write the walk's path, or say that nothing has been followed yet."""
    return walk.path or NOTHING_FOLLOWED
