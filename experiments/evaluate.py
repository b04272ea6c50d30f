"""Evaluating a program on a split."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
from typing import Any

import dspy

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest
from sourcewise.core.locks import claimed
from sourcewise.core.outputs import check_output
from sourcewise.core.progress import notify
from sourcewise.experiments import run_store
from sourcewise.experiments.cluster import Work, check_can_spread, on_cluster
from sourcewise.experiments.conditions import model_conditions, scoring_conditions, stage_conditions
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
from sourcewise.experiments.recording import Recorder
from sourcewise.experiments.results_file import check_results_file, save_results, shareable_lines
from sourcewise.experiments.run_store import Status
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.comparisons import log_scores
from sourcewise.experiments.tracking.datasets import log_dataset
from sourcewise.experiments.tracking.models import log_model_score
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.lm.context import scoring
from sourcewise.lm.providers import check_keys_are_apart, resolve_model, threads_for, using
from sourcewise.lm.resuming import resumable
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.escalation import escalating_to
from sourcewise.programs.saved import load_program, program_json
from sourcewise.questions.contents import SourceContents
from sourcewise.questions.leaks import drawn_notes, leak_warnings
from sourcewise.scoring.examples import check_gold_sql
from sourcewise.scoring.loop import Outcome, by_source, run_examples
from sourcewise.scoring.metrics import Metric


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
    escalate: str | dspy.BaseLM | None = None,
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
    `metric` names the main metric, or several. `teacher` rates free-text answers, for `lr1` and `lr2`, and finds
    the stage at fault where code cannot. `escalate` answers the questions that `model` doubts.
    `ray` is the address of a Ray cluster to spread the questions over.
    """
    module: Any = program
    if isinstance(program, Program) or not isinstance(program, dspy.Module):
        module = load_program(program, **(settings or {}))
    questions = load_dataset(data, compiled=module)
    module, lm = with_model(module, model)
    rater = resolve_model(teacher) if teacher else lm
    stronger = resolve_model(escalate) if escalate else None
    check_keys_are_apart(lm, rater if teacher else None, stronger)
    if stronger and ray:
        raise InputError("--escalate does not work across a cluster. Use it without --ray.")
    if out:
        check_output(out, [*questions.files(), *metric_files(metric)], programs=[module], models=[lm, rater, stronger])
        check_results_file(out)

    selection: dict[str, Any] = {"split": split, "limit": limit, "seed": seed, "only": only, "per_source": per_source}
    examples = questions.examples(**selection)
    check_gold_sql(examples)
    metrics = choose_metrics(metric, questions, examples, rater, rate=bool(teacher))
    main_metric = next(iter(metrics))
    is_rated = not metrics.keys().isdisjoint(RATED)

    sources = SourceContents(examples)
    parameters = describe(module, questions, sources, lm, split=split, seed=seed)
    provenance = getattr(module, "provenance", {})
    if "seed" in provenance:
        parameters["compile_seed"] = provenance["seed"]
    if is_rated:
        parameters["rater"] = rater.model
    if stronger:
        parameters["escalate"] = stronger.model
    conditions = scoring_conditions(main_metric, metrics[main_metric], examples)
    conditions |= model_conditions(lm, rater if is_rated else None, stronger)
    conditions |= stage_conditions(module, lm)
    key = _run_key(module, parameters, conditions, metrics)
    notes = [*questions.notes, *drawn_notes(examples), *leak_warnings(provenance, examples)]

    with ExitStack() as held:
        resumed = held.enter_context(run_store.resuming(key, name or run_name(module)))
        resumed_id = None
        if resumed:
            resumed_id = resumed.run_id
            name = name or resumed.name
        name = name or run_name(module)
        tracked = held.enter_context(TrackedRun("eval", name, parameters, enabled=track, resume=resumed_id))
        run = Run(
            tracked.run_id,
            name,
            main_metric,
            parameters,
            notes,
            contents=sources.names(),
            is_tracked=tracked.is_on,
            conditions=conditions,
        )
        if resumed:
            run.outcomes = _settled(resumed)
            notify(f"Continuing the run {run.run_id}: {run.n} of {len(examples)} questions are done.")
        else:
            held.enter_context(claimed(run.run_id))
        waiting = _waiting(examples, run, resumed)

        run_store.begin(run, key)
        with resumable(run.run_id), using(lm, threads), escalating_to(stronger), scoring():
            if ray:
                check_can_spread(module, questions, [lm, rater])
                outcomes = on_cluster(ray, Work.of(module, questions, selection, lm, rater, metric), waiting)
            else:
                outcomes = run_examples(module, waiting, metrics, threads_for(lm))
            recorder = Recorder(run, tracked, module, lm, {example.id: example for example in examples})
            recorder.record(outcomes, rater if teacher else None)
        run.notes += [*sources.changes(), *metric_notes(run)]
        _finish(run, tracked, module, examples, out)
    return run


def _run_key(module: Any, parameters: dict[str, Any], conditions: dict[str, str], metrics: dict[str, Metric]) -> str:
    """Return a digest of all that must be the same for one call to continue another's run."""
    state = program_json(module) if isinstance(module, Program) else json.dumps(module.dump_state(), default=str)
    # The profile follows from the model and the settings.
    described = {name: value for name, value in parameters.items() if name != "profile"}
    metric_identities = [identity_of_metric(name, metric) for name, metric in metrics.items()]
    return digest([state, described, conditions, metric_identities])


def _finish(run: Run, tracked: TrackedRun, module: Any, examples: list[Any], out: str | PathLike[str] | None) -> None:
    """Save and log a run. It is complete only once `out` is saved, so that a repeat can save it with no new calls."""
    run_store.finish(run, Status.TO_BE_REPEATED)
    if run.unanswered:
        log_scores(tracked, run)
        if out:
            save_results(run, out)
        return
    if out:
        save_results(run, out)
    run_store.finish(run)
    log_scores(tracked, run)
    tracked.log_file("predictions.jsonl", shareable_lines(run))
    tracked.log_part("dataset", log_dataset, run.parameters, examples, "evaluation")
    if isinstance(module, Program):
        tracked.log_file("program.json", program_json(module))
        tracked.log_part("model", log_model_score, module, run)


def _settled(resumed: Run) -> list[Outcome]:
    """Return the outcomes that stand. In a run that was stopped, any failure may have been what stopped it."""
    if run_store.status_of(resumed.run_id) == Status.UNDER_WAY:
        return [outcome for outcome in resumed.outcomes if outcome.error is None]
    return [outcome for outcome in resumed.outcomes if not outcome.met_outage]


def _waiting(examples: list[Any], run: Run, resumed: Run | None) -> list[Any]:
    """Return the questions still to ask. Those that failed before come last, so that they hold up no others."""
    done = {outcome.id for outcome in run.outcomes}
    waiting = by_source(example for example in examples if example.id not in done)
    if resumed:
        tried = {outcome.id for outcome in resumed.outcomes}
        waiting.sort(key=lambda example: example.id in tried)
    return waiting
