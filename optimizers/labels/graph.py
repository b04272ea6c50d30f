"""Labels for graph stages: the path from a question's entity to its answers, and any operations at its end."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

from sourcewise.core.progress import progress
from sourcewise.core.text import fold, stems
from sourcewise.lm.pool import ORIGIN
from sourcewise.optimizers.labels.operations import aim_of, operations_for
from sourcewise.optimizers.labels.voting import agree
from sourcewise.optimizers.pools import Demos
from sourcewise.programs.structgpt.graph import LIST, RANK, GraphReader, followed
from sourcewise.programs.structgpt.operating import attributes_of, described
from sourcewise.scoring.examples import Case
from sourcewise.signatures.structgpt import NONE
from sourcewise.sources.graph.computing import Computed
from sourcewise.sources.graph.constraints import Kept, conditions
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import Link, link, plain_names
from sourcewise.sources.graph.operations import Operation, written
from sourcewise.sources.graph.sets import is_a_type, whole_sets
from sourcewise.sources.graph.walk import Walk

MOST_PATHS_SEARCHED = 5000
MOST_WALKS_OPERATED_ON = 40
LEAST_OVERLAP = 0.5


def label_graph_stages(reader: GraphReader, cases: list[Case]) -> tuple[Demos, int]:
    demos: Demos = defaultdict(list)
    found: list[tuple[Case, str, dict[str, Walk], dict[str, list[Operation]]]] = []
    with progress("Searching the graph for each answer", len(cases)) as advance:
        for case in cases:
            assert isinstance(case.source, Graph)
            entity, walks = link(case.source, case.question), dict[str, Walk]()
            if entity and not is_a_type(case.source, entity.nodes):
                walks, operations = ways_to(case.source, entity, case.answers, reader.settings.max_hops)
                found += [(case, entity.masked, walks, operations)] * bool(walks)
            if not walks and not (entity and entity.is_sure and not is_a_type(case.source, entity.nodes)):
                _label_a_whole_set(case.source, case, demos)
            advance()

    agreed = agree([(wording, walks) for _, wording, walks, _ in found])
    for (case, wording, _, operations), walk in zip(found, agreed, strict=True):
        _label_a_walk(case, wording, walk, operations.get(walk.path, []), demos)
    return demos, len(found) + len(demos.get("select_set", ()))


def _label_a_walk(case: Case, wording: str, walk: Walk, operations: list[Operation], demos: Demos) -> None:
    asked, then = {"question": wording, ORIGIN: case.question}, aim_of(operations)
    if operations:
        demos["operate.write"].append(_operations_demo(_without_nodes(walk), case.question, operations))
    elif possible := conditions(_without_nodes(walk), wording, by_date=walk.graph.has_mediators):
        condition, plain = (
            _condition(_without_nodes(walk), possible, case.answers),
            conditions(_without_nodes(walk), wording),
        )
        then = LIST if condition in (NONE, *plain) else RANK
        if offered := possible if then == RANK else plain:
            demo = {"followed": walk.path, "conditions": [*offered, NONE], "condition": condition}
            demos["select_constraint"].append({**asked, **demo})
    demos["select_path"].append({**asked, "path": walk.path, "then": then})
    demos["choose_aim"].append({**asked, "aim": then})
    part: Walk = walk
    while part.previous:
        chosen = [str(step) for step in part.last_hop]
        demos["select_relations"].append({**asked, "followed": followed(part.previous), "chosen": chosen})
        demos["judge"].append({**asked, "followed": followed(part), "suffices": part is walk})
        part = part.previous


def _label_a_whole_set(graph: Graph, case: Case, demos: Demos) -> None:
    asked, sets = stems(case.question), whole_sets(graph)
    numbers = [word for word in fold(case.question).split() if word.isdecimal()]
    for name in [name for name in sets if stems(name) & asked][:MOST_WALKS_OPERATED_ON]:
        walk = sets[name]()
        if operations := next(operations_for(walk, numbers, case.answers), None):
            demos["select_set"].append({"question": case.question, "chosen_set": name, "then": aim_of(operations)})
            demos["choose_aim"].append({"question": case.question, "aim": aim_of(operations)})
            demos["operate.write"].append(_operations_demo(walk, case.question, operations))
            return


def _operations_demo(walk: Walk, question: str, operations: list[Operation]) -> dict[str, Any]:
    start = Computed.of(walk)
    return {"question": question, **described(start, attributes_of(start)), "operations": written(operations)}


def ways_to(
    graph: Graph, entity: Link, answers: list[str], max_hops: int
) -> tuple[dict[str, Walk], dict[str, list[Operation]]]:
    """The walks that lead to the answers; and for each its operations, unless its ends are the answers themselves."""
    walks, overlap = _walks_to(graph, entity, answers, max_hops)
    if overlap == 1:
        return walks, {}
    operated, operations = dict[str, Walk](), dict[str, list[Operation]]()
    plain = [] if entity.unused else plain_names(graph, entity)
    for walk in islice(Walk(graph, entity.nodes).onward(min(max_hops, 2)), MOST_WALKS_OPERATED_ON):
        if operated and len(walk.hops) > len(next(iter(operated.values())).hops):
            break
        if found := next(operations_for(walk, entity.unused, answers, plain), None):
            operated[walk.path], operations[walk.path] = _without_nodes(walk), found
    return (operated, operations) if operated else (walks, {})


def _walks_to(graph: Graph, entity: Link, answers: list[str], max_hops: int) -> tuple[dict[str, Walk], float]:
    """The walks whose ends match the answers best, and how well."""
    index, start = graph.index, Walk(graph, entity.nodes)
    wanted = {fold(answer) or answer for answer in answers}
    targets = {name.node: name.folded for name in index.named(wanted)}
    last_steps = {step.reverse for node in targets for step in index.steps_at(node)}

    def overlap_of(ends: Collection[int]) -> float:
        return 2 * len({targets[node] for node in targets.keys() & ends}) / (len(ends) + len(wanted))

    best, walks = LEAST_OVERLAP, dict[str, Walk]()
    for walk in islice(start.onward(max_hops, targets), MOST_PATHS_SEARCHED):
        if walk.last_hop[0].last in last_steps:
            overlap = overlap_of(walk.nodes)
            if 0 < overlap < 1 and (graph.has_mediators or entity.unused):  # a condition may make up the difference
                overlap = max(
                    [overlap, *map(overlap_of, conditions(walk, entity.masked, by_date=graph.has_mediators).values())]
                )
        else:
            continue
        if overlap > best:
            best, walks = overlap, {}
        if overlap == best:
            walks[walk.path] = _without_nodes(walk)
    return walks, best


def _condition(walk: Walk, possible: dict[str, Kept], answers: list[str]) -> str:
    """The condition that leaves the ends most like the answers."""
    wanted = set(map(fold, answers))

    def likeness(ends: Iterable[int]) -> float:
        left = {fold(walk.graph.index.label(end)) for end in ends}
        return len(left & wanted) / len(left | wanted)

    choices: dict[str, Iterable[int]] = {NONE: walk.nodes, **possible}
    return max(choices, key=lambda wording: likeness(choices[wording]))


def _without_nodes(walk: Walk) -> Walk:
    """The same walk without the nodes that it has gathered, which thousands of questions would pile up."""
    return walk.restarted(walk.origin)
