"""Phrases for a graph's paths, built from the nouns that a model gives each relation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from sourcewise.core.text import clip, fold, name_words, one_line
from sourcewise.experiments.data.drawing.drafts import LONGEST_ANSWER, RIVALS
from sourcewise.experiments.data.drawing.wording import Wording
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.providers import concurrently
from sourcewise.signatures import graph_drafts as said
from sourcewise.sources.graph.graph import TYPE, Graph, Step
from sourcewise.sources.graph.walk import Walk

FACTS_SHOWN = 3
Edges = Mapping[str, Sequence[tuple[int, int]]]
"""Some heads with their tails, by relation."""


class Nouns(NamedTuple):
    subjects: str
    role: str
    roles: str
    are_checked: bool


class Phrases:
    def __init__(self, graph: Graph, edges: Edges, wording: Wording) -> None:
        self.graph, self._edges, self._wording = graph, edges, wording
        named = dict(zip(edges, concurrently(self._name, edges), strict=True))
        uses = Counter(fold(f"{each.subjects} {each.role}") for each in named.values())
        self._nouns = {name: each for name, each in named.items() if uses[fold(f"{each.subjects} {each.role}")] == 1}

    def nouns(self, step: Step) -> Nouns:
        return self._nouns.get(step.relation) or _as_spelled(step.relation)

    def are_checked(self, walk: Walk) -> bool:
        return all(self.nouns(step).are_checked for step in _steps(walk))

    def question(self, walk: Walk) -> str:
        is_one = len(walk.nodes) == 1 and not walk.last_hop[0].last.backwards
        return (said.ONE if is_one else said.SEVERAL).format(self.of(walk))

    def of(self, walk: Walk) -> str:
        """The walk's ends, as "the genres of the films whose director is X"."""
        phrase, steps = self.graph.index.label(walk.origin[0]), _steps(walk)
        if steps == [TYPE.reverse]:
            return said.ALL_OF_A_TYPE.format(phrase)
        while steps:
            step = steps.pop(0)
            nouns = self.nouns(step)._asdict()
            if steps[:1] == [step.reverse]:
                steps.pop(0)
                form = said.SHARING_A_SUBJECT if step.backwards else said.SHARING_AN_OBJECT
            else:
                form = said.BACKWARDS if step.backwards else said.FORWARDS
                nouns["role"] = nouns["roles" if not (steps or step.backwards) and walk.nodes[1:] else "role"]
            phrase = form.format(**nouns, start=phrase)
        return phrase

    def _name(self, relation: str) -> Nouns:
        """The model's nouns, if it can tell from them which fact of a subject is meant."""
        index, pairs = self.graph.index, self._edges[relation][:FACTS_SHOWN]
        head, tail = pairs[0]
        others = [step for step in index.steps_at(head) if not step.backwards and step.relation != relation]
        rivals = [self._fact(head, step.relation, index.neighbours(head, step)[0]) for step in others[: 2 * RIVALS]]
        with suppress(*UNUSABLE_REPLY):
            facts = [self._fact(one, relation, other) for one, other in pairs]
            reply = self._wording.name_relation(relation=relation, facts=facts)
            subjects, role, roles = (one_line(reply[name]).rstrip(".") for name in ("subjects", "role", "roles"))
            question = said.ONE.format(said.FORWARDS.format(role=role, start=index.label(head)))
            if self._wording.means(question, self._fact(head, relation, tail), rivals):
                return Nouns(subjects, role, roles, are_checked=True)
        return _as_spelled(relation)

    def _fact(self, head: int, relation: str, tail: int) -> str:
        one, other = (clip(one_line(self.graph.index.label(node)), LONGEST_ANSWER) for node in (head, tail))
        return said.A_FACT.format(one, relation, other)


def _as_spelled(relation: str) -> Nouns:
    role = " ".join(name_words(relation)) or relation
    return Nouns(said.ANY_SUBJECTS, role, role, are_checked=False)


def _steps(walk: Walk) -> list[Step]:
    return [part for (step,) in walk.hops for part in (step.first, step.then) if part]
