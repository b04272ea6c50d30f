"""Labels for the choices in words that lead a small model through a question with operations."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sourcewise.optimizers.labels.operations import aim_of, gives
from sourcewise.programs.structgpt.guiding import decisions_about, offered
from sourcewise.signatures.graph_choices import WHAT_TO_READ, WHICH_CONDITION
from sourcewise.sources.graph.computing import Computed
from sourcewise.sources.graph.operations import Operation
from sourcewise.sources.graph.walk import Walk

Demo = dict[str, Any]


def reading_picks(question: str, options: Mapping[str, str | None], right: str) -> Iterator[Demo]:
    """The choice of the path or set that is called `right`. A list too long to offer whole is never asked."""
    if (words := offered(options)) == list(options):
        yield from _taught(question, WHAT_TO_READ, words, [each for each in words if options[each] == right])


def operation_picks(
    question: str, walk: Walk, operations: list[Operation], names: Sequence[str], answers: list[str]
) -> Iterator[Demo]:
    """The choices of a condition and an ending: the options that can stand for that part of `operations`."""
    start = Computed.of(walk)
    decisions = decisions_about(start, aim_of(operations), names)
    split = int(WHICH_CONDITION in decisions and operations[0].verb in ("keep", "and"))
    for decision, options in decisions.items():
        before, after = ([], operations[split:]) if decision == WHICH_CONDITION else (operations[:split], [])
        words = offered(options)
        right = [each for each in words if gives(start, [*before, *options[each], *after], answers)]
        yield from _taught(question, decision, words, right)


def _taught(question: str, decision: str, words: list[str], right: list[str]) -> Iterator[Demo]:
    """Where two options give the answer, one does so by chance, and neither is taught."""
    if len(right) == 1 < len(words):
        yield {"question": question, "decision": decision, "options": words, "picked": right[0]}
