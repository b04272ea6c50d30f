"""The paths, sets and operations that are open at one point of a graph question, each under its wording."""

from collections.abc import Iterable, Sequence

from sourcewise.programs.structgpt.operating import attributes_of
from sourcewise.programs.structgpt.question_types import COMPARISON, COUNT, SUM_OR_AVERAGE, SUPERLATIVE, YES_OR_NO
from sourcewise.signatures import graph_choices as wordings
from sourcewise.sources.graph.computing import Computed, compute
from sourcewise.sources.graph.graph import BACKWARDS, TYPE, Graph, Step
from sourcewise.sources.graph.kinds import DATE, LITERALS, NUMBER, THING, kind_of, kind_of_label, kinds_joined
from sourcewise.sources.graph.linking import MASK
from sourcewise.sources.graph.operations import Operation, OperationError
from sourcewise.sources.graph.walk import Walk

MOST_NAMES = 2

Options = dict[str, list[Operation]]
OrderedAttributes = dict[Step | None, str]
"""The attributes that can be ordered, each with `number` or `date`. None stands for the nodes themselves."""


def path_in_words(walk: Walk) -> str:
    """Word a path, as in "the director of X (a person)"."""
    phrase = _phrase(walk)
    kind = kind_of(walk.graph.index, walk.nodes)
    if walk.last_hop[0].backwards or kind == THING:
        return phrase
    return wordings.WITH_ITS_KIND.format(words=phrase, kind=kind)


def sets_in_words(graph: Graph, names: Iterable[str]) -> dict[str, str]:
    """Return the names of whole sets by their wording.

    They are the types, and the things that each relation leads to; in a graph with no types, those that have it too.
    """
    index = graph.index
    options = {}
    for name in names:
        relation = name.removeprefix(BACKWARDS)
        if relation not in index.relations:  # a type
            options[wordings.A_WHOLE_SET.format(name)] = name
        elif name != relation:
            if not index.has_types:
                options[wordings.ALL_THAT_HAVE.format(relation)] = name
        elif not index.has_types or _leads_to_things(graph, relation):
            options[wordings.A_WHOLE_SET.format(relation)] = name
    return options


def conditions_in_words(start: Computed, question_type: str, names: Sequence[str]) -> Options:
    """Return the tests with the question's numbers; and, of those with its names, the ones that something passes."""
    if question_type == COMPARISON:
        return {}
    ordered, links = split_attributes(start)
    options: Options = {}
    for value in names[:MOST_NAMES]:
        if value.isdecimal():
            options |= _number_tests(start, ordered, value)
        elif question_type != YES_OR_NO:
            options |= _name_tests(start, links, value)
    return options


def endings_in_words(start: Computed, question_type: str, names: Sequence[str]) -> Options:
    """Return the last operations that could answer a question of this type."""
    ordered, links = split_attributes(start)
    entities = [name for name in names[:MOST_NAMES] if not name.isdecimal()]
    if question_type == COUNT:
        return _counts(start, ordered)
    if question_type == SUM_OR_AVERAGE:
        return _totals(start, ordered)
    if question_type == SUPERLATIVE:
        return _superlatives(start, ordered, links)
    if question_type == COMPARISON and entities:
        return _comparisons(ordered, entities[0])
    if question_type == YES_OR_NO:
        return {wordings.IN_COMMON.format(value=name): [Operation("includes", value=name)] for name in entities}
    return {}


def split_attributes(start: Computed) -> tuple[OrderedAttributes, list[Step]]:
    """Return the nodes' attributes that can be ordered, and those that link them to other things."""
    ordered: OrderedAttributes = {}
    links = []
    own_kind = kind_of_label(start.first_label)
    if own_kind in (NUMBER, DATE):
        ordered[None] = own_kind
    for step, example in attributes_of(start).items():
        kind = kind_of_label(example)
        if kind in (NUMBER, DATE):
            ordered[step] = kind
        elif step.relation != TYPE.relation and (step.backwards or _leads_to_things(start.walk.graph, step.relation)):
            links.append(step)
    return ordered, links


