"""Compiling a program against a training split."""

import io
import logging
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from os import PathLike
from typing import Any

import dspy

from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import digest
from sourcewise.core.progress import kept_visible, progress
from sourcewise.experiments.charts import pareto_chart
from sourcewise.experiments.contents import SourceContents
from sourcewise.experiments.leaks import TRAINED_ON, training_digests, unseen_in_test
from sourcewise.experiments.loading import Data, load_dataset
from sourcewise.experiments.metrics import MetricNames, choose_metrics, identity_of_metric
from sourcewise.experiments.outputs import check_output
from sourcewise.experiments.parameters import describe
from sourcewise.experiments.questions import QuestionSet
from sourcewise.experiments.runs import MOST_WARNINGS
from sourcewise.experiments.tracking import TrackedRun
from sourcewise.lm.allowance import allowing
from sourcewise.lm.halting import halting_on_fatal_errors
from sourcewise.lm.metering import metered
from sourcewise.lm.providers import identity_of, resolve_model, using
from sourcewise.optimizers.changes import changes
from sourcewise.optimizers.job import DEFAULT_CALLS, Job, Trial
from sourcewise.optimizers.registry import OPTIMIZERS
from sourcewise.optimizers.saved import load_program, program_json, save_program
from sourcewise.optimizers.searching import MOST_VAL
from sourcewise.programs.base import Program
from sourcewise.programs.support import UNSUPPORTED
from sourcewise.scoring.examples import check_gold_sql
from sourcewise.scoring.metrics import GOOD_SCORES
from sourcewise.sources.opening import open_sources

NOTHING_LEARNED = "Nothing was learned: the compiled program sends the same prompts as before."
VALIDATING = {"mipro", "gepa", "optuna"}


def compile(
    program: str | PathLike[str] | Program,
    data: Data,
    *,
    optimizer: str | None = None,
    optimizer_calls: int = DEFAULT_CALLS,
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

    `optimizer` is a name, or several joined by commas, which run in order; each makes at most `optimizer_calls` calls.
    `teacher` writes demonstrations and instructions, and candidates are judged on `model`.
    """
    student = load_program(program, **(settings or {}))
    names = optimizer_names(optimizer or student.default_optimizer)
    questions = load_dataset(data)
    check_trainable(questions, split)
    if optimizer_calls < 1:
        raise InputError(f"--optimizer-calls must be at least 1, and is {optimizer_calls}.")
    lm, stronger = resolve_model(model), resolve_model(teacher) if teacher else None
    if out:
        check_output(out, questions.files(), programs=[student], metric=metric, models=[lm, stronger])
    examples = questions.examples(split, limit=limit, seed=seed, only=only, per_source=per_source)
    valset = _validation(questions, seed) if split == "train" and not only and VALIDATING & set(names) else []
    if set(names) - {"labels"}:  # which passes over a query that does not run, and pays for nothing
        check_gold_sql([*examples[:optimizer_calls], *valset])
    metric_name, main_metric = next(iter(choose_metrics(metric, questions, examples, stronger or lm).items()))
    parameters = describe(student, questions, SourceContents(examples), lm, split=split, seed=seed)
    parameters |= {"optimizer": ",".join(names), "optimizer_calls": optimizer_calls, "metric": metric_name}
    parameters |= {"teacher": stronger.model} if stronger else {}
    models = [identity_of(each) for each in (lm, stronger) if each and "optuna" in names]
    key = digest(
        [
            parameters["data_hash"],
            SourceContents(valset).digest(),
            identity_of_metric(metric_name, main_metric),
            models,
            optimizer_calls,
        ]
    )
    # Optimizers that stop early would otherwise see only the start of the file.
    shuffled = random.Random(seed).sample(examples, len(examples))
    job = Job(shuffled, main_metric, stronger, GOOD_SCORES.get(metric_name, 1.0), valset, optimizer_calls, seed, key)

    with TrackedRun("compile", f"compile-{student.name}-{','.join(names)}", parameters, enabled=track) as tracked:
        with using(lm, threads), metered() as meter:
            compiled, summaries = _optimize(student, names, job)
        changed = changes(student, compiled, [*examples, *valset])
        compiled.provenance = {
            **{key: parameters[key] for key in ("optimizer", "data", "data_hash", "split", "n", "seed")},
            "kinds": sorted({source.kind for example in examples for source in open_sources(example.source)}),
            "learned": bool(changed),
            "report": [
                *questions.notes,
                *summaries,
                *(changed or [NOTHING_LEARNED]),
                *(f"While compiling: {each}" for each in meter.warnings[:MOST_WARNINGS] if each != UNSUPPORTED),
            ],
            "usage": meter.usage.to_dict(),
            TRAINED_ON: training_digests(student.provenance, [*examples, *valset]),
        }
        if out:
            save_program(compiled, out)
        tracked.log_metrics(
            {"demos": sum(len(stage.demos) for stage in compiled.predictors()), **meter.usage.to_dict()}
        )
        tracked.log_file("program.json", program_json(compiled))
        tracked.log_file("prompt_diff.txt", "\n".join(changed or [NOTHING_LEARNED]))
        _log_trials(tracked, job.trials)
    return compiled


def optimizer_names(chain: str) -> list[str]:
    names = [name.strip() for name in chain.split(",")]
    for name in names:
        look_up(OPTIMIZERS, name, "optimizer")
    return names


def check_trainable(questions: QuestionSet, split: str) -> None:
    if split == "train" and split not in questions:
        raise InputError(
            f"{questions.name} has no train split, and compiling on its test questions would spoil them. "
            "Add training questions, or divide it: --resplit for `compile` and `eval`, resplit = true in an experiment."
        )


def _validation(questions: QuestionSet, seed: int) -> list[dspy.Example]:
    """Never a test question: in a file with only train and val, val is what `eval` reports."""
    examples = (
        unseen_in_test(questions, questions.examples("val", limit=MOST_VAL, seed=seed)) if "val" in questions else []
    )
    return random.Random(seed).sample(examples, len(examples))


def _optimize(program: Program, names: list[str], job: Job) -> tuple[Program, list[str]]:
    summaries = []
    for name in names:
        showing = progress(f"{name}, in calls", job.calls)
        with halting_on_fatal_errors(), _quietly(), showing as advance, allowing(job.calls, advance) as allowance:
            program, summary = OPTIMIZERS[name](program, job)
        summaries.append(f"{name}: {summary}")
        if allowance.spent:
            summaries.append(
                f"{name} made {allowance.spent:,} of the {job.calls:,} calls that --optimizer-calls allows"
            )
    return program, summaries


@contextmanager
def _quietly() -> Iterator[None]:
    """DSPy's optimizers print bars, whole prompts, and a traceback for each failed question."""
    logger = logging.getLogger("dspy")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with kept_visible(), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)


def _log_trials(parent: TrackedRun, trials: list[Trial]) -> None:
    for trial in trials:
        with (
            parent.as_parent(),
            TrackedRun("trial", f"trial-{trial.number}", trial.choices, enabled=parent.is_on) as child,
        ):
            child.log_metrics(
                {"score": trial.score, "tokens_per_question": trial.tokens, "on_front": trial.is_on_front}
            )
    if trials and parent.is_on:
        parent.log_chart("pareto_front.png", pareto_chart(trials))
