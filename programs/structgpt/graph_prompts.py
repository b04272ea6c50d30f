"""What the stages that choose relations are shown of a graph."""

from collections.abc import Iterable

from sourcewise.core.source import SourceText
from sourcewise.core.text import stems
from sourcewise.lm.metering import warn
from sourcewise.signatures.structgpt import A_TYPED_RELATION
from sourcewise.sources.graph.graph import TYPE, Graph, Step
from sourcewise.sources.graph.kinds import kinds_joined

MOST_RELATIONS_SHOWN = 60


def relations_text(graph: Graph, question: str, near: Iterable[Step]) -> SourceText:
    """A small graph lists all its relations, which every question then shares as a prefix."""
    names = graph.index.relations
    if len(names) > MOST_RELATIONS_SHOWN // 2:
        steps = {Step(part.relation) for step in near for part in (step, step.last)}
        names = [step.relation for step in most_relevant(question, steps)]
    if TYPE.relation in graph.index.relations:
        names = [A_TYPED_RELATION.format(name, *kinds_joined(graph.index, name)) for name in names]
    return SourceText(name=graph.name, text=f"Relations: {', '.join(sorted(names))}")


def most_relevant(question: str, steps: Iterable[Step]) -> list[Step]:
    asked = stems(question)
    ranked = sorted(steps, key=lambda step: (-len(asked & stems(str(step))), str(step)))
    if len(ranked) > MOST_RELATIONS_SHOWN:
        warn(
            f"Only the {MOST_RELATIONS_SHOWN} of {len(ranked):,} relations nearest to the question's words were shown."
        )
    return sorted(ranked[:MOST_RELATIONS_SHOWN], key=str)
