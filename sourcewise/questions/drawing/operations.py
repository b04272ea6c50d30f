"""Drawing questions that count, rank, filter, add up or compare what a graph's relation leads to."""

import random
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from sourcewise.programs.choices import with_yes_and_no
from sourcewise.programs.structgpt.options import split_attributes
from sourcewise.questions.derivations import MOST_NODES_SEARCHED, aim_of, find_derivations
from sourcewise.questions.drawing import graph_templates as templates
from sourcewise.questions.drawing.drafts import Draft, is_a_short_answer, nearest_rivals, round_robin, spells
from sourcewise.questions.drawing.phrases import Phrases
from sourcewise.questions.drawing.privacy import first_values, is_private_walk
from sourcewise.questions.drawing.wording import Wording
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.graph.computing import Computed, compute
from sourcewise.sources.graph.graph import TYPE, Graph, Step
from sourcewise.sources.graph.kinds import NODES_SAMPLED, TEXT, kind_of_label
from sourcewise.sources.graph.linking import link
from sourcewise.sources.graph.operations import Operation, OperationError
from sourcewise.sources.graph.sets import whole_sets
from sourcewise.sources.graph.walk import Walk
from sourcewise.sources.sql.samples import YEARS

MOST_WALKS = 200
MOST_TYPES = 10
MOST_NODES_OF_AN_ENTITY = 300
YEAR_DIGITS = 4
_TEMPLATES_WITH_ONE_ANSWER = (templates.EXTREME, templates.COMMONEST, templates.COMPARED)
_TEMPLATES_WITH_TWO_ENTITIES = (templates.INCLUDES, templates.COMPARED)


class _Candidate(NamedTuple):
    """A question about a walk's ends, whose answer has not been computed yet."""

    walk: Walk
    template: str
    text: str
    operations: list[Operation]


def operation_drafts(walks: list[Walk], phrases: Phrases, wording: Wording, rng: random.Random) -> Iterator[Draft]:
    """Yield drafts of each template in turn, about the ends of these walks or about all things of a type."""
    walks = [walk for walk in walks if len(walk.nodes) <= MOST_NODES_OF_AN_ENTITY]
    walks = rng.sample(walks, min(len(walks), MOST_WALKS))
    groups: dict[tuple[str, bool], list[_Candidate]] = defaultdict(list)
    texts_by_walk: dict[Walk, list[str]] = {}
    for walk in [*walks, *_whole_types(phrases.graph)]:
        if len(walk.nodes) > 1:
            candidates = list(_about_a_set(walk, phrases, rng))
        else:
            candidates = list(_about_one_value(walk, walks, phrases))
        texts_by_walk[walk] = [phrases.question(walk), *(candidate.text for candidate in candidates)]
        for candidate in candidates:
            groups[candidate.template, _is_whole_type(walk)].append(candidate)

    def drafts_of(group: list[_Candidate]) -> Iterator[Draft]:
        for candidate in rng.sample(group, min(len(group), MOST_WALKS)):
            answers = _answers(candidate)
            fits = partial(_leads_only_to, candidate, answers)
            if is_a_short_answer(answers) and fits(candidate.text):
                rivals = nearest_rivals(candidate.text, texts_by_walk[candidate.walk])
                plain = candidate.text if _has_checked_nouns(candidate, phrases) else None
                yield Draft(answers, partial(wording.reworded_or_plain, candidate.text, rivals, fits, plain))

    yield from round_robin([drafts_of(group) for group in groups.values()])


def _whole_types(graph: Graph) -> list[Walk]:
    """Return a walk to all the things of each type, unless they are too many or private."""
    sets = whole_sets(graph)
    types = [name for name in sets if name.lstrip("~") not in graph.index.relations]
    walks = [sets[name]() for name in types[:MOST_TYPES]]
    return [walk for walk in walks if len(walk.nodes) <= MOST_NODES_SEARCHED and not is_private_walk(walk)]


def _is_whole_type(walk: Walk) -> bool:
    return walk.last_hop == (TYPE.reverse,)


