"""Evaluating a program on a split."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.files import check_writable, digest, write_text
from sourcewise.core.progress import notify, progress
from sourcewise.experiments import runs
from sourcewise.experiments.leaks import leak_warnings
from sourcewise.experiments.loading import Data, load_dataset
from sourcewise.experiments.metrics import RATED, MetricNames, choose_metrics
from sourcewise.experiments.parameters import describe, run_name
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking import TrackedRun
from sourcewise.lm.embedders import embedder_identity
from sourcewise.lm.providers import identity_of, resolve_model, threads_for, using
from sourcewise.optimizers.saved import load_program, program_json
from sourcewise.programs.base import Program
from sourcewise.scoring.examples import check_gold_sql
from sourcewise.scoring.loop import run_examples
from sourcewise.scoring.metrics import Metric
from sourcewise.sources.opening import open_sources


def evaluate(
    program: str | PathLike[str] | dspy.Module,
    data: Data,
    *,
    split: str = "test",
    limit: int | None = None,
    seed: int = 0,
    only: str | None = None,
    per_source: int | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | dspy.BaseLM | None = None,
    teacher: str | dspy.BaseLM | None = None,
    metric: MetricNames = None,
    threads: int | None = None,
    name: str | None = None,
    out: str | PathLike[str] | None = None,
    track: bool = True,
) -> Run:
    """Score a program, or any `dspy.Module` with the same inputs. Failed questions count as wrong.

    A run that was interrupted continues when the same call is made again. `out` receives the predictions.
    `metric` names the main metric, or several. `teacher` rates free-text answers, for `lr1` and `lr2`.
    """
    is_foreign = isinstance(program, dspy.Module) and not isinstance(program, Program)
    module: Any = program if is_foreign else load_program(program, **(settings or {}))
    questions = load_dataset(data)
    if out:
        check_writable(Path(out).expanduser(), [*questions.files(), getattr(module, "path", "")])
    examples = questions.examples(split, limit=limit, seed=seed, only=only, per_source=per_source)
    check_gold_sql(examples)
    lm = resolve_model(model)
    rater = resolve_model(teacher) if teacher else lm
    metrics = choose_metrics(metric, questions, examples, rater, rate=bool(teacher))
    parameters = describe(module, questions, examples, lm, split=split, seed=seed)
    if metrics.keys() & RATED:
        parameters["rater"] = rater.model
    state = json.dumps(module.dump_state(), default=str) if is_foreign else program_json(module)
    key = digest([state, parameters, identity_of(lm), embedder_identity(), list(metrics)])
    notes = [*questions.notes, *leak_warnings(getattr(module, "provenance", {}), examples)]
    resumed = runs.unfinished(key)
    name = name or (resumed.name if resumed else run_name(module))

    with TrackedRun(name, parameters, enabled=track, resume=resumed.run_id if resumed else None) as tracked:
        run = Run(tracked.run_id, name, next(iter(metrics)), parameters, notes, resumed.outcomes if resumed else [])
        if resumed:
            notify(f"Continuing the run {run.run_id}: {run.n} of {len(examples)} questions are done.")
        runs.begin(run, key)
        with using(lm, threads):
            _answer_the_rest(run, tracked, module, examples, metrics, threads_for(lm))
        runs.finish(run)
        predictions = "".join(json.dumps(outcome.to_dict(), ensure_ascii=False) + "\n" for outcome in run.outcomes)
        if out:
            write_text(Path(out).expanduser(), predictions)
        tracked.log_metrics(figures(run))
        tracked.log_file("predictions.jsonl", predictions)
        if not is_foreign:
            tracked.log_file("program.json", state)
    return run


def _answer_the_rest(
    run: Run, tracked: TrackedRun, module: Any, examples: list[Any], metrics: dict[str, Metric], threads: int
) -> None:
    # A failure may have been the very fault that stopped the run, so failed questions are asked again, last.
    failed = {outcome.id for outcome in run.outcomes if outcome.error is not None}
    run.outcomes = [outcome for outcome in run.outcomes if outcome.error is None]
    done = {outcome.id for outcome in run.outcomes}
    # One source's questions go together, so that the server reads it once.
    waiting = sorted(
        (example for example in examples if example.id not in done),
        key=lambda example: (example.id in failed, [source.id for source in open_sources(example.source)]),
    )
    with progress(run.name, len(examples), len(done)) as advance:
        for outcome in run_examples(module, waiting, metrics, threads):
            runs.record(run, outcome)
            tracked.log_trace(run.parameters["program"], outcome)
            advance()
    order = {example.id: position for position, example in enumerate(examples)}
    run.outcomes.sort(key=lambda outcome: order[outcome.id])


def figures(run: Run) -> dict[str, float]:
    """A run's metrics as MLflow gets them."""
    low, high = run.interval
    return {
        "score": run.score,
        "score_low": low,
        "score_high": high,
        **run.metrics,
        "errors": run.errors,
        "seconds_per_question": run.seconds_per_question,
        **run.usage.to_dict(),
    }
