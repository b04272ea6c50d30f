"""The paths, sets and operations that are open at one point of a graph question, each under its words."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from sourcewise.programs.structgpt.operating import attributes_of
from sourcewise.signatures import graph_choices as words
from sourcewise.sources.graph.computing import Computed, compute
from sourcewise.sources.graph.graph import BACKWARDS, TYPE, Graph, Step
from sourcewise.sources.graph.kinds import LITERALS, THING, kind_of, kind_of_label, kinds_joined
from sourcewise.sources.graph.linking import MASK
from sourcewise.sources.graph.operations import Operation, OperationError
from sourcewise.sources.graph.walk import Walk

Options = dict[str, list[Operation]]
MOST_NAMES = 2


def path_in_words(walk: Walk) -> str:
    kind = kind_of(walk.graph.index, walk.nodes)
    said = _phrase(walk)
    return said if walk.last_hop[0].backwards or kind == THING else words.WITH_ITS_KIND.format(words=said, kind=kind)


def sets_in_words(graph: Graph, names: Iterable[str]) -> dict[str, str]:
    """The types, and the things that each relation leads to. In a graph with no types, those that have it too."""
    index, options = graph.index, {}
    for name in names:
        relation = name.removeprefix(BACKWARDS)
        if relation not in index.relations:
            options[words.A_WHOLE_SET.format(name)] = name
        elif TYPE.relation not in index.relations:
            options[(words.A_WHOLE_SET if name == relation else words.ALL_THAT_HAVE).format(relation)] = name
        elif name == relation != TYPE.relation and kinds_joined(index, name)[1] not in LITERALS:
            options[words.A_WHOLE_SET.format(name)] = name
    return options


def conditions_in_words(start: Computed, aim: str, names: Sequence[str]) -> Options:
    """Tests with the question's numbers; and, of those with its names, the ones that something passes."""
    options, (ordered, others) = dict[str, list[Operation]](), split_attributes(start)
    for value in names[:MOST_NAMES] if aim != "comparison" else ():
        if value.isdecimal():
            for step, kind in ordered.items():
                for sign, test in words.TESTS[kind].items():
                    said = words.A_TEST.format(attribute=_name(start, step), test=test, value=value)
                    options[said] = [Operation("keep", step, False, sign, value)]
        elif aim != "yes or no":
            tests = {words.IN_COMMON.format(value=value): Operation("and", value=value)}
            for other in others:
                said = words.A_MATCH.format(attribute=_name(start, other), value=value)
                tests[said] = Operation("keep", other, False, "=", value)
            options |= {said: [test] for said, test in tests.items() if _leaves_any(start, test)}
    return options


def endings_in_words(start: Computed, aim: str, names: Sequence[str]) -> Options:
    (ordered, others), kind = split_attributes(start), kind_of(start.walk.graph.index, list(start.nodes))
    named = [name for name in names[:MOST_NAMES] if not name.isdecimal()]
    stored: Options = {words.AS_STORED: []} if ordered.get(None) == "number" and len(start.nodes) == 1 else {}
    options: Options = {}
    if aim == "count":
        options = {**stored, words.HOW_MANY: [Operation("count")]}
    elif aim == "sum or average":
        amounts = [step for step in ordered if ordered[step] == "number"]
        for verb, total in words.TOTALS.items():
            options |= {total.format(_name(start, step)): [Operation(verb, step)] for step in amounts}
    elif aim == "superlative":
        for step, order in [*ordered.items(), *((each, "count") for each in others)]:
            for verb, extreme in words.EXTREMES[order].items():
                said = words.AN_EXTREME.format(kind=kind, extreme=extreme, attribute=_name(start, step))
                options[said] = [Operation(verb, step, counts=order == "count")]
        for other in (each for each in others if not each.backwards):
            options[words.THE_COMMONEST.format(attribute=other, kind=kind)] = [Operation("commonest", other)]
    elif aim == "comparison" and named:
        for verb, extreme in zip(("higher", "lower"), words.EXTREMES[ordered.get(None, "count")].values(), strict=True):
            options[words.THE_WINNER.format(extreme=extreme)] = [Operation(verb, value=named[0])]
        options[words.THE_DIFFERENCE] = [Operation("difference", value=named[0])]
    elif aim == "yes or no":
        options = {words.IN_COMMON.format(value=name): [Operation("includes", value=name)] for name in named}
    return options


def _phrase(walk: Walk) -> str:
    if not walk.previous:
        return MASK
    step, kind = walk.last_hop[0], kind_of(walk.graph.index, walk.nodes)
    wording = words.BACKWARDS if step.backwards else words.FORWARDS
    return wording.format(relation=str(step).removeprefix(BACKWARDS), kind=kind, start=_phrase(walk.previous))


def split_attributes(start: Computed) -> tuple[dict[Step | None, str], list[Step]]:
    """Those that can be ordered, each with `number` or `date`; and those that lead to other things."""
    index = start.walk.graph.index
    labels = dict[Step | None, str]([(None, index.label(next(iter(start.nodes)))), *attributes_of(start).items()])
    ordered = {step: kind for step, label in labels.items() if (kind := kind_of_label(label)) in words.TESTS}
    things = (step for step in labels if step and step not in ordered and step.relation != TYPE.relation)
    return ordered, [step for step in things if step.backwards or kinds_joined(index, step.relation)[1] not in LITERALS]


def _name(start: Computed, step: Step | None) -> str:
    """A backward step goes by the kind of thing that it reaches."""
    if step and step.backwards:
        return f"{kinds_joined(start.walk.graph.index, step.relation)[0]} ({step.relation})"
    return str(step or start.walk.last_hop[0])


def _leaves_any(start: Computed, test: Operation) -> bool:
    with suppress(OperationError):
        return bool(compute(start, [test]).nodes)
    return False