def _about_a_set(walk: Walk, phrases: Phrases, rng: random.Random) -> Iterator[_Candidate]:
    """Yield the questions about a walk that has several ends."""
    measures, others = split_attributes(Computed.of(walk))
    things = phrases.of(walk)
    way_back = walk.last_hop[0].reverse
    first_ends = Walk(walk.graph, tuple(walk.nodes[:MOST_NODES_OF_AN_ENTITY]))

    def candidate(template: str, *operations: Operation, **slots: str) -> _Candidate:
        return _Candidate(walk, template, template.format(things=things, **slots), list(operations))

    def may_be_asked(attribute: Step) -> bool:
        return attribute != way_back and not is_private_walk(first_ends.follow(attribute))

    yield candidate(templates.COUNT, Operation("count"))
    if not _is_whole_type(walk):
        name = walk.graph.index.label(rng.choice(walk.nodes))
        yield candidate(templates.INCLUDES, Operation("includes", value=name), value=name)
    for other in others:
        if not other.backwards and may_be_asked(other):
            yield candidate(templates.COMMONEST, Operation("commonest", other), role=phrases.nouns(other).role)

    for step in measures:
        if step is None or not may_be_asked(step):
            continue
        values = first_ends.follow(step).labels()
        if not values or not _holds_measures(walk.graph, step):
            continue
        role = phrases.nouns(step).role
        kind, threshold = _threshold(rng.choice(values), walk.graph, step)
        for verb, extreme in templates.EXTREMES[kind].items():
            yield candidate(templates.EXTREME, Operation(verb, step), extreme=extreme, role=role)
        if kind == "number":
            for verb, total in templates.TOTALS.items():
                yield candidate(templates.TOTAL, Operation(verb, step), total=total, role=role)
        for sign, test in templates.TESTS[kind].items():
            keep = Operation("keep", step, False, sign, threshold)
            yield candidate(templates.KEPT, keep, role=role, test=test, value=threshold)
            yield candidate(templates.COUNT_KEPT, keep, Operation("count"), role=role, test=test, value=threshold)


def _about_one_value(walk: Walk, walks: list[Walk], phrases: Phrases) -> Iterator[_Candidate]:
    """Yield the questions that compare a walk's one end with that of the same path from another entity."""
    step = walk.last_hop[0]
    twins = [other for other in walks if other.path == walk.path and other.origin != walk.origin]
    if not twins or not _holds_measures(walk.graph, step):
        return
    twin = twins[0]

    kind, threshold = _threshold(twin.labels()[0], walk.graph, step)
    for sign, test in templates.TESTS[kind].items():
        text = templates.EXCEEDS.format(things=phrases.of(walk), test=test, value=threshold)
        operations = [Operation("keep", None, False, sign, threshold), Operation("any")]
        yield _Candidate(walk, templates.EXCEEDS, text, operations)

    role = phrases.nouns(Step(step.last.relation)).role
    own_name = walk.graph.index.label(walk.origin[0])
    twin_name = walk.graph.index.label(twin.origin[0])
    for verb, extreme in templates.COMPARATIVES[kind].items():
        text = templates.COMPARED.format(extreme=extreme, role=role, start=own_name, value=twin_name)
        yield _Candidate(walk, templates.COMPARED, text, [Operation(verb, value=twin_name)])


def _holds_measures(graph: Graph, step: Step) -> bool:
    """Tell whether a step leads only to numbers and dates. One tag that is a number does not make tags a measure."""
    if step.last.backwards:
        return False
    values = first_values(graph.index, step.last.relation, NODES_SAMPLED)
    return all(kind_of_label(value) != TEXT for value in values)


def _threshold(label: str, graph: Graph, step: Step) -> tuple[str, str]:
    """Return whether a step leads to a "date" or a "number", and the year or whole number that a person would name."""
    values = first_values(graph.index, step.last.relation, NODES_SAMPLED)
    if kind_of_label(label) == "date" or all(value.isdecimal() and int(value) in YEARS for value in values):
        return "date", label[:YEAR_DIGITS]
    return "number", label.replace(",", "").partition(".")[0]


def _has_checked_nouns(candidate: _Candidate, phrases: Phrases) -> bool:
    """Tell whether the model has confirmed the noun for each relation that the question names."""
    steps = [candidate.walk.last_hop[0].last]
    steps += [operation.attribute.last for operation in candidate.operations if operation.attribute]
    return all(phrases.nouns(step).are_checked for step in steps if step != TYPE.reverse)


def _answers(candidate: _Candidate) -> list[str]:
    """Compute the answers. There are none for a tie, or where a test leaves nothing, which any path would give."""
    try:
        result = compute(Computed.of(candidate.walk), candidate.operations)
    except OperationError:
        return []
    if candidate.template in _TEMPLATES_WITH_ONE_ANSWER and len(result.values) > 1:
        return []
    if not result.nodes and candidate.template != templates.TOTAL:
        return []
    return as_texts(with_yes_and_no(result.values, ()))


def _leads_only_to(candidate: _Candidate, answers: list[str], question: str) -> bool:
    """Tell whether the question spells its names, and the answers then show which path and operation it needs."""
    walk = candidate.walk
    if not all(spells(question, operation.value) for operation in candidate.operations if operation.value):
        return False
    if _is_whole_type(walk):
        return True
    entity = link(walk.graph, question)
    if not entity:
        return False
    if entity.nodes != walk.origin and candidate.template not in _TEMPLATES_WITH_TWO_ENTITIES:
        return False
    derivations = find_derivations(walk.graph, entity, answers, max_hops=1)
    aims = [aim_of(derivation.operations) for derivation in derivations.values()]
    return aims == [aim_of(candidate.operations)]
