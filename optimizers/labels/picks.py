"""Labels for the choices in words that lead a small model through a question with operations."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, product
from typing import Any

from sourcewise.optimizers.labels.operations import gives
from sourcewise.programs.structgpt.guiding import decisions_about, offered
from sourcewise.signatures.graph_choices import WHAT_TO_READ
from sourcewise.sources.graph.computing import Computed
from sourcewise.sources.graph.walk import Walk

Demo = dict[str, Any]


def reading_picks(question: str, options: Mapping[str, str | None], right: str) -> Iterator[Demo]:
    """The choice of the path or set that is called `right`."""
    return _taught(question, WHAT_TO_READ, options, {words for words in options if options[words] == right})


def operation_picks(question: str, walk: Walk, aim: str, names: Sequence[str], answers: list[str]) -> Iterator[Demo]:
    """The choices of a condition and an ending, found by trying each pair."""
    start = Computed.of(walk)
    decisions = decisions_about(start, aim, names)
    right = [
        picks
        for picks in product(*map(offered, decisions.values()))
        if gives(
            start, list(chain(*(each[words] for each, words in zip(decisions.values(), picks, strict=True)))), answers
        )
    ]
    for at, (decision, options) in enumerate(decisions.items()):
        yield from _taught(question, decision, options, {picks[at] for picks in right})


def _taught(question: str, decision: str, options: Iterable[str], right: set[str]) -> Iterator[Demo]:
    """Where two options give the answer, one does so by chance, and neither is taught."""
    words = offered(options)
    if len(right) == 1 and right < set(words):
        yield {"question": question, "decision": decision, "options": words, "picked": min(right)}
