"""Having the model write the operations on what a walk has reached, and running them."""

import json
import re
from dataclasses import replace
from functools import partial
from itertools import islice

from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, one_line
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.parts import Part
from sourcewise.lm.stage import Stage
from sourcewise.programs.structgpt.operation_grammar import operation_grammar
from sourcewise.signatures.structgpt import EVERYTHING, REACHED, WriteOperations
from sourcewise.sources.graph.computing import Computed, compute
from sourcewise.sources.graph.graph import Step
from sourcewise.sources.graph.measures import measure_of
from sourcewise.sources.graph.operations import Operation, OperationError, parse_operations
from sourcewise.sources.graph.secrets import safe_label, safe_value
from sourcewise.sources.graph.walk import Walk

_DECLINED = re.compile(r"none\b[\s:,.]*(.*)", re.IGNORECASE | re.DOTALL)
ATTEMPTS = 2
ENDS_SAMPLED = 2
NODES_SAMPLED = 50
MOST_ATTRIBUTES = 30
LONGEST_LABEL = 40
MOST_ORIGINS_NAMED = 3
MOST_NAMES_LISTED = 12
MOST_CHARACTERS_LISTED = 400


class Operator(Part):
    def __init__(self, demos: int) -> None:
        super().__init__()
        shows = ("question", "reached", "attributes")
        self.write = Stage(WriteOperations, "graph.operations", shows=shows, k=(demos + 1) // 2, reply_tokens=64)

    def forward(self, start: Computed, question: str, relations: SourceText) -> tuple[Computed, list[Operation]]:
        """The result and the operations that gave it, or an `OperationError` with the last attempt's fault."""
        examples, own = attributes_of(start), start.walk.graph.index.label(next(iter(start.nodes)))
        grammar = operation_grammar(own, examples)
        inputs = {"relations": relations, "question": question, **described(start, examples)}
        every = (Step(name, backwards) for name in start.walk.graph.index.relations for backwards in (False, True))
        known, failed = {str(step): step for step in (*every, *examples)}, ""
        for _ in range(ATTEMPTS):
            said = ""
            try:
                reply = self.write(**inputs, failed=failed, grammar=grammar)
                said, caveat = reply.operations, reply.get("caveat", "")
                if declined := _DECLINED.fullmatch(said.strip("` \n")):
                    return Computed(start.walk, {}, caveat=declined[1] or caveat), []
                operations = parse_operations(said, known)
                return replace(compute(start, operations), caveat=caveat), operations
            except (OperationError, *UNUSABLE_REPLY) as error:
                failed = f"{clip(one_line(said), 200)} -- {error}"
        raise OperationError(f"The model wrote no operations that can be done. {failed}")


def attributes_of(start: Computed) -> dict[Step, str]:
    """The relations that lead on from the first few nodes, each with a label that it leads to."""
    graph, found = start.walk.graph, dict[Step, str]()
    for node in list(start.nodes)[:NODES_SAMPLED]:
        here = Walk(graph, (node,))
        for step in here.relations():
            if step not in found and len(found) < MOST_ATTRIBUTES:
                found[step] = graph.index.label(next(here.follow(step).last_routes())[-1][2])
    return dict(sorted(found.items(), key=lambda item: str(item[0])))


def described(start: Computed, examples: dict[Step, str]) -> dict[str, str]:
    walk = start.walk
    label = partial(safe_label, walk.graph.index)
    origin = EVERYTHING if len(walk.origin) > MOST_ORIGINS_NAMED else _short(label(walk.origin[0]))
    sample = [_short(label(node)) for node in list(start.nodes)[:ENDS_SAMPLED]]
    sample += [f"… ({len(start.nodes):,})"] * (len(start.nodes) > ENDS_SAMPLED)
    return {
        "reached": REACHED.format(origin=origin, path=walk.path, sample=", ".join(sample)),
        "attributes": ", ".join(f"{step} ({shown})" for step, shown in _shown(start, examples).items()),
    }


def _shown(start: Computed, examples: dict[Step, str]) -> dict[Step, str]:
    """An example of each attribute; or, since a filter has to spell one, all its names, shortest lists first."""
    sampled = Walk(start.walk.graph, tuple(islice(start.nodes, NODES_SAMPLED)))
    shown = {step: _short(safe_value(step, example)) for step, example in examples.items()}
    lists = {}
    for step, example in examples.items():
        if not step.backwards and measure_of(example) is None:
            names, is_a_sample = sampled.follow(step).labels(), len(start.nodes) > NODES_SAMPLED
            shown[step] += ", …" * (is_a_sample or len(names) > 1)
            if 1 < len(names) <= MOST_NAMES_LISTED:
                listed = [json.dumps(_short(safe_value(step, name)), ensure_ascii=False) for name in names]
                lists[step] = ", ".join(listed) + ", …" * is_a_sample
    room = MOST_CHARACTERS_LISTED
    for step in sorted(lists, key=lambda step: len(lists[step])):
        if (room := room - len(lists[step])) >= 0:
            shown[step] = lists[step]
    return shown


def _short(label: str) -> str:
    return clip(one_line(label), LONGEST_LABEL)
