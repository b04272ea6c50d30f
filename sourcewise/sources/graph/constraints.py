"""Conditions that narrow a walk's answers: facts of its mediators or end nodes that the question mentions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sourcewise.core.sensitive import is_given
from sourcewise.core.text import STOPWORDS, name_words
from sourcewise.sources.graph.graph import Edge, Index, Step
from sourcewise.sources.graph.linking import MASK
from sourcewise.sources.graph.secrets import is_secret
from sourcewise.sources.graph.walk import Walk

MOST_ROUTES_EXAMINED = 2000
MOST_VALUES_OF_AN_ATTRIBUTE = 50
MOST_CONDITIONS = 8
_DATE = re.compile(r"(?P<year>\d{4})(-\d\d|$)")

Kept = dict[int, list[Edge]]
"""The end nodes that meet a condition, each with the edges that show it."""


class _Fact(NamedTuple):
    """An edge from `holder`, which is the end of `route` or its mediator, to `value`."""

    route: list[Edge]
    holder: int
    step: Step
    value: int
    label: str

    @property
    def end(self) -> int:
        return self.route[-1][2]

    @property
    def edges(self) -> list[Edge]:
        return [*self.route, (self.holder, self.step, self.value)]


def conditions(walk: Walk, question: str, *, by_date: bool = False) -> dict[str, Kept]:
    """Return the conditions that the question may mean, by their wording, the likeliest first.

    With `by_date`, the earliest and the latest of each date are among them. One that rules nothing out never is.
    """
    question_words = set(name_words(question)) - STOPWORDS
    proper_words = _proper_words(question)
    if len(walk.nodes) < 2 or not (proper_words or by_date or walk.graph.has_mediators):
        return {}

    found = defaultdict[str, Kept](dict)
    dates = defaultdict[str, list[_Fact]](list)
    for fact in _facts_of_last_hop(walk):
        # An end node has many facts, so only a name or a number in the question counts as mentioning one.
        mentions = proper_words if fact.holder == fact.end else question_words
        if _is_mentioned(fact.label, mentions) and _may_be_shown(walk.graph.index, fact, question):
            found[f"{fact.step} = {fact.label}"].setdefault(fact.end, fact.edges)
        if by_date and _DATE.match(fact.label):
            dates[str(fact.step)].append(fact)
    for attribute, facts in dates.items():
        labels = [fact.label for fact in facts]
        found[f"earliest {attribute}"] = _ends_with(facts, min(labels))
        found[f"latest {attribute}"] = _ends_with(facts, max(labels))

    narrowing = [wording for wording, kept in found.items() if len(kept) < len(walk.nodes)]
    narrowing.sort(key=lambda wording: len(question_words.intersection(name_words(wording))), reverse=True)
    return {wording: found[wording] for wording in narrowing[:MOST_CONDITIONS]}


def _proper_words(question: str) -> set[str]:
    """Return the words of the question's names and numbers."""
    words = set[str]()
    for token in question.split()[1:]:
        if not token.islower():
            words.update(name_words(token))
    return words - STOPWORDS - {MASK.lower()}


def _facts_of_last_hop(walk: Walk) -> Iterator[_Fact]:
    """Yield the facts of each end node and mediator, unless there are too many routes to examine."""
    index = walk.graph.index
    ends = set(walk.nodes)
    routes = [route for route in walk.last_routes() if route[-1][2] in ends]
    if len(routes) > MOST_ROUTES_EXAMINED:
        return
    for route in routes:
        holders = [reached for _, _, reached in route]
        on_route = {route[0][0], *holders}
        for holder in holders:
            for step, value in _attributes(index, holder):
                if value not in on_route:
                    yield _Fact(route, holder, step, value, index.label(value))


def _attributes(index: Index, node: int) -> Iterator[tuple[Step, int]]:
    for step in index.steps_at(node):
        values = index.neighbours(node, step)
        if len(values) <= MOST_VALUES_OF_AN_ATTRIBUTE:
            for value in values:
                yield step, value


def _is_mentioned(label: str, mentions: set[str]) -> bool:
    """Return whether at least half of the label's words are mentioned. A date goes by its year."""
    date = _DATE.match(label)
    words = set(name_words(date["year"] if date else label)) - STOPWORDS
    return bool(words) and 2 * len(words & mentions) >= len(words)


def _may_be_shown(index: Index, fact: _Fact, question: str) -> bool:
    return is_given(fact.label, question) or not is_secret(index, fact.value)


def _ends_with(facts: list[_Fact], label: str) -> Kept:
    return {fact.end: fact.edges for fact in facts if fact.label == label}
