"""Evaluating a program on a split."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from os import PathLike
from typing import Any

import dspy

from sourcewise.core.files import digest
from sourcewise.core.locks import claimed
from sourcewise.core.outputs import check_output
from sourcewise.core.progress import notify, progress
from sourcewise.experiments import runs
from sourcewise.experiments.cluster import Work, on_cluster
from sourcewise.experiments.conditions import model_conditions, scoring_conditions
from sourcewise.experiments.loading import Data, load_dataset
from sourcewise.experiments.metric_choice import (
    RATED,
    MetricNames,
    choose_metrics,
    identity_of_metric,
    metric_files,
    metric_notes,
)
from sourcewise.experiments.parameters import describe, run_name
from sourcewise.experiments.results_file import check_results_file, save_results, shareable_lines
from sourcewise.experiments.runs import Run, Status
from sourcewise.experiments.tracking.comparisons import log_scores
from sourcewise.experiments.tracking.datasets import log_dataset
from sourcewise.experiments.tracking.models import log_model_score
from sourcewise.experiments.tracking.prompts import log_prompts
from sourcewise.experiments.tracking.traces import log_trace
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.lm.context import IS_REPEATABLE
from sourcewise.lm.providers import resolve_model, threads_for, using
from sourcewise.lm.resuming import resumable
from sourcewise.optimizers.diagnosis import diagnose
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.saved import load_program, program_json
from sourcewise.questions.contents import SourceContents
from sourcewise.questions.leaks import drawn_notes, leak_warnings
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
    """Score a program, or any `dspy.Module` with the same inputs. Questions that it fails on count as wrong.

    A run that was interrupted, or met an outage, continues when the same call is made again, unless a source or the
    model has changed.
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
        check_results_file(out)
    examples = questions.examples(split, limit=limit, seed=seed, only=only, per_source=per_source)
    check_gold_sql(examples)
    metrics = choose_metrics(metric, questions, examples, rater, rate=bool(teacher))
    sources = SourceContents(examples)
    parameters = describe(module, questions, sources, lm, split=split, seed=seed)
    provenance = getattr(module, "provenance", {})
    if "seed" in provenance:
        parameters["compile_seed"] = provenance["seed"]
    if metrics.keys() & RATED:
        parameters["rater"] = rater.model
    state = json.dumps(module.dump_state(), default=str) if is_foreign else program_json(module)
    main_metric = next(iter(metrics))
    conditions = scoring_conditions(main_metric, metrics[main_metric], examples)
    conditions |= model_conditions(lm, rater if "rater" in parameters else None)
    key = digest([state, parameters, conditions, [identity_of_metric(*each) for each in metrics.items()]])
    notes = [*questions.notes, *drawn_notes(examples), *leak_warnings(provenance, examples)]

    with ExitStack() as held:
        resumed = held.enter_context(runs.resuming(key, name or run_name(module)))
        name = name or (resumed.name if resumed else run_name(module))
        tracked = held.enter_context(
            TrackedRun("eval", name, parameters, enabled=track, resume=resumed.run_id if resumed else None)
        )
        run = Run(tracked.run_id, name, main_metric, parameters, notes, [], sources.names(), tracked.is_on, conditions)
        if resumed:
            run.outcomes = _settled(resumed)
            notify(f"Continuing the run {run.run_id}: {run.n} of {len(examples)} questions are done.")
        else:
            held.enter_context(claimed(run.run_id))
        waiting = _waiting(examples, run, resumed)
        runs.begin(run, key)
        with resumable(run.run_id), using(lm, threads), IS_REPEATABLE.set_to(True):
            if ray:
                selection = {"split": split, "limit": limit, "seed": seed, "only": only, "per_source": per_source}
                outcomes = on_cluster(ray, Work.of(module, questions, selection, lm, rater, metric), waiting)
            else:
                outcomes = run_examples(module, waiting, metrics, threads_for(lm))
            _record(run, tracked, module, examples, outcomes)
        run.notes += [*sources.changes(), *metric_notes(run)]
        runs.finish(run, Status.TO_BE_REPEATED)
        if run.unanswered:
            log_scores(tracked, run)
        if out:
            save_results(run, out)
        if not run.unanswered:
            runs.finish(run)
            log_scores(tracked, run)
            tracked.log_file("predictions.jsonl", shareable_lines(run))
            tracked.log_part("dataset", log_dataset, parameters, examples, "evaluation")
            if not is_foreign:
                tracked.log_file("program.json", state)
                tracked.log_part("prompts", log_prompts, module, examples)
                tracked.log_part("model", log_model_score, module, run)
    return run


def _settled(resumed: Run) -> list[Outcome]:
    """The outcomes that stand. In a run that was stopped, any failure may have been the very fault that stopped it."""
    if runs.status_of(resumed.run_id) == Status.UNDER_WAY:
        return [outcome for outcome in resumed.outcomes if outcome.error is None]
    return [outcome for outcome in resumed.outcomes if not outcome.met_outage]


def _waiting(examples: list[Any], run: Run, resumed: Run | None) -> list[Any]:
    """The questions still to ask. Those that failed before come last, so that they hold up no others."""
    done = {outcome.id for outcome in run.outcomes}
    tried = {outcome.id for outcome in resumed.outcomes} if resumed else set()
    return sorted(by_source(each for each in examples if each.id not in done), key=lambda each: each.id in tried)


def _record(run: Run, tracked: TrackedRun, module: Any, examples: list[Any], outcomes: Iterator[Outcome]) -> None:
    """Only what a crash would lose is done while answers come in: the rest would hold up a fast server."""
    by_id = {example.id: example for example in examples}
    fresh = []
    try:
        with progress(run.name, len(examples), run.n) as advance:
            for outcome in outcomes:
                runs.record(run, outcome)
                if not outcome.met_outage:  # its trace would show a score, and it is asked again
                    fresh.append(outcome)
                advance()
    finally:
        for outcome in sorted(fresh, key=lambda each: each.scores[run.metric])[:MOST_TRACES]:
            tracked.log_part("traces", log_trace, run.parameters["program"], outcome)
        _diagnose(run, module, by_id)
    order = {name: position for position, name in enumerate(by_id)}
    run.outcomes.sort(key=lambda outcome: order[outcome.id])


def _diagnose(run: Run, module: Any, examples: Mapping[str, Any]) -> None:
    """Find the fault behind each wrong answer. After a crash, earlier ones are here without their stage calls."""
    good_score = GOOD_SCORES.get(run.metric, 1.0)
    wrong = [each for each in run.outcomes if each.scores[run.metric] < good_score and not each.met_outage]
    for outcome in wrong:
        if not outcome.fault:
            calls = [(call.name, call.outputs) for call in outcome.stages]
            fault = diagnose(module, examples[outcome.id], calls, outcome.details, outcome.error)
            outcome.fault = {"kind": fault.kind, "stage": fault.stage}
    runs.save(run, wrong)
