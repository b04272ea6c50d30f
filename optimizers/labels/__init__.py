"""`labels`: work out from each training answer what every stage should have said. It calls no model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import dspy

from sourcewise.core.text import clip
from sourcewise.lm.parts import stage_in
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.optimizers.labels.database import label_sql_stages
from sourcewise.optimizers.labels.document import label_answer_stage
from sourcewise.optimizers.labels.graph import label_graph_stages
from sourcewise.optimizers.labels.plans import label_planners
from sourcewise.optimizers.labels.table import label_table_stages
from sourcewise.optimizers.pools import Demos, add_to_pool
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.programs.documents import TextAnswerer
from sourcewise.programs.structgpt import GraphReader, SqlWriter, TableReader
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


class Labels(Optimizer):
    """Compiles any module that contains our programs. Examples need `source`, `question` and `answer`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.labelled = 0
        self.without_a_query: list[str] = []

    def compile(self, student: dspy.Module, *, trainset: Sequence[dspy.Example], **_: Any) -> dspy.Module:
        if (
            isinstance(student, Program)
            and trainset
            and not any(readers_of(student, case_of(example).source.kind) for example in trainset)
        ):
            raise UnsuitedError(
                f"The {student.name} program has no stage that `labels` can teach. Use --optimizer bootstrap."
            )
        program = student.deepcopy()
        by_kind: dict[str, list[Case]] = defaultdict(list)
        for example in trainset:
            # An answer drawn from several kinds of source says nothing of what any one of them should have said.
            sources = open_sources(example["source"])
            if not needs_a_plan(sources) and (hasattr(sources[0], "members") or not example.get("plan")):
                by_kind[case_of(example).source.kind].append(case_of(example))
        label_planners(program, trainset)
        guessed: set[str] = set()
        self.labelled, self.without_a_query = sum(bool(example.get("plan")) for example in trainset), []
        for kind, cases in by_kind.items():
            for reader in readers_of(program, kind):
                demos, labelled = LABELLERS[kind](reader, cases)
                self.labelled += labelled
                if kind in ("table", "database"):
                    taught = {demo["question"] for found in demos.values() for demo in found}
                    queried = {demo["question"] for found in demos.values() for demo in found if "sql" in demo}
                    guessed |= queried & {case.question for case in cases if not case.sql}
                    self.without_a_query += [
                        case.question
                        for case in cases
                        if not (case.sql or case.choices) and case.question not in taught
                    ]
                for path, found in demos.items():
                    add_to_pool(stage_in(attrgetter(path)(reader)), found)
        self.summary = self._summary(trainset, len(guessed))
        return program

    def __call__(self, program: Program, job: Job) -> tuple[Program, str]:
        return self.compile(program, trainset=job.trainset), self.summary

    def _summary(self, trainset: Sequence[dspy.Example], guessed: int) -> str:
        how = "come with a plan" if any(example.get("plan") for example in trainset) else "were found in their source"
        said = f"{min(self.labelled, len(trainset)):,} of {len(trainset):,} training answers {how}"
        if missed := [repr(clip(each, 80)) for each in list(dict.fromkeys(self.without_a_query))[:MISSES_NAMED]]:
            said += f". A `sql` column would teach the rest, such as {', '.join(missed)}"
        if guessed:
            said += f". Queries guessed from an answer alone: {guessed:,}; check them in the compiled file"
        return said


def readers_of(program: dspy.Module, kind: str) -> list[dspy.Module]:
    """The modules in `program` whose stages can be labelled for this kind of source."""
    if kind == "document":
        return [module for _, module in program.named_sub_modules(TextAnswerer)]
    readers = (getattr(module, kind, None) for _, module in program.named_sub_modules(Program))
    return [each for each in readers if isinstance(each, GraphReader | TableReader | SqlWriter)]
