"""Drawing paths from a graph: each kind of path in turn, those that most entities have first."""

import random
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from sourcewise.programs.structgpt.navigators.guided import informative_paths
from sourcewise.questions.derivations import find_derivations
from sourcewise.questions.drawing.drafts import MOST_ANSWERS, Draft, is_a_short_answer, nearest_rivals, round_robin
from sourcewise.questions.drawing.operations import operation_drafts
from sourcewise.questions.drawing.phrases import Edges, Phrases
from sourcewise.questions.drawing.privacy import is_private_node, is_private_relation, is_private_walk
from sourcewise.questions.drawing.wording import Wording
from sourcewise.sources.graph.graph import ENTITY, MEDIATOR, TYPE, Graph
from sourcewise.sources.graph.linking import link
from sourcewise.sources.graph.walk import Walk

EDGES_SAMPLED = 50_000
MOST_RELATIONS = 60
STARTS_FOR_A_RELATION = 12
MOST_WALKS_OF_A_LENGTH = 100
MOST_HOPS = 3

WalksByStart = dict[int, list[Walk]]


def graph_drafts(graph: Graph, wording: Wording, rng: random.Random) -> Iterator[Draft]:
    """Return drafts about a graph: paths of one, two and three hops, and operations on their ends, in turn."""
    edges = _sample_edges(graph, rng)
    starts = _entities_in(graph, edges)
    walks = {start: _walks_from(Walk(graph, (start,)), rng) for start in rng.sample(starts, len(starts))}
    phrases = Phrases(graph, edges, wording)

    by_path: dict[str, list[Walk]] = defaultdict(list)
    first_hops = []
    for own_walks in walks.values():
        for walk in own_walks:
            if _is_askable(walk):
                by_path[walk.path].append(walk)
            if len(walk.hops) == 1 and not is_private_walk(walk):
                first_hops.append(walk)

    streams_by_hops: dict[int, list[Iterator[Draft]]] = defaultdict(list)
    for same_path in sorted(by_path.values(), key=len, reverse=True):
        streams_by_hops[len(same_path[0].hops)].append(_path_drafts(same_path, walks, phrases, wording))
    one_hop = round_robin(streams_by_hops[1])
    two_hops = round_robin(streams_by_hops[2])
    three_hops = round_robin(streams_by_hops[3])
    operations = operation_drafts(first_hops, phrases, wording, rng)
    # There are more kinds of long path than of short, so they get more turns.
    return round_robin([one_hop, two_hops, three_hops, operations, two_hops, three_hops, operations])


def _path_drafts(same_path: list[Walk], walks: WalksByStart, phrases: Phrases, wording: Wording) -> Iterator[Draft]:
    """Yield a draft for each walk whose question has one derivation. Its rivals are other walks from its start."""
    for walk in same_path:
        text = phrases.question(walk)
        if not _leads_only_to(walk, text):
            continue
        others = [other for other in walks[walk.origin[0]] if set(other.nodes) != set(walk.nodes)]
        rivals = nearest_rivals(text, [phrases.question(other) for other in others])
        plain = phrases.varied(walk) if phrases.are_checked(walk) else None
        fits = partial(_leads_only_to, walk)
        is_long = len(walk.hops) == MOST_HOPS
        yield Draft(walk.labels(), partial(wording.reworded_or_plain, text, rivals, fits, plain, is_long=is_long))


def _sample_edges(graph: Graph, rng: random.Random) -> Edges:
    """Return a few edges of each of the commonest relations, leaving out any that are private."""
    index = graph.index
    stride = graph.triple_count // EDGES_SAMPLED + 1
    sql = "SELECT head, relation, tail FROM edges WHERE (head + tail) % ? = ?"
    found = defaultdict(list)
    for head, relation, tail in index.query(sql, stride, rng.randrange(stride)):
        found[index.relations[relation]].append((head, tail))
    found.pop(TYPE.relation, None)

    edges = {}
    for name in sorted(found, key=lambda name: -len(found[name]))[:MOST_RELATIONS]:
        sampled = rng.sample(found[name], min(len(found[name]), STARTS_FOR_A_RELATION))
        public = [edge for edge in sampled if not any(is_private_node(index, node) for node in edge)]
        if public and not is_private_relation(index, name):
            edges[name] = public
    return edges


def _entities_in(graph: Graph, edges: Edges) -> list[int]:
    """Return each entity at either end of these edges, once."""
    nodes: list[int] = []
    for pairs in edges.values():
        for head, tail in pairs:
            nodes += [head, tail]
    return [node for node in dict.fromkeys(nodes) if graph.index.node(node).kind == ENTITY]


def _walks_from(start: Walk, rng: random.Random) -> list[Walk]:
    """Return a sample of the walks of each length from one entity."""
    found: dict[str, Walk] = {}
    level = [start]
    for _ in range(MOST_HOPS):
        longer = []
        for walk in level:
            # People seldom ask what lies beyond a crowd, such as all films of one language.
            if len(walk.nodes) <= MOST_ANSWERS:
                longer += [walk.follow(step) for step in walk.relations() if step.relation != TYPE.relation]
        level = rng.sample(longer, min(len(longer), MOST_WALKS_OF_A_LENGTH))
        found.update((walk.path, walk) for walk in level)
    return list(informative_paths(found).values())


def _is_askable(walk: Walk) -> bool:
    """Tell whether a walk has one meaning, and ends at a few public values with short names."""
    if len(walk.nodes) > MOST_ANSWERS:
        return False
    # Past the start, "those that share a city with his author" could be meant with that author or without.
    later_steps = [step for (step,) in walk.hops[1:]]
    if any(back == out.reverse for out, back in pairwise(later_steps)):
        return False
    if not is_a_short_answer(walk.labels()) or walk.graph.index.node(walk.nodes[0]).kind == MEDIATOR:
        return False
    return not is_private_walk(walk)


def _leads_only_to(walk: Walk, question: str) -> bool:
    """Tell whether the question names the walk's start, and no path as short gives the same answers by chance."""
    entity = link(walk.graph, question)
    if not entity or entity.nodes != walk.origin:
        return False
    derivations = find_derivations(walk.graph, entity, walk.labels(), len(walk.hops))
    return list(derivations) == [walk.path]
