"""Labels for graph stages: the path from a question's entity to its answers, and any operations at its end."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from sourcewise.core.progress import progress
from sourcewise.core.text import fold, stems
from sourcewise.lm.pool import ORIGIN
from sourcewise.optimizers.labels.voting import vote_on_paths
from sourcewise.optimizers.pools import Demos
from sourcewise.programs.structgpt.graph import GraphReader
from sourcewise.programs.structgpt.graph_prompts import path_followed
from sourcewise.programs.structgpt.operating import attributes_of, described
from sourcewise.programs.structgpt.question_types import LOOK_UP, SUPERLATIVE
from sourcewise.questions.derivations import (
    MOST_WALKS_OPERATED_ON,
    Derivation,
    aim_of,
    find_derivations,
    find_operations,
    without_nodes,
)
from sourcewise.scoring.examples import Case
from sourcewise.signatures.structgpt import NONE
from sourcewise.sources.graph.computing import Computed
from sourcewise.sources.graph.constraints import Kept, conditions
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import link
from sourcewise.sources.graph.operations import Operation, written
from sourcewise.sources.graph.sets import is_a_type, whole_sets
from sourcewise.sources.graph.walk import Walk


class _Derived(NamedTuple):
    """A training question whose answers can be derived from its entity."""

    case: Case
    wording: str
    """The question with its entity masked."""
    derivations: dict[str, Derivation]


def label_graph_stages(reader: GraphReader, cases: list[Case]) -> tuple[Demos, int]:
    """Return demonstrations for the graph stages, and how many cases gave any."""
    demos: Demos = defaultdict(list)
    derived = []
    with progress("Searching the graph for each answer", len(cases)) as advance:
        for case in cases:
            graph = case.source
            assert isinstance(graph, Graph)
            entity = link(graph, case.question)
            if not entity or is_a_type(graph, entity.nodes):
                _label_a_whole_set(graph, case, demos)
            else:
                derivations = find_derivations(graph, entity, case.answers, reader.settings.max_hops)
                if derivations:
                    derived.append(_Derived(case, entity.masked, derivations))
                elif not entity.is_sure:
                    _label_a_whole_set(graph, case, demos)
            advance()

    paths = vote_on_paths([(question.wording, question.derivations) for question in derived])
    for question, path in zip(derived, paths, strict=True):
        _label_a_derivation(question.case, question.wording, question.derivations[path], demos)
    return demos, len(derived) + len(demos.get("select_set", ()))


def _label_a_derivation(case: Case, wording: str, derivation: Derivation, demos: Demos) -> None:
    """Add what each stage should say to reach the answers this way, whichever strategy is in use."""
    walk, operations = derivation
    asked = {"question": wording, ORIGIN: case.question}
    aim = aim_of(operations)
    if operations:
        demos["operate.write"].append(_operations_demo(without_nodes(walk), case.question, operations))
    else:
        aim, constraint = _constraint_demo(without_nodes(walk), wording, case.answers)
        if constraint:
            demos["select_constraint"].append(asked | constraint)
    demos["select_path"].append(asked | {"path": walk.path, "then": aim})
    demos["choose_aim"].append(asked | {"aim": aim})

    so_far = walk
    while so_far.previous:
        chosen = [str(step) for step in so_far.last_hop]
        demos["select_relations"].append({**asked, "followed": path_followed(so_far.previous), "chosen": chosen})
        demos["judge"].append({**asked, "followed": path_followed(so_far), "suffices": so_far is walk})
        so_far = so_far.previous


def _constraint_demo(walk: Walk, wording: str, answers: list[str]) -> tuple[str, dict[str, Any]]:
    """Return the aim of a walk with no operations, and the choice of a condition on its ends if any is offered."""
    possible = conditions(walk, wording, by_date=walk.graph.has_mediators)
    if not possible:
        return LOOK_UP, {}
    condition = _best_condition(walk, possible, answers)
    # Conditions by date, such as the latest, are offered only to a question that ranks.
    aim = LOOK_UP
    offered = conditions(walk, wording)
    if condition != NONE and condition not in offered:
        aim = SUPERLATIVE
        offered = possible
    if not offered:
        return aim, {}
    return aim, {"followed": walk.path, "conditions": [*offered, NONE], "condition": condition}


def _best_condition(walk: Walk, possible: dict[str, Kept], answers: list[str]) -> str:
    """Return the condition that leaves the ends most like the answers."""
    wanted = {fold(answer) for answer in answers}
    ends_by_condition: dict[str, Iterable[int]] = {NONE: walk.nodes, **possible}

    def jaccard(condition: str) -> float:
        left = {fold(walk.graph.index.label(end)) for end in ends_by_condition[condition]}
        return len(left & wanted) / len(left | wanted)

    return max(ends_by_condition, key=jaccard)


def _label_a_whole_set(graph: Graph, case: Case, demos: Demos) -> None:
    """Add demonstrations for a question about all things of a type or a relation, if operations give its answers."""
    asked = stems(case.question)
    numbers = [word for word in fold(case.question).split() if word.isdecimal()]
    sets = whole_sets(graph)
    mentioned = [name for name in sets if stems(name) & asked]
    for name in mentioned[:MOST_WALKS_OPERATED_ON]:
        walk = sets[name]()
        operations = find_operations(walk, numbers, case.answers)
        if operations:
            aim = aim_of(operations)
            demos["select_set"].append({"question": case.question, "chosen_set": name, "then": aim})
            demos["choose_aim"].append({"question": case.question, "aim": aim})
            demos["operate.write"].append(_operations_demo(walk, case.question, operations))
            return


def _operations_demo(walk: Walk, question: str, operations: list[Operation]) -> dict[str, Any]:
    start = Computed.of(walk)
    return {"question": question, **described(start, attributes_of(start)), "operations": written(operations)}
