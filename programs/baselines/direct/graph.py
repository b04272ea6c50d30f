"""`direct` on a graph."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sourcewise.core.answer import Answer
from sourcewise.core.evidence import TripleEvidence
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import SourceText
from sourcewise.core.text import fold
from sourcewise.lm.parts import Part, spare_tokens
from sourcewise.lm.stage import Stage
from sourcewise.programs.baselines.direct.settings import DirectSettings
from sourcewise.programs.structgpt.near_names import NameMatcher, missing_name_answer
from sourcewise.signatures.baselines import AnswerFromData
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import Link, link


class DirectOnGraph(Part):
    def __init__(self, settings: DirectSettings) -> None:
        super().__init__()
        self.settings = settings
        self.read = Stage(AnswerFromData, "graph.read", shows=("question",), k=settings.demos, reply_tokens=160)
        self.means = NameMatcher()

    def forward(self, sources: Sequence[Graph], question: str, choices: Sequence[str] = ()) -> Answer:
        (graph,) = sources
        entity = link(graph, question)
        if entity and entity.is_sure and entity.near and not self.means(question, entity.near):
            return missing_name_answer(entity.near)
        most = self.settings.max_triples
        triples = list(graph.triples() if graph.triple_count <= most else islice(_nearest_triples(graph, entity), most))
        placeholders = Placeholders(question)
        while triples and spare_tokens(self.read, data=_text(graph, triples, placeholders), question=question) < 0:
            triples = triples[: len(triples) * 3 // 4]
        if not triples:
            return Answer.of(steps=[f"{graph.name} is too large to show, and the question names none of its entities"])
        reply = self.read(data=_text(graph, triples, placeholders), question=question)
        values = placeholders.reveal(reply.answers or [])

        named = set(map(fold, values))
        evidence = [triple for triple in triples if named & {fold(triple.head), fold(triple.tail)}]
        warnings = []
        if len(triples) < graph.triple_count:
            warnings.append(f"The model saw only {len(triples)} of the graph's {graph.triple_count:,} triples.")
        answer = Answer.of(values, evidence=evidence, steps=["Answered in one call"], warnings=warnings)
        if named - {fold(end) for triple in evidence for end in (triple.head, triple.tail)}:
            answer.mark_unsupported()
        return answer


def _text(graph: Graph, triples: list[TripleEvidence], placeholders: Placeholders) -> SourceText:
    shown = (replace(triple, tail=placeholders.hide(triple.relation, triple.tail)) for triple in triples)
    return SourceText(name=graph.name, text="\n".join(map(str, shown)))


def _nearest_triples(graph: Graph, entity: Link | None) -> Iterator[TripleEvidence]:
    """Breadth first from the question's entity."""
    queue = list(entity.nodes if entity else ())
    queued = set(queue)
    given = set[TripleEvidence]()
    for node in queue:
        for step in graph.index.steps_at(node):
            for other in graph.index.neighbours(node, step):
                for triple in graph.evidence_for([(node, step, other)]):
                    if triple not in given:
                        given.add(triple)
                        yield triple
                if other not in queued:
                    queued.add(other)
                    queue.append(other)
