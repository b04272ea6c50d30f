"""`direct` on a graph."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sourcewise.core.answer import Answer
from sourcewise.core.evidence import TripleEvidence
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import SourceText
from sourcewise.core.text import fold
from sourcewise.lm.module import Module, token_budget
from sourcewise.lm.stage import Stage
from sourcewise.programs.baselines.direct.settings import DirectSettings
from sourcewise.programs.baselines.direct.support import is_made_up
from sourcewise.programs.structgpt.near_names import NameMatcher, missing_name_answer
from sourcewise.signatures.baselines import AnswerFromData
from sourcewise.sources.graph.graph import Edge, Graph
from sourcewise.sources.graph.linking import Link, link


class DirectOnGraph(Module):
    """Shows the model a small graph whole, or the triples nearest to the question's entity, and asks once."""

    def __init__(self, settings: DirectSettings) -> None:
        super().__init__()
        self.settings = settings
        self.read = Stage(AnswerFromData, "graph.read", shows=("question",), k=settings.demos, reply_tokens=160)
        self.means = NameMatcher()

    def forward(self, sources: Sequence[Graph], question: str, choices: Sequence[str] = ()) -> Answer:
        """Answer from the triples. Those that hold a value of the answer are its evidence."""
        (graph,) = sources
        entity = link(graph, question)
        if entity and entity.is_sure and entity.near and not self.means(question, entity.near):
            return missing_name_answer(entity.near)

        triples = self._triples_to_show(graph, entity)
        placeholders = Placeholders(question)
        while triples and token_budget(self.read, data=_text(graph, triples, placeholders), question=question) < 0:
            triples = triples[: len(triples) * 3 // 4]
        if not triples:
            return Answer.of(steps=[f"{graph.name} is too large to show, and the question names none of its entities"])
        reply = self.read(data=_text(graph, triples, placeholders), question=question)

        answer = _answer_with_evidence(placeholders.reveal(reply.answers or []), triples, question)
        if len(triples) < graph.triple_count:
            answer.warnings.insert(
                0, f"The model saw only {len(triples)} of the graph's {graph.triple_count:,} triples."
            )
        return answer

    def _triples_to_show(self, graph: Graph, entity: Link | None) -> list[TripleEvidence]:
        if graph.triple_count <= self.settings.max_triples:
            return list(graph.triples())
        if entity is None:
            return []
        return list(islice(_nearest_triples(graph, entity), self.settings.max_triples))


def triple_line(triple: TripleEvidence, placeholders: Placeholders) -> str:
    """Write a triple, with a stand-in for its tail if that is a credential or a personal number."""
    return str(replace(triple, tail=placeholders.hide(triple.relation, triple.tail)))


def _text(graph: Graph, triples: list[TripleEvidence], placeholders: Placeholders) -> SourceText:
    return SourceText(name=graph.name, text="\n".join(triple_line(triple, placeholders) for triple in triples))


def _answer_with_evidence(values: list[str], triples: list[TripleEvidence], question: str) -> Answer:
    wanted = {fold(value) for value in values}
    evidence = [triple for triple in triples if wanted & {fold(triple.head), fold(triple.tail)}]
    answer = Answer.of(values, evidence=evidence, steps=["Answered in one call"])
    if is_made_up(values, map(str, triples), question):
        answer.mark_unsupported()
    return answer


def _nearest_triples(graph: Graph, entity: Link) -> Iterator[TripleEvidence]:
    """Yield each triple once, the nearest to the entity first."""
    seen = set[TripleEvidence]()
    for edge in _breadth_first_edges(graph, entity.nodes):
        for triple in graph.evidence_for([edge]):
            if triple not in seen:
                seen.add(triple)
                yield triple


def _breadth_first_edges(graph: Graph, origin: Sequence[int]) -> Iterator[Edge]:
    waiting = deque(origin)
    reached = set(origin)
    while waiting:
        node = waiting.popleft()
        for step in graph.index.steps_at(node):
            for other in graph.index.neighbours(node, step):
                yield node, step, other
                if other not in reached:
                    reached.add(other)
                    waiting.append(other)
