"""Drawing paths from a graph: each kind of path in turn, those that most entities have first."""

import random
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from sourcewise.optimizers.labels.graph import ways_to
from sourcewise.programs.structgpt.guiding import telling_paths
from sourcewise.questions.drawing.drafts import MOST_ANSWERS, Draft, in_turn, is_a_short_answer, nearest_rivals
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


def graph_drafts(graph: Graph, wording: Wording, chance: random.Random) -> Iterator[Draft]:
    edges = _edges(graph, chance)
    ends = (node for pairs in edges.values() for pair in pairs for node in pair)
    starts = [node for node in dict.fromkeys(ends) if graph.index.node(node).kind == ENTITY]
    walks = {start: _walks(Walk(graph, (start,)), chance) for start in chance.sample(starts, len(starts))}
    phrases, by_path = Phrases(graph, edges, wording), defaultdict[str, list[Walk]](list)
    for walk in (walk for own in walks.values() for walk in own if _is_askable(walk)):
        by_path[walk.path].append(walk)

    def drafts_of(same_path: list[Walk]) -> Iterator[Draft]:
        for walk in same_path:
            text, answers = phrases.question(walk), walk.labels()
            if _leads_only_to(walk, text):
                others = (each for each in walks[walk.origin[0]] if set(each.nodes) != set(walk.nodes))
                rivals = nearest_rivals(text, map(phrases.question, others))
                plain = phrases.varied(walk) if phrases.are_checked(walk) else None
                fits, is_long = partial(_leads_only_to, walk), len(walk.hops) == MOST_HOPS
                yield Draft(answers, partial(wording.reworded_or_plain, text, rivals, fits, plain, is_long=is_long))

    commonest = sorted(by_path.values(), key=len, reverse=True)
    one, two, three = (
        in_turn([drafts_of(each) for each in commonest if len(each[0].hops) == hops]) for hops in (1, 2, 3)
    )
    first_hops = [walk for own in walks.values() for walk in own if len(walk.hops) == 1 and not is_private_walk(walk)]
    operated = operation_drafts(first_hops, phrases, wording, chance)
    # There are more kinds of long path than of short, so they get more turns.
    return in_turn([one, two, three, operated, two, three, operated])


def _edges(graph: Graph, chance: random.Random) -> Edges:
    stride, found = graph.triple_count // EDGES_SAMPLED + 1, defaultdict(list)
    sql = "SELECT head, relation, tail FROM edges WHERE (head + tail) % ? = ?"
    for head, relation, tail in graph.index.query(sql, stride, chance.randrange(stride)):
        found[graph.index.relations[relation]].append((head, tail))
    found.pop(TYPE.relation, None)
    edges = {}
    for name in sorted(found, key=lambda name: -len(found[name]))[:MOST_RELATIONS]:
        sampled = chance.sample(found[name], min(len(found[name]), STARTS_FOR_A_RELATION))
        public = [pair for pair in sampled if not any(is_private_node(graph.index, node) for node in pair)]
        if public and not is_private_relation(graph.index, name):
            edges[name] = public
    return edges


def _walks(start: Walk, chance: random.Random) -> list[Walk]:
    """People seldom ask what lies beyond a crowd, such as all films of one language, so no walk goes on from one."""
    found, level = list[Walk](), [start]
    for _ in range(MOST_HOPS):
        onward = (each.follow(step) for each in level if len(each.nodes) <= MOST_ANSWERS for step in each.relations())
        level = [each for each in onward if each.last_hop[0].relation != TYPE.relation]
        level = chance.sample(level, min(len(level), MOST_WALKS_OF_A_LENGTH))
        found += level
    return list(telling_paths({each.path: each for each in found}).values())


def _is_askable(walk: Walk) -> bool:
    """Past the start, "those that share a city with his author" could be meant with that author or without."""
    steps = [step for (step,) in walk.hops]
    if len(walk.nodes) > MOST_ANSWERS or any(back == out.reverse for out, back in pairwise(steps[1:])):
        return False
    if not is_a_short_answer(walk.labels()) or walk.graph.index.node(walk.nodes[0]).kind == MEDIATOR:
        return False
    return not is_private_walk(walk)


def _leads_only_to(walk: Walk, question: str) -> bool:
    """Whether the question names the walk's start, and no path as short gives the same answers by chance."""
    entity = link(walk.graph, question)
    if not entity or entity.nodes != walk.origin:
        return False
    ways, _ = ways_to(walk.graph, entity, walk.labels(), len(walk.hops))
    return list(ways) == [walk.path]
