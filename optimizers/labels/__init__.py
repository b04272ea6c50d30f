"""`labels`: work out from each training answer what every stage should have said. It calls no model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import dspy

from sourcewise.core.text import clip
from sourcewise.lm.module import stage_in
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import UnsuitedError
from sourcewise.optimizers.labels.cells import label_cells
from sourcewise.optimizers.labels.database import label_sql_stages
from sourcewise.optimizers.labels.document import label_answer_stage
from sourcewise.optimizers.labels.graph import label_graph_stages
from sourcewise.optimizers.labels.plans import label_planners
from sourcewise.optimizers.labels.table import label_table_stages
from sourcewise.optimizers.pools import Demos, add_to_pool
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.programs.documents import TextAnswerer
from sourcewise.programs.extract import Extract
from sourcewise.programs.structgpt import GraphReader, SqlWriter, TableReader
from sourcewise.scoring.examples import Case, case_of
from sourcewise.sources.opening import open_sources
from sourcewise.sources.tables.combining import Combined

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
    """Fills each stage's pool of demonstrations. It needs no metric, and takes any module that holds our programs."""

    def compile(self, student: dspy.Module, *, trainset: Sequence[dspy.Example], **_: Any) -> dspy.Module:
        """Return a copy of the student with its demonstrations. Examples need `source`, `question` and `answer`."""
        if isinstance(student, Program) and trainset:
            _check_suited(student, trainset)
        program = student.deepcopy()
        self.summary = _label(program, trainset).summary()
        return program


def demos_by_stage(program: Program, examples: Sequence[dspy.Example]) -> Demos:
    """Return what each stage should have said about these examples, by its place. The program is left as it is."""
    labelled: Program = program.deepcopy()
    stages = labelled.stages()
    for stage in stages.values():
        stage.demos = []
    _label(labelled, examples)
    return {place: stage.pool() for place, stage in stages.items() if stage.demos}


def _label(program: dspy.Module, trainset: Sequence[dspy.Example]) -> "_Report":
    """Add to the pools of the program's stages, and return how that went."""
    label_planners(program, trainset)
    report = _Report(total=len(trainset), planned=len([example for example in trainset if example.get("plan")]))
    report.labelled += label_cells(program, trainset)
    for kind, cases in _cases_by_kind(trainset).items():
        for reader in readers_of(program, kind):
            demos, labelled = LABELLERS[kind](reader, cases)
            for path, stage_demos in demos.items():
                add_to_pool(stage_in(attrgetter(path)(reader)), stage_demos)
            report.labelled += labelled
            if kind in ("table", "database"):
                report.note_queries(cases, demos)
    return report


def readers_of(program: dspy.Module, kind: str) -> list[dspy.Module]:
    """Return the modules in `program` whose stages can be labelled for this kind of source."""
    if kind == "document":
        return [module for _, module in program.named_sub_modules(TextAnswerer)]
    readers = [getattr(module, kind, None) for _, module in program.named_sub_modules(Program)]
    return [reader for reader in readers if isinstance(reader, GraphReader | TableReader | SqlWriter)]


def _check_suited(program: Program, trainset: Sequence[dspy.Example]) -> None:
    if isinstance(program, Extract):
        return
    if not any(readers_of(program, case_of(example).source.kind) for example in trainset):
        raise UnsuitedError(
            f"The {program.name} program has no stage that `labels` can teach. Use --optimizer bootstrap."
        )


def _cases_by_kind(trainset: Sequence[dspy.Example]) -> dict[str, list[Case]]:
    """Group by their kind of source the examples that a single reader answers."""
    cases: dict[str, list[Case]] = defaultdict(list)
    for example in trainset:
        sources = open_sources(example["source"])
        # An answer drawn from several kinds of source says nothing of what any one of them should have said.
        if needs_a_plan(sources):
            continue
        # Several table files are one source, so a query can answer what comes with a plan across them.
        if example.get("plan") and not isinstance(sources[0], Combined):
            continue
        case = case_of(example)
        cases[case.source.kind].append(case)
    return cases


@dataclass
class _Report:
    """Counts of training questions, by what came of them."""

    total: int
    planned: int
    labelled: int = 0
    guessed: set[str] = field(default_factory=set)
    """The questions whose query was found from their answer alone."""
    untaught: list[str] = field(default_factory=list)
    """The questions that a gold query would have let teach."""

    def note_queries(self, cases: list[Case], demos: Demos) -> None:
        """Record which of the cases that have no gold query got one, and which taught nothing."""
        all_demos = [demo for stage_demos in demos.values() for demo in stage_demos]
        taught = {demo["question"] for demo in all_demos}
        with_a_query = {demo["question"] for demo in all_demos if "sql" in demo}
        for case in cases:
            if case.sql:
                continue
            if case.question in with_a_query:
                self.guessed.add(case.question)
            elif case.question not in taught and not case.choices:
                self.untaught.append(case.question)

    def summary(self) -> str:
        """Return the line that says how it went."""
        used = min(self.planned + self.labelled, self.total)
        how = "come with a plan" if self.planned else "were found in their source"
        summary = f"{used:,} of {self.total:,} training answers {how}"
        if self.untaught:
            named = list(dict.fromkeys(self.untaught))[:MISSES_NAMED]
            quoted = ", ".join(repr(clip(question, 80)) for question in named)
            summary += f". A `sql` column would teach the rest, such as {quoted}"
        if self.guessed:
            summary += f". Queries guessed from an answer alone: {len(self.guessed):,}; check them in the compiled file"
        return summary
