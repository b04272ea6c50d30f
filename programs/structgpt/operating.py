"""Having the model write the operations on what a walk has reached, and running them."""

import json
import re
from dataclasses import replace
from itertools import islice

from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, one_line
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.module import Module
from sourcewise.lm.stage import Stage
from sourcewise.programs.structgpt.operation_grammar import operation_grammar
from sourcewise.signatures.structgpt import EVERYTHING, REACHED, WriteOperations
from sourcewise.sources.graph.computing import Computed, compute
from sourcewise.sources.graph.graph import Step
from sourcewise.sources.graph.measures import measure_of
from sourcewise.sources.graph.operations import Operation, OperationError, parse_operations
from sourcewise.sources.graph.secrets import safe_label, safe_value
from sourcewise.sources.graph.walk import Walk

ATTEMPTS = 2
ENDS_SAMPLED = 2
NODES_SAMPLED = 50
MOST_ATTRIBUTES = 30
LONGEST_LABEL = 40
LONGEST_FAILURE = 200
MOST_ORIGINS_NAMED = 3
MOST_NAMES_LISTED = 12
MOST_CHARACTERS_LISTED = 400
_AND_MORE = ", …"
_DECLINED = re.compile(r"none\b[\s:,.]*(?P<reason>.*)", re.IGNORECASE | re.DOTALL)


class OperationWriter(Module):
    """Has the model write operations such as `keep date < 1967 | count`, and write them again if they fail."""

    def __init__(self, demos: int) -> None:
        super().__init__()
        shows = ("question", "reached", "attributes")
        self.write = Stage(WriteOperations, "graph.operations", shows=shows, k=demos, reply_tokens=64)

    def forward(self, start: Computed, question: str, relations: SourceText) -> tuple[Computed, list[Operation]]:
        """Return the result and the operations that gave it, or raise `OperationError` with the last fault."""
        examples = attributes_of(start)
        description = described(start, examples)
        grammar = operation_grammar(start.first_label, examples)
        attributes = {str(step): step for step in [*start.walk.graph.index.all_steps(), *examples]}

        failure = ""
        for _ in range(ATTEMPTS):
            text = ""
            try:
                reply = self.write(
                    relations=relations, question=question, **description, failed=failure, grammar=grammar
                )
                text = reply.operations
                return _run(text, reply.get("caveat", ""), start, attributes)
            except (OperationError, *UNUSABLE_REPLY) as error:
                failure = f"{clip(one_line(text), LONGEST_FAILURE)} -- {error}"
        raise OperationError(f"The model wrote no operations that can be done. {failure}")


def attributes_of(start: Computed) -> dict[Step, str]:
    """Return the relations that lead on from the first few nodes, each with a label that it leads to."""
    examples: dict[Step, str] = {}
    for node in islice(start.nodes, NODES_SAMPLED):
        here = Walk(start.walk.graph, (node,))
        for step in here.relations():
            if step not in examples and len(examples) < MOST_ATTRIBUTES:
                first_route = next(here.follow(step).last_routes())
                examples[step] = start.label(first_route[-1][2])
    return {step: examples[step] for step in sorted(examples, key=str)}


def described(start: Computed, examples: dict[Step, str]) -> dict[str, str]:
    """Return the inputs `reached` and `attributes` of the stage that writes operations."""
    walk = start.walk
    index = walk.graph.index
    origin = EVERYTHING
    if len(walk.origin) <= MOST_ORIGINS_NAMED:
        origin = _short(safe_label(index, walk.origin[0]))
    sample = [_short(safe_label(index, node)) for node in islice(start.nodes, ENDS_SAMPLED)]
    if len(start.nodes) > ENDS_SAMPLED:
        sample.append(f"… ({len(start.nodes):,})")
    values = _attribute_values(start, examples)
    return {
        "reached": REACHED.format(origin=origin, path=walk.path, sample=", ".join(sample)),
        "attributes": ", ".join(f"{step} ({shown})" for step, shown in values.items()),
    }


def _run(text: str, caveat: str, start: Computed, attributes: dict[str, Step]) -> tuple[Computed, list[Operation]]:
    """Run what the model wrote. If it declined, nothing is left, and its reason is the caveat."""
    declined = _DECLINED.fullmatch(text.strip("` \n"))
    if declined:
        return Computed(start.walk, {}, caveat=declined["reason"] or caveat), []
    operations = parse_operations(text, attributes)
    return replace(compute(start, operations), caveat=caveat), operations


def _attribute_values(start: Computed, examples: dict[Step, str]) -> dict[Step, str]:
    """Return an example of each attribute; or, since a filter has to spell one, all its names, if they are few."""
    sample = Walk(start.walk.graph, tuple(islice(start.nodes, NODES_SAMPLED)))
    has_unsampled_nodes = len(start.nodes) > NODES_SAMPLED
    shown = {}
    listings = {}
    for step, example in examples.items():
        shown[step] = _short(safe_value(step, example))
        if step.backwards or measure_of(example) is not None:
            continue
        names = sample.follow(step).labels()
        if has_unsampled_nodes or len(names) > 1:
            shown[step] += _AND_MORE
        if 1 < len(names) <= MOST_NAMES_LISTED:
            listings[step] = ", ".join(json.dumps(_short(safe_value(step, name)), ensure_ascii=False) for name in names)
            if has_unsampled_nodes:
                listings[step] += _AND_MORE

    characters = 0
    for step in sorted(listings, key=lambda step: len(listings[step])):
        characters += len(listings[step])
        if characters > MOST_CHARACTERS_LISTED:
            break
        shown[step] = listings[step]
    return shown


def _short(label: str) -> str:
    return clip(one_line(label), LONGEST_LABEL)
