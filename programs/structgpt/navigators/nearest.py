"""A control that calls no model: it copies the path of the most similar demonstration."""

from collections.abc import Mapping

import dspy

from sourcewise.core.errors import SetupError
from sourcewise.lm.module import Module, stage_in
from sourcewise.programs.structgpt.navigators.route import NoRoute, Route
from sourcewise.programs.structgpt.question_types import LOOK_UP
from sourcewise.signatures.structgpt import NONE
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import Link
from sourcewise.sources.graph.walk import Walk


class NearestNavigator(Module):
    """Shows how much of a compiled program's score comes from its demonstrations alone."""

    def __init__(self, select_path: dspy.Module) -> None:
        super().__init__()
        self.select_path = select_path

    def forward(self, graph: Graph, entity: Link, paths: Mapping[str, Walk]) -> Route | NoRoute:
        """Return the path of the nearest demonstration that has one of these paths."""
        stage = stage_in(self.select_path)
        if not stage.demos:
            raise SetupError("strategy=nearest copies a demonstration, so it needs a program compiled with `labels`.")
        demos = stage.nearest(question=entity.masked, paths=[*paths, NONE])
        if not demos or demos[-1]["path"] not in paths:
            return NoRoute()
        return Route(paths[demos[-1]["path"]], entity, question_type=LOOK_UP)
