"""`labels`: work out from each training answer what every stage should have said. It calls no model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import dspy
from dspy.teleprompt import Teleprompter

from sourcewise.core.errors import InputError
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.labels.graph import label_graph_stages
from sourcewise.optimizers.pools import add_to_pool
from sourcewise.programs.base import Program
from sourcewise.programs.structgpt.graph import GraphReader
from sourcewise.scoring.examples import Case, case_of

Labeller = Callable[[Any, list[Case]], tuple[dict[str, list[dict[str, Any]]], int]]
"""Takes a module and its cases; returns demonstrations by stage attribute, and how many cases it could label."""

LABELLERS: dict[type, tuple[str, Labeller]] = {GraphReader: ("graph", label_graph_stages)}


class Labels(Teleprompter):
    """A teleprompter for any module that contains our readers. Examples need `source`, `question` and `answer`."""

    def __init__(self) -> None:
        self.labelled = 0

    def compile(self, student: dspy.Module, *, trainset: Sequence[dspy.Example], **_: Any) -> dspy.Module:
        program = student.deepcopy()
        by_kind: dict[str, list[Case]] = defaultdict(list)
        for case in map(case_of, trainset):
            by_kind[case.source.kind].append(case)
        self.labelled = 0
        for _name, module in program.named_sub_modules():
            kind, labeller = LABELLERS.get(type(module), ("", None))
            if labeller and by_kind[kind]:
                demos, labelled = labeller(module, by_kind[kind])
                self.labelled += labelled
                for stage, found in demos.items():
                    add_to_pool(getattr(module, stage), found)
        return program


def labels(program: Program, job: Job) -> tuple[Program, str]:
    if not any(type(module) in LABELLERS for _, module in program.named_sub_modules()):
        raise InputError(f"The {program.name} program has no stage that `labels` can teach. Use --optimizer bootstrap.")
    optimizer = Labels()
    compiled = optimizer.compile(program, trainset=job.trainset)
    return compiled, f"{optimizer.labelled:,} of {len(job.trainset):,} training answers were found in their source"
