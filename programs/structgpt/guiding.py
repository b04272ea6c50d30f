"""Leading a small model through a graph question by a few choices put in words. It cannot write paths or operations."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from sourcewise.lm.parts import Part
from sourcewise.lm.stage import Stage
from sourcewise.programs.structgpt.options import conditions_in_words, endings_in_words, path_in_words, sets_in_words
from sourcewise.signatures.graph_choices import (
    NO_CONDITION,
    UNRELATED,
    WHAT_IS_ASKED,
    WHAT_TO_READ,
    WHETHER_ITSELF,
    WHICH_CONDITION,
    WITH_ITSELF,
    WITHOUT_ITSELF,
    Pick,
)
from sourcewise.sources.graph.computing import Computed
from sourcewise.sources.graph.graph import TYPE, VALUE, Graph
from sourcewise.sources.graph.kinds import TEXT, kind_of
from sourcewise.sources.graph.operations import Operation
from sourcewise.sources.graph.walk import Walk

Option = TypeVar("Option")
MOST_OFFERED = 24
NODES_SAMPLED = 5


class Guide(Part):
    def __init__(self, demos: int) -> None:
        super().__init__()
        shows = ("question", "decision", "options")
        self.pick = Stage(Pick, "graph.pick", shows=shows, matches=("decision", "question"), k=(demos + 1) // 2)

    def forward(self, question: str, decision: str, options: Mapping[str, Option]) -> Option:
        """The option whose words the model picks. A lone one needs no call."""
        words = list(options)[: MOST_OFFERED + 1]
        return options[self.pick(question=question, decision=decision, options=words).picked if words[1:] else words[0]]

    def path(self, question: str, paths: Mapping[str, Walk], *, is_the_answer: bool) -> str | None:
        """A first hop; and, if its ends are not to be operated on, whether to go one further."""
        first = {path: walk for path, walk in paths.items() if len(walk.hops) == 1}
        if not is_the_answer:
            first = {path: walk for path, walk in first.items() if _can_be_operated_on(walk)} or first
        offered: dict[str, str | None] = {path_in_words(walk): path for path, walk in first.items()}
        path: str | None = self(question, WHAT_TO_READ, {**offered, UNRELATED: None})
        if path is None or not is_the_answer:
            return path
        onward = (each for each in paths.values() if each.previous and each.previous.path == path)
        onward = (each for each in onward if each.last_hop[0] != paths[path].last_hop[0].reverse)
        offered = {path_in_words(each): each.path for each in (paths[path], *filter(_can_be_operated_on, onward))}
        return str(self(question, WHAT_IS_ASKED, offered))

    def whole_set(self, question: str, graph: Graph, sets: Mapping[str, Callable[[], Walk]]) -> Walk | None:
        name = self(question, WHAT_TO_READ, {**sets_in_words(graph, sets), UNRELATED: None})
        return sets[name]() if name else None

    def includes(self, question: str, name: str) -> bool:
        """Whether the entity that a walk started from counts among its ends. Any model is asked this."""
        options = {WITHOUT_ITSELF.format(name=name): False, WITH_ITSELF.format(name=name): True}
        return bool(self(question, WHETHER_ITSELF.format(name=name), options))

    def operations(self, question: str, start: Computed, aim: str, names: Sequence[str]) -> list[Operation]:
        """`names` are the question's other names and numbers."""
        endings, chosen = endings_in_words(start, aim, names), list[Operation]()
        if conditions := conditions_in_words(start, aim, names):
            chosen = self(
                question, WHICH_CONDITION, {**conditions, **({NO_CONDITION: []} if aim == "superlative" else {})}
            )
        if aim == "yes or no":
            return [*chosen, Operation("any")] if chosen or not endings else self(question, WHAT_IS_ASKED, endings)
        return [*chosen, *(self(question, WHAT_IS_ASKED, endings) if endings else ())]


def aims_within_reach(aims: Sequence[str], names: Sequence[str]) -> list[str]:
    """A filter needs another name or a number in the question, and a comparison another name."""
    lacking = {"filter": not names, "comparison": all(map(str.isdecimal, names))}
    return [aim for aim in aims if not lacking.get(aim)]


def telling_paths(paths: dict[str, Walk]) -> dict[str, Walk]:
    """Without those that lead through a type, or from things to their own names."""
    kept = {path: walk for path, walk in paths.items() if not (_is_idle(walk) or TYPE in sum(walk.hops[:-1], ()))}
    return kept or paths


def _can_be_operated_on(walk: Walk) -> bool:
    return walk.last_hop != (TYPE,) and kind_of(walk.graph.index, walk.nodes) != TEXT


def _is_idle(walk: Walk) -> bool:
    index, before = walk.graph.index, walk.previous.nodes[:NODES_SAMPLED] if walk.previous else []
    ends = [(node, end) for node in before for end in index.neighbours(node, walk.last_hop[0])]
    return {index.node(end).kind == VALUE and index.label(node) == index.label(end) for node, end in ends} == {True}
