"""Reaching the set that a question is about as a whole, as in "How many films are there?"."""

from collections.abc import Sequence

import dspy

from sourcewise.lm.module import Module
from sourcewise.programs.profile import profile_of
from sourcewise.programs.structgpt.graph_prompts import most_relevant, relations_text
from sourcewise.programs.structgpt.navigators.route import NoRoute, Route
from sourcewise.programs.structgpt.options import sets_in_words
from sourcewise.programs.structgpt.picking import MOST_OFFERED, OptionPicker
from sourcewise.signatures.graph_choices import UNRELATED, WHAT_TO_READ
from sourcewise.signatures.structgpt import NONE
from sourcewise.sources.graph.graph import BACKWARDS, Graph, Step
from sourcewise.sources.graph.sets import whole_sets


class WholeSetNavigator(Module):
    """Needs no entity: the model selects all things of a type, or all at one end of a relation."""

    def __init__(self, select_set: dspy.Module, picker: OptionPicker) -> None:
        super().__init__()
        self.select_set = select_set
        self.picker = picker

    def forward(self, graph: Graph, question: str, named_types: Sequence[int] = ()) -> Route | NoRoute:
        """Return the set that the model selects. The `named_types` are offered however rare they are."""
        sets = whole_sets(graph, named_types)
        if profile_of(self.select_set).guided_graph_choices:
            options = sets_in_words(graph, sets)
            if len(options) <= MOST_OFFERED:
                name = self.picker(question, WHAT_TO_READ, {**options, UNRELATED: None})
                return Route(sets[name]()) if name else NoRoute()

        steps = most_relevant(question, map(Step, graph.index.relations))
        types = [name for name in sets if name.removeprefix(BACKWARDS) not in graph.index.relations]
        offered = [NONE, *types]
        for step in steps:
            offered += [str(step), str(step.reverse)]
        reply = self.select_set(
            relations=relations_text(graph, question, steps), types=", ".join(types), question=question, sets=offered
        )
        if reply.chosen_set == NONE:
            return NoRoute()
        return Route(sets[reply.chosen_set](), question_type=reply.get("then", ""))
