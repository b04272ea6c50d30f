"""Putting a decision on a graph to the model as a short list of options in words."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from sourcewise.lm.module import Module
from sourcewise.lm.stage import Stage
from sourcewise.programs.structgpt.options import conditions_in_words, endings_in_words
from sourcewise.programs.structgpt.question_types import SUPERLATIVE, YES_OR_NO
from sourcewise.signatures.graph_choices import (
    NO_CONDITION,
    WHAT_IS_ASKED,
    WHETHER_ITSELF,
    WHICH_CONDITION,
    WITH_ITSELF,
    WITHOUT_ITSELF,
    Pick,
)
from sourcewise.sources.graph.computing import Computed
from sourcewise.sources.graph.linking import Link
from sourcewise.sources.graph.operations import Operation

Option = TypeVar("Option")
MOST_OFFERED = 24
"""The most options in one decision, besides one that declines."""


class OptionPicker(Module):
    """Makes any such decision with one stage, which even a model that cannot write paths or operations can answer."""

    def __init__(self, demos: int) -> None:
        super().__init__()
        shows = ("question", "decision", "options")
        self.pick = Stage(Pick, "graph.pick", shows=shows, matches=("decision", "question"), k=demos)

    def forward(self, question: str, decision: str, options: Mapping[str, Option]) -> Option:
        """Return the option whose wording the model picks. A lone one needs no call."""
        wordings = list(options)[: MOST_OFFERED + 1]
        if len(wordings) == 1:
            return options[wordings[0]]
        return options[self.pick(question=question, decision=decision, options=wordings).picked]

    def pick_operations(
        self, question: str, start: Computed, question_type: str, names: Sequence[str]
    ) -> list[Operation]:
        """Have the model pick a condition, and then what is asked. `names` are the question's other names."""
        conditions = conditions_in_words(start, question_type, names)
        endings = endings_in_words(start, question_type, names)

        operations: list[Operation] = []
        if conditions:
            if question_type == SUPERLATIVE:
                conditions[NO_CONDITION] = []
            operations += self(question, WHICH_CONDITION, conditions)
        if question_type == YES_OR_NO and (operations or not endings):
            operations.append(Operation("any"))
        elif endings:
            operations += self(question, WHAT_IS_ASKED, endings)
        return operations

    def includes_entity(self, entity: Link) -> bool:
        """Return whether the entity that a walk started from counts among its ends. Any model is asked this."""
        name = entity.mention
        options = {WITHOUT_ITSELF.format(name=name): False, WITH_ITSELF.format(name=name): True}
        return bool(self(entity.question, WHETHER_ITSELF.format(name=name), options))
