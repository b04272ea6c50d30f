"""The types of question on a graph, which say what is to be done with the ends of a walk."""

import re
from collections.abc import Sequence
from typing import get_args

import dspy

from sourcewise.programs.profile import profile_of
from sourcewise.signatures.structgpt import Aim
from sourcewise.sources.graph.linking import WHOLE_NUMBER, Link

LOOK_UP = "look up"
COUNT = "count"
FILTER = "filter"
SUPERLATIVE = "superlative"
SUM_OR_AVERAGE = "sum or average"
YES_OR_NO = "yes or no"
COMPARISON = "comparison"
_FULL_NAME = re.compile(r"\b[A-Z]\w+(?: [A-Z]\w+)+")
_CAPITALISED = re.compile(r"\b[A-Z][a-z]+")


def classify_question(choose_aim: dspy.Module, question: str, other_names: Sequence[str]) -> str:
    """Have the model name the question's type. A guided model is offered only those that code could then carry out."""
    offered = list(get_args(Aim))
    if profile_of(choose_aim).guided_graph_choices:
        if not other_names:
            offered.remove(FILTER)
        if all(name.isdecimal() for name in other_names):
            offered.remove(COMPARISON)
    return str(choose_aim(question=question, aims=offered).aim)


def names_beside(entity: Link) -> list[str]:
    """Return the question's names and numbers but for the entity's own, whether or not the graph has them."""
    known = " ".join(entity.unused)
    unknown = [name for name in _FULL_NAME.findall(entity.masked[1:]) if name not in known]
    return [*entity.unused, *unknown]


def names_about_a_set(question: str, linked: Link | None) -> list[str]:
    """Return the numbers and names in a question about a whole set, but for the `linked` one, which names the set."""
    names = WHOLE_NUMBER.findall(question)
    if linked:
        names += linked.unused
    return list(dict.fromkeys(names))


def capitalised_words(entity: Link) -> list[str]:
    """Return the question's capitalised words, but for its first and the entity's own."""
    return _CAPITALISED.findall(entity.masked[1:])
