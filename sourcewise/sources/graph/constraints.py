"""Conditions that narrow a walk's answers: facts of its mediators or end nodes that the question mentions."""

import re
from collections import defaultdict

from sourcewise.core.sensitive import is_given
from sourcewise.core.stopwords import STOPWORDS
from sourcewise.core.text import name_words
from sourcewise.sources.graph.graph import Edge, Step
from sourcewise.sources.graph.secrets import is_secret
from sourcewise.sources.graph.walk import Walk

MOST_ROUTES_EXAMINED = 2000
MOST_VALUES_OF_AN_ATTRIBUTE = 50
MOST_CONDITIONS = 8
_DATE = re.compile(r"\d{4}(-\d\d|$)")

Kept = dict[int, list[Edge]]
"""The end nodes that meet a condition, each with the edges that show it."""


def conditions(walk: Walk, question: str, *, by_date: bool = False) -> dict[str, Kept]:
    """The conditions that the question may mean, by their wording, and `by_date` the first and last.

    One that rules nothing out is not among them.
    """
    index, asked = walk.graph.index, set(name_words(question)) - STOPWORDS
    # An end node has many facts, so only a name or a number in the question counts as mentioning one.
    named = (
        {word for each in question.split()[1:] if not each.islower() for word in name_words(each)} - STOPWORDS - {"x"}
    )
    if len(walk.nodes) < 2 or not (named or by_date or walk.graph.has_mediators):
        return {}
    ends, found = set(walk.nodes), defaultdict[str, Kept](dict)
    dated: dict[str, list[tuple[str, list[Edge], int]]] = defaultdict(list)
    routes = [route for route in walk.last_routes() if route[-1][2] in ends]
    for route in routes if len(routes) <= MOST_ROUTES_EXAMINED else ():
        end, on_route = route[-1][2], {node for edge in route for node in (edge[0], edge[2])}
        for _, _, node in route:
            for step, other in _facts(walk, node, on_route):
                label, edges = index.label(other), [*route, (node, step, other)]
                telling = set(name_words(label[:4] if _DATE.match(label) else label)) - STOPWORDS
                is_mentioned = 2 * len(telling & (named if node == end else asked)) >= len(telling) > 0
                if is_mentioned and (is_given(label, question) or not is_secret(index, other)):
                    found[f"{step} = {label}"].setdefault(end, edges)
                if by_date and _DATE.match(label):
                    dated[str(step)].append((label, edges, end))
    for attribute, values in dated.items():
        for order, pick in (("earliest", min), ("latest", max)):
            extreme = pick(label for label, _, _ in values)
            found[f"{order} {attribute}"] = {end: edges for label, edges, end in values if label == extreme}
    narrowing = [(wording, kept) for wording, kept in found.items() if len(kept) < len(ends)]
    return dict(sorted(narrowing, key=lambda item: -len(asked.intersection(name_words(item[0]))))[:MOST_CONDITIONS])


def _facts(walk: Walk, node: int, on_route: set[int]) -> list[tuple[Step, int]]:
    index = walk.graph.index
    return [
        (step, other)
        for step in index.steps_at(node)
        if len(others := index.neighbours(node, step)) <= MOST_VALUES_OF_AN_ATTRIBUTE
        for other in others
        if other not in on_route
    ]
