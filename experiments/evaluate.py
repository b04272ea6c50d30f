"""Evaluating a program on a split."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.files import digest, write_text
from sourcewise.core.locks import claimed
from sourcewise.core.outputs import check_output
from sourcewise.core.progress import notify, progress
from sourcewise.experiments import runs
from sourcewise.experiments.cluster import Work, on_cluster
from sourcewise.experiments.data.contents import SourceContents
from sourcewise.experiments.data.leaks import drawn_notes, leak_warnings
from sourcewise.experiments.data.loading import Data, load_dataset
from sourcewise.experiments.metric_choice import (
    RATED,
    MetricNames,
    choose_metrics,
    identity_of_metric,
    metric_files,
    metric_notes,
)
from sourcewise.experiments.parameters import describe, run_name
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.datasets import log_dataset
from sourcewise.experiments.tracking.models import log_model_score
from sourcewise.experiments.tracking.prompts import log_prompts
from sourcewise.experiments.tracking.results import log_results
from sourcewise.experiments.tracking.traces import log_trace
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.lm.context import IS_REPEATABLE
from sourcewise.lm.embedders import embedder_identity
from sourcewise.lm.providers import identity_of, resolve_model, threads_for, using
from sourcewise.optimizers.diagnosis import diagnose
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.saved import load_program, program_json
from sourcewise.scoring.examples import check_gold_sql
from sourcewise.scoring.loop import Outcome, by_source, run_examples
from sourcewise.scoring.metrics import GOOD_SCORES

MOST_TRACES = 200
"""A trace takes a twentieth of a second to store. In a larger run, the worst answers get them."""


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
    ray: str | None = None,
    name: str | None = None,
    out: str | PathLike[str] | None = None,
    track: bool = True,
) -> Run:
    """Score a program, or any `dspy.Module` with the same inputs. Failed questions count as wrong.

    An interrupted run continues when the same call is made again, unless a source has changed.
    `out` receives the predictions.
    `metric` names the main metric, or several. `teacher` rates free-text answers, for `lr1` and `lr2`.
    `ray` is the address of a Ray cluster to spread the questions over.
    """
    is_foreign = isinstance(program, dspy.Module) and not isinstance(program, Program)
    module: Any = program if is_foreign else load_program(program, **(settings or {}))
    questions = load_dataset(data)
    module, lm = with_model(module, model)
    rater = resolve_model(teacher) if teacher else lm
    if out:
        check_output(out, [*questions.files(), *metric_files(metric)], programs=[module], models=[lm, rater])
    examples = questions.examples(split, limit=limit, seed=seed, only=only, per_source=per_source)
    check_gold_sql(examples)
    metrics = choose_metrics(metric, questions, examples, rater, rate=bool(teacher))
    sources = SourceContents(examples)
    parameters = describe(module, questions, sources, lm, split=split, seed=seed)
    if "seed" in (provenance := getattr(module, "provenance", {})):
        parameters["compile_seed"] = provenance["seed"]
    if metrics.keys() & RATED:
        parameters["rater"] = rater.model
    state = json.dumps(module.dump_state(), default=str) if is_foreign else program_json(module)
    key = digest(
        [
            state,
            parameters,
            identity_of(lm),
            embedder_identity(),
            [identity_of_metric(*each) for each in metrics.items()],
        ]
    )
    notes = [*questions.notes, *drawn_notes(examples), *leak_warnings(getattr(module, "provenance", {}), examples)]

    with ExitStack() as held:
        resumed = held.enter_context(runs.resuming(key, name))
        name = name or (resumed.name if resumed else run_name(module))
        tracked = held.enter_context(
            TrackedRun("eval", name, parameters, enabled=track, resume=resumed.run_id if resumed else None)
        )
        done = resumed.outcomes if resumed else []
        run = Run(tracked.run_id, name, next(iter(metrics)), parameters, notes, done, sources.names(), tracked.is_on)
        if not resumed:
            held.enter_context(claimed(run.run_id))
        if resumed:
            notify(f"Continuing the run {run.run_id}: {run.n} of {len(examples)} questions are done.")
        runs.begin(run, key)
        with using(lm, threads), IS_REPEATABLE.set_to(True):
            waiting = _unanswered(run, examples)
            if ray:
                selection = {"split": split, "limit": limit, "seed": seed, "only": only, "per_source": per_source}
                outcomes = on_cluster(ray, Work.of(module, questions, selection, lm, rater, metric), waiting)
            else:
                outcomes = run_examples(module, waiting, metrics, threads_for(lm))
            _record(run, tracked, module, examples, outcomes)
        run.notes += [*sources.changes(), *metric_notes(run)]
        runs.finish(run)
        predictions = run.json_lines()
        if out:
            write_text(Path(out).expanduser(), predictions)
        log_results(tracked, run)
        tracked.log_file("predictions.jsonl", predictions)
        tracked.log_part("dataset", log_dataset, parameters, examples, "evaluation")
        if not is_foreign:
            tracked.log_file("program.json", state)
            tracked.log_part("prompts", log_prompts, module, examples)
            tracked.log_part("model", log_model_score, module, run)
    return run


def _unanswered(run: Run, examples: list[Any]) -> list[Any]:
    """A failure may have been the very fault that stopped the run, so failed questions are asked again, last."""
    failed = {outcome.id for outcome in run.outcomes if outcome.error is not None}
    run.outcomes = [outcome for outcome in run.outcomes if outcome.error is None]
    done = {outcome.id for outcome in run.outcomes}
    return sorted(by_source(each for each in examples if each.id not in done), key=lambda each: each.id in failed)


def _record(run: Run, tracked: TrackedRun, module: Any, examples: list[Any], outcomes: Iterator[Outcome]) -> None:
    """Only what a crash would lose is done while answers come in: the rest would hold up a fast server."""
    by_id, fresh = {example.id: example for example in examples}, []
    try:
        with progress(run.name, len(examples), run.n) as advance:
            for outcome in outcomes:
                runs.record(run, outcome)
                fresh.append(outcome)
                advance()
    finally:
        for outcome in sorted(fresh, key=lambda each: each.scores[run.metric])[:MOST_TRACES]:
            tracked.log_part("traces", log_trace, run.parameters["program"], outcome)
        # After a crash, earlier answers are here too, without their stage calls.
        wrong = [each for each in run.outcomes if each.scores[run.metric] < GOOD_SCORES.get(run.metric, 1.0)]
        for outcome in (each for each in wrong if not each.fault):
            calls = [(call.name, call.outputs) for call in outcome.stages]
            fault = diagnose(module, by_id[outcome.id], calls, outcome.details, outcome.error)
            outcome.fault = {"kind": fault.kind, "stage": fault.stage}
        runs.save(run, wrong)
    order = {name: position for position, name in enumerate(by_id)}
    run.outcomes.sort(key=lambda outcome: order[outcome.id])
