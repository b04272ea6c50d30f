"""Searching a graph for the paths, and the operations at their ends, that derive a known answer.

`labels` uses it to learn what each stage should have said, and drawing to check that a question has one derivation.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from sourcewise.core.text import fold
from sourcewise.programs.choices import with_yes_and_no
from sourcewise.programs.structgpt import question_types
from sourcewise.programs.structgpt.operating import attributes_of
from sourcewise.scoring.denotation import same_values
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.graph.computing import Computed, compute
from sourcewise.sources.graph.constraints import conditions
from sourcewise.sources.graph.graph import Graph, Step
from sourcewise.sources.graph.linking import Link, plain_names
from sourcewise.sources.graph.measures import COMPARATORS, measure_of
from sourcewise.sources.graph.operations import COMPARING, RANKING, TOTALS, Operation, OperationError
from sourcewise.sources.graph.walk import Walk

MOST_PATHS_SEARCHED = 5000
MOST_NODES_SEARCHED = 5000
MOST_WALKS_OPERATED_ON = 40
MOST_HOPS_OPERATED_ON = 2
MOST_NAMES_TRIED = 2
LEAST_OVERLAP = 0.5
_VERBS_BY_AIM = {
    question_types.SUPERLATIVE: (*RANKING, "commonest"),
    question_types.YES_OR_NO: ("any", "includes"),
    question_types.COMPARISON: COMPARING,
    question_types.SUM_OR_AVERAGE: TOTALS,
    question_types.COUNT: ("count", "count by"),
}


class Derivation(NamedTuple):
    """A walk, and the operations that turn its ends into the answers. With none, its ends are the answers."""

    walk: Walk
    operations: list[Operation]


def find_derivations(graph: Graph, entity: Link, answers: list[str], max_hops: int) -> dict[str, Derivation]:
    """Return the best derivations of the answers from an entity, by their paths.

    Walks that end at exactly the answers come first, then walks with operations, then walks that end near them.
    """
    walks, overlap = _closest_walks(graph, entity, answers, max_hops)
    if overlap < 1:
        operated = _walks_with_operations(graph, entity, answers, max_hops)
        if operated:
            return operated
    return {walk.path: Derivation(walk, []) for walk in walks}


def find_operations(
    walk: Walk, names: Sequence[str], answers: list[str], possible_names: Sequence[str] = ()
) -> list[Operation]:
    """Return the simplest operations that turn a walk's ends into the answers, or [] if there are none.

    They must use `names`, the question's other names and numbers. `possible_names` are words that only may be names,
    so a filter on one is tried last.
    """
    if not 0 < len(walk.nodes) <= MOST_NODES_SEARCHED:
        return []
    start = Computed.of(walk)
    # None stands for the ends themselves.
    examples: dict[Step | None, str] = {None: walk.labels()[0]}
    examples.update(attributes_of(start).items())
    measures = [step for step, label in examples.items() if measure_of(label) is not None]
    others = [step for step in examples if step and step not in measures]

    if names:
        candidates = _candidates_with_names(measures, others, names)
    else:
        candidates = _candidates_without_names(measures, others)
    for operations in chain(candidates, _filters(others, possible_names)):
        if _gives(start, operations, answers):
            return operations
    return []


def aim_of(operations: Sequence[Operation]) -> str:
    """Return the kind of question that these operations answer, as the graph stages name it."""
    if not operations:
        return question_types.LOOK_UP
    for aim, verbs in _VERBS_BY_AIM.items():
        if any(operation.verb in verbs for operation in operations):
            return aim
    return question_types.FILTER


def without_nodes(walk: Walk) -> Walk:
    """Return the same walk without the nodes that it has gathered, which thousands of questions would pile up."""
    return walk.restarted(walk.origin)


def _closest_walks(graph: Graph, entity: Link, answers: list[str], max_hops: int) -> tuple[list[Walk], float]:
    """Return the walks whose ends match the answers best, and the F1 score of that match."""
    wanted = {fold(answer) or answer for answer in answers}
    targets = {name.node: name.folded for name in graph.index.named(wanted)}
    last_steps = {step.reverse for node in targets for step in graph.index.steps_at(node)}
    may_have_a_condition = graph.has_mediators or entity.unused

    def overlap_of(ends: Collection[int]) -> float:
        reached = {targets[node] for node in targets.keys() & ends}
        return 2 * len(reached) / (len(ends) + len(wanted))

    best_overlap = LEAST_OVERLAP
    best_walks: list[Walk] = []
    for walk in islice(Walk(graph, entity.nodes).onward(max_hops, targets), MOST_PATHS_SEARCHED):
        if walk.last_hop[0].last not in last_steps:
            continue
        overlap = overlap_of(walk.nodes)
        if 0 < overlap < 1 and may_have_a_condition:
            for kept in conditions(walk, entity.masked, by_date=graph.has_mediators).values():
                overlap = max(overlap, overlap_of(kept))
        if overlap > best_overlap:
            best_overlap = overlap
            best_walks = []
        if overlap == best_overlap:
            best_walks.append(without_nodes(walk))
    return best_walks, best_overlap


def _walks_with_operations(graph: Graph, entity: Link, answers: list[str], max_hops: int) -> dict[str, Derivation]:
    """Return the shortest walks whose ends some operations turn into the answers."""
    possible_names = [] if entity.unused else plain_names(graph, entity)
    most_hops = min(max_hops, MOST_HOPS_OPERATED_ON)
    found = {}
    for walk in islice(Walk(graph, entity.nodes).onward(most_hops), MOST_WALKS_OPERATED_ON):
        if len(walk.hops) > most_hops:
            break
        operations = find_operations(walk, entity.unused, answers, possible_names)
        if operations:
            found[walk.path] = Derivation(without_nodes(walk), operations)
            most_hops = len(walk.hops)
    return found


def _gives(start: Computed, operations: list[Operation], answers: list[str]) -> bool:
    """Tell whether the operations give the answers. A test that keeps nothing gives "no" and 0 for any path."""
    try:
        result = compute(start, operations)
        if not result.nodes and operations[-1].verb not in ("includes", *TOTALS):
            return False
        return same_values(answers, as_texts(with_yes_and_no(result.values, ())))
    except OperationError:
        return False


def _endings(measures: list[Step | None]) -> list[Operation]:
    """Return the operations that sum a set up: its count, and each ranking and total of each measure."""
    endings = [Operation("count")]
    for verb in (*RANKING, *TOTALS):
        endings += [Operation(verb, step) for step in measures]
    return endings


def _candidates_without_names(measures: list[Step | None], others: list[Step]) -> Iterator[list[Operation]]:
    for ending in _endings(measures):
        yield [ending]
    for step in others:
        yield [Operation("commonest", step)]
    for step in others:
        yield [Operation("highest", step, counts=True)]
    for verb in RANKING:
        for measure in measures:
            for step in others:
                yield [Operation(verb, measure), Operation("follow", step)]


def _candidates_with_names(
    measures: list[Step | None], others: list[Step], names: Sequence[str]
) -> Iterator[list[Operation]]:
    signs = [sign for sign in COMPARATORS if sign != "!="]
    endings = [*_endings(measures), Operation("any")]
    for name in names[:MOST_NAMES_TRIED]:
        tests = []
        if not name.isdecimal():
            for verb in ("includes", "and", *COMPARING):
                yield [Operation(verb, value=name)]
            tests = [Operation("keep", step, False, "=", name) for step in others]
        for step in measures:
            tests += [Operation("keep", step, False, sign, name) for sign in signs]
        for test in tests:
            yield [test]
        for ending in endings:
            for test in tests:
                yield [test, ending]


def _filters(attributes: list[Step], words: Sequence[str]) -> Iterator[list[Operation]]:
    """Yield each test that an attribute is one of the words, and then each with a count."""
    tests = [Operation("keep", step, False, "=", word) for word in words for step in attributes]
    for test in tests:
        yield [test]
    for test in tests:
        yield [test, Operation("count")]
