"""Drawing questions that count, rank, filter, add up or compare what a graph's relation leads to."""

import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

from sourcewise.optimizers.labels.graph import ways_to
from sourcewise.optimizers.labels.operations import MOST_NODES_SEARCHED, aim_of
from sourcewise.programs.base import in_words
from sourcewise.programs.structgpt.options import split_attributes
from sourcewise.questions.drawing.drafts import Draft, in_turn, is_a_short_answer, nearest_rivals, spells
from sourcewise.questions.drawing.phrases import Phrases
from sourcewise.questions.drawing.privacy import is_private_walk
from sourcewise.questions.drawing.wording import Wording
from sourcewise.scoring.examples import as_texts
from sourcewise.signatures import graph_drafts as said
from sourcewise.sources.graph.computing import Computed, compute
from sourcewise.sources.graph.graph import TYPE, Graph, Index, Step
from sourcewise.sources.graph.kinds import NODES_SAMPLED, TEXT, kind_of_label
from sourcewise.sources.graph.linking import link
from sourcewise.sources.graph.operations import Operation, OperationError
from sourcewise.sources.graph.sets import whole_sets
from sourcewise.sources.graph.walk import Walk
from sourcewise.sources.sql.profiles import YEARS

MOST_WALKS = 200
MOST_TYPES = 10
MOST_NODES_OF_AN_ENTITY = 300
YEAR_DIGITS = 4


class _Asked(NamedTuple):
    walk: Walk
    form: str
    text: str
    operations: list[Operation]


def operation_drafts(walks: list[Walk], phrases: Phrases, wording: Wording, chance: random.Random) -> Iterator[Draft]:
    """Each form of question in turn, about the ends of these walks or about all things of a type."""
    starts = [each for each in walks if len(each.nodes) <= MOST_NODES_OF_AN_ENTITY]
    starts = chance.sample(starts, min(len(starts), MOST_WALKS))
    by_form, rivals = defaultdict[tuple[str, bool], list[_Asked]](list), dict[Walk, list[str]]()
    for walk in (*starts, *_types(phrases.graph)):
        twin = next((each for each in starts if each.path == walk.path and each.origin != walk.origin), None)
        found = list(_on_several(walk, phrases, chance) if walk.nodes[1:] else _on_one(walk, twin, phrases))
        rivals[walk] = [phrases.question(walk), *(each.text for each in found)]
        for each in found:
            by_form[each.form, _is_whole(walk)].append(each)

    def drafts_of(same_form: list[_Asked]) -> Iterator[Draft]:
        for asked in chance.sample(same_form, min(len(same_form), MOST_WALKS)):
            if is_a_short_answer(answers := _answers(asked)) and _leads_only_to(asked, answers, asked.text):
                others, fits = nearest_rivals(asked.text, rivals[asked.walk]), partial(_leads_only_to, asked, answers)
                steps = [
                    asked.walk.last_hop[0].last,
                    *(each.attribute.last for each in asked.operations if each.attribute),
                ]
                plain = (
                    asked.text
                    if all(phrases.nouns(step).are_checked for step in steps if step != TYPE.reverse)
                    else None
                )
                yield Draft(answers, partial(wording.reworded_or_plain, asked.text, others, fits, plain))

    yield from in_turn(map(drafts_of, by_form.values()))


def _types(graph: Graph) -> list[Walk]:
    walks = (reach() for name, reach in whole_sets(graph).items() if name.lstrip("~") not in graph.index.relations)
    return [
        each
        for each in islice(walks, MOST_TYPES)
        if len(each.nodes) <= MOST_NODES_SEARCHED and not is_private_walk(each)
    ]


def _is_whole(walk: Walk) -> bool:
    return walk.last_hop == (TYPE.reverse,)


