"""Leading a model that cannot write paths to one, by a few choices put in words."""

from collections.abc import Mapping
from dataclasses import replace

import dspy

from sourcewise.lm.module import Module, stage_in
from sourcewise.programs.structgpt.navigators.route import NoRoute, Route
from sourcewise.programs.structgpt.navigators.whole_path import WholePathNavigator
from sourcewise.programs.structgpt.options import path_in_words
from sourcewise.programs.structgpt.picking import MOST_OFFERED, OptionPicker
from sourcewise.programs.structgpt.question_types import LOOK_UP, classify_question, names_beside
from sourcewise.signatures.graph_choices import UNRELATED, WHAT_IS_ASKED, WHAT_TO_READ
from sourcewise.sources.graph.graph import TYPE, VALUE, Graph
from sourcewise.sources.graph.kinds import TEXT, kind_of
from sourcewise.sources.graph.linking import Link
from sourcewise.sources.graph.walk import Walk

NODES_SAMPLED = 5


class GuidedNavigator(Module):
    """Takes the place of `WholePathNavigator` under a profile with `guided_graph_choices`."""

    def __init__(self, choose_aim: dspy.Module, picker: OptionPicker, whole_path: WholePathNavigator) -> None:
        super().__init__()
        self.choose_aim = choose_aim
        self.picker = picker
        self.whole_path = whole_path

    def forward(self, graph: Graph, entity: Link, paths: Mapping[str, Walk]) -> Route | NoRoute:
        """Have the model classify the question, pick a first hop, and for a look-up say whether to go one further."""
        question = entity.masked
        question_type = classify_question(self.choose_aim, question, names_beside(entity))
        offered = informative_paths(paths)
        first_hops = [walk for walk in offered.values() if len(walk.hops) == 1]

        if not self._can_guide(graph, question_type, first_hops):
            route: Route | NoRoute = self.whole_path(graph, entity, paths, offered)
            if isinstance(route, NoRoute):
                return route
            return replace(route, question_type=question_type)

        if question_type != LOOK_UP:
            first_hops = [walk for walk in first_hops if _can_be_operated_on(walk)] or first_hops
        walk = self.picker(question, WHAT_TO_READ, {**_by_wording(first_hops), UNRELATED: None})
        if walk is None:
            return NoRoute()
        if question_type == LOOK_UP:
            walk = self.picker(question, WHAT_IS_ASKED, _by_wording([walk, *_second_hops(walk, offered)]))
        return Route(walk, entity, question_type)

    def _can_guide(self, graph: Graph, question_type: str, first_hops: list[Walk]) -> bool:
        """Return whether choices in words will serve better than selecting a whole path."""
        if len(first_hops) > MOST_OFFERED:
            return False
        if question_type != LOOK_UP:
            return True
        # Words need the kinds of thing that a relation joins; and demonstrations teach a path better.
        return graph.index.has_types and not stage_in(self.whole_path.select_path).demos


def informative_paths(paths: Mapping[str, Walk]) -> dict[str, Walk]:
    """Return the paths without those that lead through a type, or from things to their own names."""
    kept = {}
    for path, walk in paths.items():
        passes_a_type = any(TYPE in hop for hop in walk.hops[:-1])
        if not (passes_a_type or _leads_to_own_names(walk)):
            kept[path] = walk
    return kept or dict(paths)


def _by_wording(walks: list[Walk]) -> dict[str, Walk]:
    return {path_in_words(walk): walk for walk in walks}


def _second_hops(first: Walk, paths: Mapping[str, Walk]) -> list[Walk]:
    """Return the walks that go one hop beyond `first`, but not straight back."""
    way_back = first.last_hop[0].reverse
    onward = [walk for walk in paths.values() if walk.previous and walk.previous.path == first.path]
    return [walk for walk in onward if walk.last_hop[0] != way_back and _can_be_operated_on(walk)]


def _can_be_operated_on(walk: Walk) -> bool:
    """Return whether the walk ends at things, numbers or dates, and not at types or plain text."""
    return walk.last_hop != (TYPE,) and kind_of(walk.graph.index, walk.nodes) != TEXT


def _leads_to_own_names(walk: Walk) -> bool:
    """Return whether the last hop only repeats the labels of the nodes that it leaves, by a sample of them."""
    if walk.previous is None:
        return False
    index = walk.graph.index
    repeats = []
    for node in walk.previous.nodes[:NODES_SAMPLED]:
        for end in index.neighbours(node, walk.last_hop[0]):
            repeats.append(index.node(end).kind == VALUE and index.label(end) == index.label(node))
    return bool(repeats) and all(repeats)
