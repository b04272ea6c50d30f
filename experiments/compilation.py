"""Compiling a program against a training split."""

import random
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import check_writable
from sourcewise.experiments.leaks import TRAINED_ON, training_digests
from sourcewise.experiments.loading import Data, load_dataset
from sourcewise.experiments.metrics import MetricNames, choose_metrics
from sourcewise.experiments.parameters import describe
from sourcewise.experiments.runs import MOST_WARNINGS
from sourcewise.experiments.tracking import TrackedRun
from sourcewise.lm.engine import halting_on_fatal_errors
from sourcewise.lm.metering import metered
from sourcewise.lm.providers import resolve_model, using
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.registry import OPTIMIZERS
from sourcewise.optimizers.saved import load_program, program_json, save_program
from sourcewise.programs.base import Program
from sourcewise.scoring.metrics import GOOD_SCORES
from sourcewise.sources.opening import open_sources

NOTHING_LEARNED = "Nothing was learned: the compiled program sends the same prompts as before."


def compile(
    program: str | PathLike[str] | Program,
    data: Data,
    *,
    optimizer: str | None = None,
    split: str = "train",
    limit: int | None = None,
    seed: int = 0,
    only: str | None = None,
    per_source: int | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | dspy.BaseLM | None = None,
    teacher: str | dspy.BaseLM | None = None,
    metric: MetricNames = None,
    threads: int | None = None,
    out: str | PathLike[str] | None = None,
    track: bool = True,
) -> Program:
    """Return a compiled copy of the program, saved to `out` if that is given. Its `provenance` says how it went.

    `optimizer` is a name, or several joined by commas, which run in order. `teacher` answers in place of `model`.
    """
    student = load_program(program, **(settings or {}))
    names = [name.strip() for name in (optimizer or student.default_optimizer).split(",")]
    chain = [(name, look_up(OPTIMIZERS, name, "optimizer")) for name in names]
    questions = load_dataset(data)
    if out:
        check_writable(Path(out).expanduser(), questions.files())
    if split == "train" and split not in questions:
        raise InputError(
            f"{questions.name} has no train split, and compiling on its test questions would spoil them. "
            "Add a `split` column, or pass --resplit to `compile` and `eval` to divide it."
        )
    examples = questions.examples(split, limit=limit, seed=seed, only=only, per_source=per_source)
    lm = resolve_model(model)
    # Optimizers that stop early would otherwise see only the start of the file.
    shuffled = random.Random(seed).sample(examples, len(examples))
    stronger = resolve_model(teacher) if teacher else None
    metric_name, main_metric = next(iter(choose_metrics(metric, questions, examples, stronger or lm).items()))
    job = Job(shuffled, main_metric, stronger, GOOD_SCORES.get(metric_name, 1.0))
    parameters = {**describe(student, questions, examples, lm, split=split, seed=seed), "optimizer": ",".join(names)}
    if job.teacher:
        parameters["teacher"] = job.teacher.model

    with TrackedRun(f"compile-{student.name}-{parameters['optimizer']}", parameters, enabled=track) as tracked:
        compiled, report = student, list(questions.notes)
        # DSPy's optimizers print, and standard output is kept for the result.
        with using(lm, threads), metered() as meter, halting_on_fatal_errors(), redirect_stdout(sys.stderr):
            for name, optimize in chain:
                compiled, summary = optimize(compiled, job)
                report.append(f"{name}: {summary}")
        changes = _changes(student, compiled)
        compiled.provenance = {
            **{key: parameters[key] for key in ("optimizer", "data", "data_hash", "split", "n", "seed")},
            "kinds": sorted({source.kind for example in examples for source in open_sources(example.source)}),
            "learned": bool(changes),
            "report": [*report, *(changes or [NOTHING_LEARNED]), *meter.warnings[:MOST_WARNINGS]],
            "usage": meter.usage.to_dict(),
            TRAINED_ON: training_digests(student.provenance, examples),
        }
        if out:
            save_program(compiled, out)
        tracked.log_metrics(
            {"demos": sum(len(stage.demos) for stage in compiled.predictors()), **meter.usage.to_dict()}
        )
        tracked.log_file("program.json", program_json(compiled))
    return compiled


def _changes(before: Program, after: Program) -> list[str]:
    changes = []
    for name, stage in after.stages().items():
        earlier = before.stages()[name]
        if stage.signature.instructions != earlier.signature.instructions:
            changes.append(f"{name}: new instructions: {stage.signature.instructions}")
        changes += [
            f"{name}: {len(items)} {what}"
            for what, items in stage.learned.items()
            if items != earlier.learned.get(what)
        ]
        if count := len(stage.pool()) - len(earlier.pool()):
            changes.append(f"{name}: {count:,} new demonstration{'' if count == 1 else 's'}")
    return changes
