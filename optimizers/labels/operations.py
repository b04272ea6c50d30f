"""Searching for the operations that turn the ends of a walk into a training answer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

from sourcewise.programs.base import in_words
from sourcewise.programs.structgpt.operating import attributes_of
from sourcewise.scoring.denotation import same_values
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.graph.computing import Computed, compute
from sourcewise.sources.graph.graph import Step
from sourcewise.sources.graph.measures import COMPARATORS, measure_of
from sourcewise.sources.graph.operations import COMPARING, RANKING, TOTALS, Operation, OperationError
from sourcewise.sources.graph.walk import Walk

MOST_NODES_SEARCHED = 5000
_AIMS = {
    "superlative": (*RANKING, "commonest"),
    "yes or no": ("any", "includes"),
    "comparison": COMPARING,
    "sum or average": TOTALS,
    "count": ("count", "count by"),
}


def operations_for(
    walk: Walk, names: Sequence[str], answers: list[str], plain: Sequence[str] = ()
) -> Iterator[list[Operation]]:
    """Those that give the answers and use `names`, the question's other names and numbers; the simplest first.

    `plain` are words that only may be names, so a filter on one comes last.
    """
    if not 0 < len(walk.nodes) <= MOST_NODES_SEARCHED:
        return
    start = Computed.of(walk)
    labels = dict[Step | None, str]([(None, walk.labels()[0]), *attributes_of(start).items()])
    ordered = [step for step, label in labels.items() if measure_of(label) is not None]
    others = [step for step in labels if step and step not in ordered]
    tests = [Operation("keep", step, False, "=", word) for word in plain for step in others]
    filtered = ([test, *ending] for ending in ([], [Operation("count")]) for test in tests)
    for operations in chain(_candidates(ordered, others, names), filtered):
        with suppress(OperationError):
            found = compute(start, operations)
            # Testing nothing gives "no" and 0 for any path.
            if (found.nodes or operations[-1].verb in ("includes", *TOTALS)) and same_values(
                answers, as_texts(in_words(found.values, ()))
            ):
                yield operations


def aim_of(operations: Sequence[Operation]) -> str:
    verbs = {each.verb for each in operations}
    return next((aim for aim, own in _AIMS.items() if verbs.intersection(own)), "filter" if verbs else "look up")


def _candidates(ordered: list[Step | None], others: list[Step], names: Sequence[str]) -> Iterator[list[Operation]]:
    endings = [[Operation("count")], *([Operation(verb, step)] for verb in (*RANKING, *TOTALS) for step in ordered)]
    if not names:
        yield from endings
        yield from ([Operation("commonest", step)] for step in others)
        yield from ([Operation("highest", step, counts=True)] for step in others)
        yield from (
            [Operation(verb, by), Operation("follow", to)] for verb in RANKING for by in ordered for to in others
        )
    for name in names[:2]:
        tests = [Operation("keep", step, False, sign, name) for step in ordered for sign in COMPARATORS if sign != "!="]
        if not re.fullmatch(r"\d+", name):
            yield from ([Operation(verb, value=name)] for verb in ("includes", "and", *COMPARING))
            tests = [*(Operation("keep", step, False, "=", name) for step in others), *tests]
        yield from ([test, *ending] for ending in ([], *endings, [Operation("any")]) for test in tests)
