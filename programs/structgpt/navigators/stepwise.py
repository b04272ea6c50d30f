"""The paper's loop on a graph: one hop at a time, until the triples suffice."""

import dspy

from sourcewise.lm.module import Module
from sourcewise.programs.structgpt.graph_prompts import most_relevant, path_followed, relations_text, triples_text
from sourcewise.programs.structgpt.navigators.route import NoRoute, Route
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.signatures.structgpt import NONE
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import MASK, Link
from sourcewise.sources.graph.walk import Walk


class StepwiseNavigator(Module):
    """Makes two calls a hop. It suits a graph with too many paths to list."""

    def __init__(self, select_relations: dspy.Module, judge: dspy.Module, settings: StructGPTSettings) -> None:
        super().__init__()
        self.select_relations = select_relations
        self.judge = judge
        self.settings = settings

    def forward(self, graph: Graph, entity: Link) -> Route | NoRoute:
        """Select a relation, fetch its triples, judge whether they suffice, and repeat from the tail entities."""
        question = entity.masked
        walk = Walk(graph, entity.nodes)
        for _ in range(self.settings.max_hops):
            # Select among the neighbour relations of the entities that have been reached.
            candidates = {str(step): step for step in most_relevant(question, walk.relations())}
            if not candidates:
                break
            selection = self.select_relations(
                relations=relations_text(graph, question, candidates.values()),
                question=question,
                followed=path_followed(walk),
                candidates=[*candidates, NONE],
            )
            selected = [candidates[name] for name in selection.chosen if name in candidates]
            if not selected:
                break

            # Fetch their triples. The walk now ends at the tail entities, and has passed through any mediators.
            walk = walk.follow(*selected)
            triples = self._triples_to_judge(entity, walk)

            # Judge whether they suffice.
            if self.judge(triples=triples, question=question, followed=path_followed(walk)).suffices:
                return Route(walk, entity, is_stepwise=True)
        return NoRoute()

    def _triples_to_judge(self, entity: Link, walk: Walk) -> str:
        """Write the triples to the first few ends. By default one shows what was reached, since more can distract."""
        triples = walk.triples(walk.nodes[: self.settings.triples_judged])
        if self.settings.triples_judged == 1:
            triples = triples[-1:]
        return triples_text(walk.graph, triples).replace(entity.mention, MASK)
