"""Labels for graph stages: the relation path that leads from a question's entity to its answers."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice

from sourcewise.core.progress import progress
from sourcewise.core.text import fold
from sourcewise.lm.pool import ORIGIN
from sourcewise.optimizers.labels.voting import agree
from sourcewise.optimizers.pools import Demos
from sourcewise.programs import cues
from sourcewise.programs.structgpt.graph import NONE, GraphReader, followed
from sourcewise.scoring.examples import Case
from sourcewise.sources.graph.constraints import Kept, conditions
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import Link, link
from sourcewise.sources.graph.walk import Walk

MOST_PATHS_SEARCHED = 5000
LEAST_OVERLAP = 0.5


def label_graph_stages(reader: GraphReader, cases: list[Case]) -> tuple[Demos, int]:
    found: list[tuple[Case, str, dict[str, Walk]]] = []
    with progress("Searching the graph for each answer", len(cases)) as advance:
        for case in cases:
            assert isinstance(case.source, Graph)
            entity = link(case.source, case.question)
            if entity and (walks := _walks_to(case.source, entity, case.answers, reader.settings.max_hops)):
                found.append((case, entity.masked, walks))
            advance()

    demos: Demos = defaultdict(list)
    agreed = agree([(wording, walks) for _, wording, walks in found])
    for (case, wording, _), walk in zip(found, agreed, strict=True):
        asked = {"question": wording, ORIGIN: case.question}
        demos["select_path"].append({**asked, "path": walk.path})
        if possible := conditions(_forgetful(walk), wording):
            offered = {"followed": walk.path, "conditions": [*possible, NONE]}
            demos["select_constraint"].append(
                {**asked, **offered, "condition": _condition(walk, possible, case.answers)}
            )
        part: Walk = walk
        while part.previous:
            chosen = [str(step) for step in part.last_hop]
            demos["select_relations"].append({**asked, "followed": followed(part.previous), "chosen": chosen})
            demos["judge"].append({**asked, "followed": followed(part), "suffices": part is walk})
            part = part.previous
    return demos, len(found)


def _walks_to(graph: Graph, entity: Link, answers: list[str], max_hops: int) -> dict[str, Walk]:
    """The walks whose ends match the answers best. A lone number may also be a count of the ends."""
    index, start = graph.index, Walk(graph, entity.nodes)
    wanted = {fold(answer) or answer for answer in answers}
    targets = {name.node: name.folded for name in index.named(wanted)}
    last_steps = {step._replace(backwards=not step.backwards) for node in targets for step in index.steps_at(node)}
    count = (
        int(answers[0]) if len(answers) == 1 and answers[0].isdecimal() and cues.COUNT.search(entity.masked) else None
    )

    def overlap_of(ends: Collection[int]) -> float:
        return 2 * len({targets[node] for node in targets.keys() & ends}) / (len(ends) + len(wanted))

    best, walks = LEAST_OVERLAP, dict[str, Walk]()
    for walk in islice(start.onward(max_hops, targets if count is None else None), MOST_PATHS_SEARCHED):
        if count is not None and len(walk.nodes) == count:
            overlap = 1.0
        elif walk.last_hop[0].last in last_steps:
            overlap = overlap_of(walk.nodes)
            if 0 < overlap < 1 and (graph.has_mediators or entity.warnings):  # a condition may make up the difference
                overlap = max([overlap, *map(overlap_of, conditions(walk, entity.masked).values())])
        else:
            continue
        if overlap > best:
            best, walks = overlap, {}
        if overlap == best:
            walks[walk.path] = _forgetful(walk)
    return walks


def _condition(walk: Walk, possible: dict[str, Kept], answers: list[str]) -> str:
    """The condition that leaves the ends most like the answers."""
    wanted = set(map(fold, answers))

    def likeness(ends: Iterable[int]) -> float:
        left = {fold(walk.graph.index.label(end)) for end in ends}
        return len(left & wanted) / len(left | wanted)

    choices: dict[str, Iterable[int]] = {NONE: walk.nodes, **possible}
    return max(choices, key=lambda wording: likeness(choices[wording]))


def _forgetful(walk: Walk) -> Walk:
    """The same walk without the nodes that it has gathered, which thousands of questions would pile up."""
    return _forgetful(walk.previous).follow(*walk.last_hop) if walk.previous else Walk(walk.graph, walk.origin)
