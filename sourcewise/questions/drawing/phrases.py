"""Phrases for a graph's paths, built from the nouns that a model gives each relation."""

import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sourcewise.core.text import clip, fold, one_line, singular_name
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.providers import concurrently
from sourcewise.questions.drawing import graph_templates as templates
from sourcewise.questions.drawing.drafts import LONGEST_ANSWER, RIVALS
from sourcewise.questions.drawing.privacy import is_private_node
from sourcewise.questions.drawing.wording import Wording
from sourcewise.sources.graph.graph import TYPE, Graph, Step
from sourcewise.sources.graph.walk import Walk

FACTS_SHOWN = 3
SHARE_ASKED_BY_A_VERB = 0.4
Edges = Mapping[str, Sequence[tuple[int, int]]]
"""Some heads with their tails, by relation."""


class Nouns(NamedTuple):
    """The words for a relation. For `directed_by` they are "films", "director", "directors" and "directed by"."""

    subjects: str
    role: str
    roles: str
    linked: str
    """It may be empty."""
    are_checked: bool
    """Whether the model could tell from them which fact is meant."""


class Phrases:
    """Puts walks into words. Making one asks the model for the nouns of each relation in `edges`."""

    def __init__(self, graph: Graph, edges: Edges, wording: Wording) -> None:
        self.graph = graph
        self._edges = edges
        self._wording = wording
        named = dict(zip(edges, concurrently(self._name_relation, edges), strict=True))
        # Two relations with the same nouns could not be told apart, so neither keeps them.
        uses = Counter(_identity(nouns) for nouns in named.values())
        self._nouns = {relation: nouns for relation, nouns in named.items() if uses[_identity(nouns)] == 1}

    def nouns(self, step: Step) -> Nouns:
        """Return the model's nouns for a step's relation, or else the relation's own name."""
        return self._nouns.get(step.relation) or _as_spelled(step.relation)

    def are_checked(self, walk: Walk) -> bool:
        """Tell whether every step of the walk has checked nouns."""
        return all(self.nouns(step).are_checked for step in _steps(walk))

    def of(self, walk: Walk) -> str:
        """Return a phrase for the walk's ends, such as "the genres of the films whose director is X"."""
        return self._phrase(walk, _steps(walk), rng=None)

    def question(self, walk: Walk) -> str:
        """Return the question that asks for the walk's ends."""
        return _asking_for(walk, self.of(walk))

    def varied(self, walk: Walk) -> str:
        """Return the same question in any of the forms that its nouns allow. A walk always gets the same one."""
        rng = random.Random(self.question(walk))
        steps = _steps(walk)
        *earlier, last = steps
        turns_back = bool(earlier) and earlier[-1] == last.reverse
        linked = self.nouns(last).linked
        if linked and not last.backwards and not turns_back and rng.random() < SHARE_ASKED_BY_A_VERB:
            return templates.LINKED_TO_WHAT.format(start=self._phrase(walk, earlier, rng), linked=linked)
        return _asking_for(walk, self._phrase(walk, steps, rng))

    def _phrase(self, walk: Walk, steps: list[Step], rng: random.Random | None) -> str:
        """Wrap the start's name in a template for each step: the first that suits, or with `rng` any."""
        phrase = self.graph.index.label(walk.origin[0])
        if steps == [TYPE.reverse]:
            return templates.ALL_OF_A_TYPE.format(phrase)
        has_several_ends = steps == _steps(walk) and len(walk.nodes) > 1
        remaining = list(steps)
        while remaining:
            step = remaining.pop(0)
            nouns = self.nouns(step)
            forms: Sequence[str]
            if remaining and remaining[0] == step.reverse:  # there and back is said in one phrase
                remaining.pop(0)
                forms = templates.SHARING_A_SUBJECT if step.backwards else templates.SHARING_AN_OBJECT
            elif step.backwards:
                forms = templates.BACKWARDS
            else:
                forms = templates.FORWARDS
                if has_several_ends and not remaining:
                    nouns = nouns._replace(role=nouns.roles)
            if not nouns.linked:
                forms = [form for form in forms if "{linked}" not in form]
            form = rng.choice(forms) if rng else forms[0]
            phrase = form.format(**nouns._asdict(), start=phrase)
        return phrase

    def _name_relation(self, relation: str) -> Nouns:
        try:
            return self._checked_nouns(relation) or _as_spelled(relation)
        except UNUSABLE_REPLY:
            return _as_spelled(relation)

    def _checked_nouns(self, relation: str) -> Nouns | None:
        """Return the model's nouns, or else the relation's own name, if it can tell from them which fact is meant."""
        edges = self._edges[relation][:FACTS_SHOWN]
        facts = [self._fact(head, relation, tail) for head, tail in edges]
        reply = self._wording.name_relation(relation=relation, facts=facts)
        subjects = _without_asides(_tidy(reply.subjects)) or templates.ANY_SUBJECTS
        linked = _tidy(reply.linked)
        spelled = _as_spelled(relation)
        candidates = dict.fromkeys([(_tidy(reply.role), _tidy(reply.roles)), (spelled.role, spelled.roles)])

        head, _ = edges[0]
        start = self.graph.index.label(head)
        rivals = self._other_facts(head, relation)
        for role, roles in candidates:
            by_role = templates.ONE.format(templates.FORWARDS[0].format(role=role, start=start))
            if self._wording.means(by_role, facts[0], rivals):
                by_verb = templates.LINKED_TO_WHAT.format(start=start, linked=linked)
                if not self._wording.means(by_verb, facts[0], rivals):
                    linked = ""
                return Nouns(subjects, role, roles, linked, are_checked=True)
        return None

    def _other_facts(self, head: int, relation: str) -> list[str]:
        """Return public facts about the same subject, by its other relations."""
        index = self.graph.index
        steps = [step for step in index.steps_at(head) if not step.backwards and step.relation != relation]
        facts = []
        for step in steps[: 2 * RIVALS]:
            tail = index.neighbours(head, step)[0]
            if not is_private_node(index, tail):
                facts.append(self._fact(head, step.relation, tail))
        return facts

    def _fact(self, head: int, relation: str, tail: int) -> str:
        return templates.A_FACT.format(self._short_label(head), relation, self._short_label(tail))

    def _short_label(self, node: int) -> str:
        return clip(one_line(self.graph.index.label(node)), LONGEST_ANSWER)


def _asking_for(walk: Walk, phrase: str) -> str:
    if len(walk.nodes) == 1 and not walk.last_hop[0].last.backwards:
        return templates.ONE.format(phrase)
    return templates.SEVERAL.format(phrase)


def _identity(nouns: Nouns) -> str:
    return fold(f"{nouns.subjects} {nouns.role}")


def _tidy(noun: str) -> str:
    return one_line(noun).rstrip(".")


def _without_asides(plural: str) -> str:
    """Remove what a small model adds in brackets, or after the noun and a comma, which would garble a question."""
    without_brackets = re.sub(r"\s*\([^)]*\)?", "", plural)
    return one_line(re.sub(r"(s|people|men|children),.*", r"\1", without_brackets))


def _as_spelled(relation: str) -> Nouns:
    """Return unchecked nouns that are made of the relation's own name."""
    role = singular_name(relation).removeprefix("has ")
    return Nouns(templates.ANY_SUBJECTS, role, role, "", are_checked=False)


def _steps(walk: Walk) -> list[Step]:
    """Return the walk's steps, with a step through a mediator as its two halves."""
    steps = []
    for (step,) in walk.hops:
        steps.append(step.first)
        if step.second:
            steps.append(step.second)
    return steps
