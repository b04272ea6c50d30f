"""Letting the model decide whether a name that is only like one in the graph means it."""

from collections.abc import Sequence

from sourcewise.core.answer import Answer
from sourcewise.core.text import clip, one_line
from sourcewise.lm.module import Module, with_examples
from sourcewise.lm.stage import Stage
from sourcewise.programs.profile import profile_of
from sourcewise.signatures.graph_names import A_REFUSAL, NAME_EXAMPLES, MatchName
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import NearName, near_name
from sourcewise.sources.graph.measures import measure_of
from sourcewise.sources.graph.operations import Operation

MOST_NAMES_SHOWN = 12
LONGEST_NAME = 100


class NameMatcher(Module):
    """Tells a slip from another name, as spelling cannot: "Micheal" means Michael, but "Australia" is not Austria."""

    def __init__(self) -> None:
        super().__init__()
        self.match = Stage(MatchName, "graph.match_name")

    def forward(self, question: str, name: NearName) -> bool:
        """Return whether the question means a stored name. Several are offered as one, since to pick is to guess."""
        stored = _stored_names(name)
        examples = {}
        if profile_of(self.match).name_examples:
            examples = with_examples(self.match, NAME_EXAMPLES)
        reply = self.match(
            question=question,
            name_in_question=name.written,
            name_in_graph=stored,
            options=[stored, A_REFUSAL],
            **examples,
        )
        return bool(reply.meant != A_REFUSAL)


def near_names_in(graph: Graph, operations: Sequence[Operation]) -> list[NearName]:
    """Return the names in these operations that were taken for similar ones in the graph."""
    names = []
    for value in dict.fromkeys(operation.value for operation in operations):
        if value and measure_of(value) is None:
            name = near_name(graph, value)
            if name:
                names.append(name)
    return names


def missing_name_answer(name: NearName) -> Answer:
    """Return the answer to a question about a name that the model has found to be none of the graph's."""
    stored = _stored_names(name)
    return Answer.of(
        steps=[f"Took {name.written!r} not to mean {stored}"],
        caveat=f"The graph has no {name.written!r}. The nearest name is {stored}.",
    )


def _stored_names(name: NearName) -> str:
    return " or ".join(clip(one_line(stored), LONGEST_NAME) for stored in name.stored[:MOST_NAMES_SHOWN])
