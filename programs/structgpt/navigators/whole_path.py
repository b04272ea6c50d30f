"""Choosing a whole chain of relations in one call."""

from collections.abc import Iterable, Mapping

import dspy

from sourcewise.lm.module import Module
from sourcewise.programs.structgpt.graph_prompts import relations_text
from sourcewise.programs.structgpt.navigators.route import NoRoute, Route
from sourcewise.signatures.structgpt import NONE
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import Link
from sourcewise.sources.graph.walk import Walk


class WholePathNavigator(Module):
    """Has the model name one of the paths that exist from the entity. This is the default where they can be listed."""

    def __init__(self, select_path: dspy.Module) -> None:
        super().__init__()
        self.select_path = select_path

    def forward(
        self, graph: Graph, entity: Link, paths: Mapping[str, Walk], offered: Iterable[str] | None = None
    ) -> Route | NoRoute:
        """Return the path that the model selects, of those `offered` or else of all, and its type of question."""
        steps = [step for walk in paths.values() for step in walk.last_hop]
        reply = self.select_path(
            relations=relations_text(graph, entity.masked, steps),
            question=entity.masked,
            paths=[*(offered or paths), NONE],
        )
        if reply.path not in paths:
            return NoRoute(caveat=reply.get("caveat") or "")
        return Route(paths[reply.path], entity, question_type=reply.get("then", ""))