def _on_several(walk: Walk, phrases: Phrases, chance: random.Random) -> Iterator[_Asked]:
    (ordered, others), index = split_attributes(Computed.of(walk)), walk.graph.index

    def asked(form: str, *operations: Operation, **slots: str) -> _Asked:
        return _Asked(walk, form, form.format(things=phrases.of(walk), **slots), list(operations))

    yield asked(said.COUNT, Operation("count"))
    if not _is_whole(walk):
        name = index.label(chance.choice(walk.nodes))
        yield asked(said.INCLUDES, Operation("includes", value=name), value=name)
    way_back = walk.last_hop[0].reverse
    for other in (each for each in others if not each.backwards and each != way_back and _is_public(walk, each)):
        yield asked(said.COMMONEST, Operation("commonest", other), role=phrases.nouns(other).role)
    for step in (each for each in ordered if each and each != way_back and _is_public(walk, each)):
        values = Walk(walk.graph, tuple(walk.nodes[:MOST_NODES_OF_AN_ENTITY])).follow(step).labels()
        if not values or not _holds_measures(walk.graph, step):
            continue
        role, (kind, value) = phrases.nouns(step).role, _threshold(chance.choice(values), walk.graph, step)
        for verb, extreme in said.EXTREMES[kind].items():
            yield asked(said.EXTREME, Operation(verb, step), extreme=extreme, role=role)
        for verb, total in said.TOTALS.items() if kind == "number" else ():
            yield asked(said.TOTAL, Operation(verb, step), total=total, role=role)
        for sign, test in said.TESTS[kind].items():
            keep = Operation("keep", step, False, sign, value)
            yield asked(said.KEPT, keep, role=role, test=test, value=value)
            yield asked(said.COUNT_KEPT, keep, Operation("count"), role=role, test=test, value=value)


def _is_public(walk: Walk, attribute: Step) -> bool:
    """Whether a question may name, or be answered by, this attribute of the walk's ends."""
    return not is_private_walk(Walk(walk.graph, tuple(walk.nodes[:MOST_NODES_OF_AN_ENTITY])).follow(attribute))


def _on_one(walk: Walk, twin: Walk | None, phrases: Phrases) -> Iterator[_Asked]:
    """`twin` follows the same relation from another entity."""
    label = walk.graph.index.label
    if not (twin and _holds_measures(walk.graph, walk.last_hop[0])):
        return
    (kind, value), other = _threshold(twin.labels()[0], walk.graph, walk.last_hop[0]), label(twin.origin[0])
    for sign, test in said.TESTS[kind].items():
        text = said.EXCEEDS.format(things=phrases.of(walk), test=test, value=value)
        yield _Asked(walk, said.EXCEEDS, text, [Operation("keep", None, False, sign, value), Operation("any")])
    role = phrases.nouns(Step(walk.last_hop[0].last.relation)).role
    for verb, extreme in said.COMPARATIVES[kind].items():
        text = said.COMPARED.format(extreme=extreme, role=role, start=label(walk.origin[0]), value=other)
        yield _Asked(walk, said.COMPARED, text, [Operation(verb, value=other)])


def _holds_measures(graph: Graph, step: Step) -> bool:
    """A tag that happens to be a number does not make tags something to rank by."""
    return not step.last.backwards and TEXT not in map(kind_of_label, _some_tails(graph.index, step.last.relation))


@lru_cache(maxsize=256)
def _some_tails(index: Index, relation: str) -> list[str]:
    sql = "SELECT tail FROM edges WHERE relation = (SELECT id FROM relations WHERE name = ?) LIMIT ?"
    return [index.label(tail) for (tail,) in index.query(sql, relation, NODES_SAMPLED)]


def _threshold(label: str, graph: Graph, step: Step) -> tuple[str, str]:
    """Whether the relation holds numbers or dates, and the whole number or the year that a person would name."""
    tails = _some_tails(graph.index, step.last.relation)
    if kind_of_label(label) == "date" or all(each.isdecimal() and int(each) in YEARS for each in tails):
        return "date", label[:YEAR_DIGITS]
    return "number", label.replace(",", "").partition(".")[0]


def _answers(asked: _Asked) -> list[str]:
    """None for a tie, or where a test leaves nothing: any path gives that."""
    with suppress(OperationError):
        found = compute(Computed.of(asked.walk), asked.operations)
        is_tied = asked.form in (said.EXTREME, said.COMMONEST, said.COMPARED) and found.values[1:]
        if not is_tied and (found.nodes or asked.form == said.TOTAL):
            return as_texts(in_words(found.values, ()))
    return []


def _leads_only_to(asked: _Asked, answers: list[str], question: str) -> bool:
    """Whether the question spells its names, and the answers then show which path and kind of operation it needs."""
    if not all(spells(question, each.value) for each in asked.operations if each.value):
        return False
    if _is_whole(asked.walk):
        return True
    if not (entity := link(asked.walk.graph, question)):
        return False
    is_from_the_start = entity.nodes == asked.walk.origin or asked.form in (said.INCLUDES, said.COMPARED)
    ways, operations = ways_to(asked.walk.graph, entity, answers, 1)
    aims = [aim_of(operations.get(path, [])) for path in ways]
    return is_from_the_start and aims == [aim_of(asked.operations)]
