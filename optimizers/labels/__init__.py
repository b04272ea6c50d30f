"""`labels`: work out from each training answer what every stage should have said. It calls no model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import dspy
from dspy.teleprompt import Teleprompter

from sourcewise.core.text import clip
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.optimizers.labels.database import label_sql_stages
from sourcewise.optimizers.labels.document import label_answer_stage
from sourcewise.optimizers.labels.graph import label_graph_stages
from sourcewise.optimizers.labels.plans import label_planners
from sourcewise.optimizers.labels.table import label_table_stages
from sourcewise.optimizers.pools import Demos, add_to_pool
from sourcewise.programs.answering import TextAnswerer
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.programs.structgpt import StructGPT
from sourcewise.scoring.examples import Case, case_of
from sourcewise.sources.opening import open_sources

MISSES_NAMED = 3

Labeller = Callable[[Any, list[Case]], tuple[Demos, int]]
"""Takes a reader and its cases; returns demonstrations, and how many cases it could label."""

LABELLERS: dict[str, Labeller] = {
    "document": label_answer_stage,
    "graph": label_graph_stages,
    "table": label_table_stages,
    "database": label_sql_stages,
}


class Labels(Teleprompter):
    """A teleprompter for any module that contains our programs. Examples need `source`, `question` and `answer`."""

    def __init__(self) -> None:
        self.labelled = 0
        self.without_a_query: list[str] = []

    def compile(self, student: dspy.Module, *, trainset: Sequence[dspy.Example], **_: Any) -> dspy.Module:
        program = student.deepcopy()
        by_kind: dict[str, list[Case]] = defaultdict(list)
        for example in trainset:
            # An answer drawn from several kinds of source says nothing of what any one of them should have said.
            if not (example.get("plan") or needs_a_plan(open_sources(example["source"]))):
                by_kind[case_of(example).source.kind].append(case_of(example))
        label_planners(program, trainset)
        self.labelled = sum(bool(example.get("plan")) for example in trainset)
        for kind, cases in by_kind.items():
            for reader in _readers(program, kind):
                demos, labelled = LABELLERS[kind](reader, cases)
                self.labelled += labelled
                if kind == "database":
                    taught = {demo["question"] for demo in demos["write"]}
                    self.without_a_query = [
                        case.question for case in cases if not case.sql and case.question not in taught
                    ]
                for stage, found in demos.items():
                    add_to_pool(attrgetter(stage)(reader), found)
        return program


def labels(program: Program, job: Job) -> tuple[Program, str]:
    if not any(_readers(program, case_of(example).source.kind) for example in job.trainset):
        raise UnsuitedError(
            f"The {program.name} program has no stage that `labels` can teach. Use --optimizer bootstrap."
        )
    optimizer = Labels()
    compiled = optimizer.compile(program, trainset=job.trainset)
    how = "come with a plan" if any(example.get("plan") for example in job.trainset) else "were found in their source"
    said = f"{optimizer.labelled:,} of {len(job.trainset):,} training answers {how}"
    if missed := optimizer.without_a_query[:MISSES_NAMED]:
        said += f". A `sql` column would teach the rest, such as {', '.join(repr(clip(each, 80)) for each in missed)}"
    return compiled, said


def _readers(program: dspy.Module, kind: str) -> list[dspy.Module]:
    if kind == "document":
        return [module for _, module in program.named_sub_modules(TextAnswerer)]
    return [getattr(module, kind) for _, module in program.named_sub_modules(StructGPT)]