def _number_tests(start: Computed, ordered: OrderedAttributes, number: str) -> Options:
    options = {}
    for step, kind in ordered.items():
        for comparator, test in wordings.TESTS[kind].items():
            wording = wordings.A_TEST.format(attribute=_attribute_name(start, step), test=test, value=number)
            options[wording] = [Operation("keep", step, comparator=comparator, value=number)]
    return options


def _name_tests(start: Computed, links: list[Step], name: str) -> Options:
    tests = {wordings.IN_COMMON.format(value=name): Operation("and", value=name)}
    for step in links:
        wording = wordings.A_MATCH.format(attribute=_attribute_name(start, step), value=name)
        tests[wording] = Operation("keep", step, comparator="=", value=name)
    return {wording: [test] for wording, test in tests.items() if _leaves_any(start, test)}


def _counts(start: Computed, ordered: OrderedAttributes) -> Options:
    """Offer to count. One number that was reached, such as a population, may be the answer to "how many" itself."""
    options: Options = {}
    if len(start.nodes) == 1 and ordered.get(None) == NUMBER:
        options[wordings.AS_STORED] = []
    options[wordings.HOW_MANY] = [Operation("count")]
    return options


def _totals(start: Computed, ordered: OrderedAttributes) -> Options:
    amounts = [step for step, kind in ordered.items() if kind == NUMBER]
    options = {}
    for verb, wording in wordings.TOTALS.items():
        for step in amounts:
            options[wording.format(_attribute_name(start, step))] = [Operation(verb, step)]
    return options


def _superlatives(start: Computed, ordered: OrderedAttributes, links: list[Step]) -> Options:
    kind = kind_of(start.walk.graph.index, list(start.nodes))
    scales = dict(ordered)
    for link in links:
        scales[link] = wordings.BY_COUNT
    options = {}
    for step, scale in scales.items():
        for verb, extreme in wordings.EXTREMES[scale].items():
            wording = wordings.AN_EXTREME.format(kind=kind, extreme=extreme, attribute=_attribute_name(start, step))
            options[wording] = [Operation(verb, step, counts=scale == wordings.BY_COUNT)]
    for link in links:
        if not link.backwards:
            options[wordings.THE_COMMONEST.format(attribute=link, kind=kind)] = [Operation("commonest", link)]
    return options


def _comparisons(ordered: OrderedAttributes, other: str) -> Options:
    extremes = wordings.EXTREMES[ordered.get(None, wordings.BY_COUNT)]
    return {
        wordings.THE_WINNER.format(extreme=extremes["highest"]): [Operation("higher", value=other)],
        wordings.THE_WINNER.format(extreme=extremes["lowest"]): [Operation("lower", value=other)],
        wordings.THE_DIFFERENCE: [Operation("difference", value=other)],
    }


def _phrase(walk: Walk) -> str:
    if not walk.previous:
        return MASK
    step = walk.last_hop[0]
    wording = wordings.BACKWARDS if step.backwards else wordings.FORWARDS
    return wording.format(
        relation=str(step).removeprefix(BACKWARDS),
        kind=kind_of(walk.graph.index, walk.nodes),
        start=_phrase(walk.previous),
    )


def _attribute_name(start: Computed, step: Step | None) -> str:
    """Name an attribute. A backward step goes by the kind of thing that it reaches."""
    if step and step.backwards:
        head_kind, _ = kinds_joined(start.walk.graph.index, step.relation)
        return f"{head_kind} ({step.relation})"
    return str(step or start.walk.last_hop[0])


def _leads_to_things(graph: Graph, relation: str) -> bool:
    """Return whether a relation's tails are entities, and neither types nor plain values."""
    _, tail_kind = kinds_joined(graph.index, relation)
    return relation != TYPE.relation and tail_kind not in LITERALS


def _leaves_any(start: Computed, test: Operation) -> bool:
    try:
        return bool(compute(start, [test]).nodes)
    except OperationError:
        return False
