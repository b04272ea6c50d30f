"""Phrases for a graph's paths, built from the nouns that a model gives each relation."""

import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from sourcewise.core.text import clip, fold, one_line, singular_name
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.providers import concurrently
from sourcewise.questions.drawing.drafts import LONGEST_ANSWER, RIVALS
from sourcewise.questions.drawing.privacy import is_private_node
from sourcewise.questions.drawing.wording import Wording
from sourcewise.signatures import graph_drafts as said
from sourcewise.sources.graph.graph import TYPE, Graph, Step
from sourcewise.sources.graph.walk import Walk

FACTS_SHOWN = 3
SHARE_ASKED_BY_A_VERB = 0.4
Edges = Mapping[str, Sequence[tuple[int, int]]]
"""Some heads with their tails, by relation."""


class Nouns(NamedTuple):
    subjects: str
    role: str
    roles: str
    linked: str
    """As "directed by" joins a film to its director. It may be empty."""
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
        return self._asking(walk, self.of(walk))

    def varied(self, walk: Walk) -> str:
        """The same question, in any of the forms that its nouns allow."""
        chance, (*before, last) = random.Random(self.question(walk)), _steps(walk)
        linked = "" if last.backwards or before[-1:] == [last.reverse] else self.nouns(last).linked
        if linked and chance.random() < SHARE_ASKED_BY_A_VERB:
            return said.LINKED_TO_WHAT.format(start=self._phrase(walk, before, chance), linked=linked)
        return self._asking(walk, self._phrase(walk, [*before, last], chance))

    def of(self, walk: Walk) -> str:
        """The walk's ends, as "the genres of the films whose director is X"."""
        return self._phrase(walk, _steps(walk), None)

    def _asking(self, walk: Walk, phrase: str) -> str:
        is_one = len(walk.nodes) == 1 and not walk.last_hop[0].last.backwards
        return (said.ONE if is_one else said.SEVERAL).format(phrase)

    def _phrase(self, walk: Walk, steps: list[Step], chance: random.Random | None) -> str:
        phrase, is_whole = self.graph.index.label(walk.origin[0]), steps == _steps(walk)
        if steps == [TYPE.reverse]:
            return said.ALL_OF_A_TYPE.format(phrase)
        while steps:
            step, *steps = steps
            nouns = self.nouns(step)._asdict()
            forms: Sequence[str]
            if steps[:1] == [step.reverse]:
                forms, steps = said.SHARING_A_SUBJECT if step.backwards else said.SHARING_AN_OBJECT, steps[1:]
            else:
                forms = said.BACKWARDS if step.backwards else said.FORWARDS
                is_plural = is_whole and not (steps or step.backwards) and walk.nodes[1:]
                nouns["role"] = nouns["roles" if is_plural else "role"]
            forms = [each for each in forms if nouns["linked"] or "{linked}" not in each]
            phrase = (chance.choice(forms) if chance else forms[0]).format(**nouns, start=phrase)
        return phrase

    def _name(self, relation: str) -> Nouns:
        """The model's nouns, or else the relation's own name, if it can tell from them which fact is meant."""
        index, pairs = self.graph.index, self._edges[relation][:FACTS_SHOWN]
        head, tail = pairs[0]
        others = [step for step in index.steps_at(head) if not step.backwards and step.relation != relation]
        values = ((step.relation, index.neighbours(head, step)[0]) for step in others[: 2 * RIVALS])
        rivals = [self._fact(head, name, value) for name, value in values if not is_private_node(index, value)]
        with suppress(*UNUSABLE_REPLY):
            facts = [self._fact(one, relation, other) for one, other in pairs]
            reply = self._wording.name_relation(relation=relation, facts=facts)
            subjects, role, roles, linked = (one_line(reply[name]).rstrip(".") for name in Nouns._fields[:-1])
            subjects = _without_asides(subjects) or said.ANY_SUBJECTS
            start, fact = index.label(head), self._fact(head, relation, tail)
            spelled = _as_spelled(relation)
            for one, several in dict.fromkeys([(role, roles), (spelled.role, spelled.roles)]):
                if self._wording.means(said.ONE.format(said.FORWARDS[0].format(role=one, start=start)), fact, rivals):
                    fits = self._wording.means(said.LINKED_TO_WHAT.format(start=start, linked=linked), fact, rivals)
                    return Nouns(subjects, one, several, linked if fits else "", are_checked=True)
        return _as_spelled(relation)

    def _fact(self, head: int, relation: str, tail: int) -> str:
        one, other = (clip(one_line(self.graph.index.label(node)), LONGEST_ANSWER) for node in (head, tail))
        return said.A_FACT.format(one, relation, other)


def _without_asides(plural: str) -> str:
    """A small model adds them in brackets, or after the noun and a comma, and they garble a question."""
    return one_line(re.sub(r"(s|people|men|children),.*", r"\1", re.sub(r"\s*\([^)]*\)?", "", plural)))


def _as_spelled(relation: str) -> Nouns:
    role = singular_name(relation).removeprefix("has ")
    return Nouns(said.ANY_SUBJECTS, role, role, "", are_checked=False)


def _steps(walk: Walk) -> list[Step]:
    return [part for (step,) in walk.hops for part in (step.first, step.then) if part]
