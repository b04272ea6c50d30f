"""Compiling a program against a training split."""

import io
import json
import logging
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import dspy
from dspy.teleprompt import Teleprompter

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest
from sourcewise.core.outputs import check_output, check_replaceable, check_suffix, save_output
from sourcewise.core.progress import kept_visible, progress
from sourcewise.experiments.loading import Data, how_split, load_dataset
from sourcewise.experiments.metric_choice import MetricNames, choose_metrics, identity_of_metric, metric_files
from sourcewise.experiments.parameters import describe
from sourcewise.experiments.runs import MOST_WARNINGS
from sourcewise.experiments.tracking.compiling import log_program, log_trials
from sourcewise.experiments.tracking.datasets import log_dataset
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.lm.call_limit import limit_calls
from sourcewise.lm.context import RUN, scoring
from sourcewise.lm.halting import halting_on_fatal_errors
from sourcewise.lm.metering import metered
from sourcewise.lm.providers import check_keys_are_apart, has_known_weights, identity_of, resolve_model, using
from sourcewise.lm.resuming import resumable
from sourcewise.optimizers.base import restore_lm
from sourcewise.optimizers.calibrate import calibrate, calibrate_if_free
from sourcewise.optimizers.changes import changes
from sourcewise.optimizers.defaults import default_chain
from sourcewise.optimizers.finetune.lessons import find_lessons
from sourcewise.optimizers.job import DEFAULT_CALLS, Job, Trial
from sourcewise.optimizers.registry import optimizer_names, optimizers_for
from sourcewise.optimizers.search import MOST_VAL
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.profile import using_profile
from sourcewise.programs.saved import load_program, program_json
from sourcewise.programs.state import save_adapters
from sourcewise.questions.contents import SourceContents
from sourcewise.questions.drawing import draw_questions
from sourcewise.questions.leaks import TRAINED_ON, drawn_notes, training_digests, unseen_in_test
from sourcewise.questions.question_set import QuestionSet
from sourcewise.scoring.examples import check_gold_sql
from sourcewise.scoring.metrics import GOOD_SCORES, Metric
from sourcewise.sources.opening import listed_sources, open_sources, paths_of

NOTHING_LEARNED = "Nothing was learned: the compiled program sends the same prompts as before."
NOT_VALIDATING = {"labels", "gist", "mine", "refine", "bootstrap"}
"""These optimizers choose nothing on the validation questions."""
_PROVENANCE_PARAMETERS = ("optimizer", "data", "data_hash", "split", "n", "seed")


def compile(
    program: str | PathLike[str] | Program,
    data: Data | None = None,
    *,
    source: Any = (),
    count: int | None = None,
    optimizer: str | Teleprompter | None = None,
    optimizer_calls: int = DEFAULT_CALLS,
    split: str = "train",
    limit: int | None = None,
    seed: int = 0,
    only: str | None = None,
    per_source: int | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | dspy.BaseLM | None = None,
    teacher: str | dspy.BaseLM | None = None,
    escalate: str | dspy.BaseLM | None = None,
    calibrate: bool | None = None,
    metric: MetricNames = None,
    threads: int | None = None,
    out: str | PathLike[str] | None = None,
    examples_out: str | PathLike[str] | None = None,
    track: bool = True,
) -> Program:
    """Return a compiled copy of the program, saved to `out` if that is given. Its `provenance` says how it went.

    With no `data`, it learns from `count` questions that are drawn from `source`, as by `draw_questions`.
    `optimizer` is a name, or several joined by commas, which run in order; each makes at most `optimizer_calls` calls.
    It may also be a DSPy optimizer object, which keeps its own metric and budget. With none, a chain is chosen that
    suits the sources, the labels and the teacher.
    `teacher` writes demonstrations and instructions, and candidates are judged on `model`.
    `escalate` is a stronger model for doubtful questions, for which a threshold is chosen.
    `calibrate` says whether to fit its probabilities: by default yes, but after `labels` alone only if that is free.
    `examples_out` receives the accepted calls as chat rows, for a provider's fine-tuning.
    """
    student = load_program(program, **(settings or {}))
    names = optimizer_names(optimizer) if optimizer else []
    if optimizer_calls < 1:
        raise InputError(f"--optimizer-calls must be at least 1, and is {optimizer_calls}.")
    if escalate and calibrate is False:
        raise InputError("--escalate has a threshold chosen from the calibration, so leave out --no-calibrate.")
    own_lm = student.own_model()
    teacher_lm = resolve_model(teacher) if teacher else None
    student, lm = with_model(student, model or own_lm)
    check_keys_are_apart(lm, teacher_lm, resolve_model(escalate) if escalate else None)
    models = [lm, teacher_lm] if teacher_lm else [lm]

    questions, inputs = _given_questions(student, data, source, count)
    _check_outputs(out, examples_out, [*inputs, *metric_files(metric)], student, models)

    selection: dict[str, Any] = {"limit": limit, "seed": seed, "only": only, "per_source": per_source}
    model_names = [used.model for used in models]
    origin = _origin(questions, source)
    task = [program_json(student), names, optimizer_calls, model_names, origin, count, split, selection]
    with resumable(task), using_profile(student.settings.profile):
        with metered() as drawing_meter:
            if questions is None:
                questions = draw_questions(
                    source,
                    count=count,
                    seed=seed,
                    glossary=student.settings.glossary,
                    profile=student.settings.profile,
                    hold_out=False,
                    model=teacher_lm or lm,
                    threads=threads,
                )

        check_trainable(questions, split)
        examples = questions.examples(split, **selection)
        notes = list(questions.notes)
        chain = optimizer
        if not chain:
            chain, choice = default_chain(student, examples, has_teacher=teacher_lm is not None)
            notes.append(choice)
        names = optimizer_names(chain)
        valset = _validation(questions, seed) if split == "train" and not only else []
        chosen_on = [] if NOT_VALIDATING.issuperset(names) else valset
        if set(names) != {"labels"}:  # which passes over a query that does not run, and pays for nothing
            check_gold_sql([*examples[:optimizer_calls], *chosen_on])
        metrics = choose_metrics(metric, questions, examples, teacher_lm or lm)
        metric_name = next(iter(metrics))

        parameters = describe(student, questions, SourceContents(examples), lm, split=split, seed=seed)
        parameters.update(optimizer=",".join(names), optimizer_calls=optimizer_calls, metric=metric_name)
        if teacher_lm:
            parameters["teacher"] = teacher_lm.model
        job = _job(parameters, examples, valset, metrics[metric_name], lm, teacher_lm)

        with TrackedRun("compile", f"compile-{student.name}-{','.join(names)}", parameters, enabled=track) as tracked:
            with using(lm, threads), scoring(), metered() as meter:
                result = _optimize(student, chain, job)
                result.summaries += _calibrate(result.program, job, names, escalate, is_wanted=calibrate)
                chats = _accepted_calls(result.program, job) if examples_out else []
            if examples_out:
                result.summaries.append(f"{len(chats):,} accepted calls are in {Path(examples_out).name}")
            compiled = result.program
            seen = [*examples, *chosen_on]
            changed = changes(student, compiled, seen)
            if compiled.calibrations != student.calibrations:
                changed.append("new calibration of its probabilities")
            outcome = changed or [NOTHING_LEARNED]
            warnings = [f"While compiling: {warning}" for warning in meter.warnings[:MOST_WARNINGS]]
            compiled.provenance = {
                **_how_compiled(parameters, examples, lm, teacher_lm),
                **how_split(questions),
                "learned": bool(changed),
                "report": [*notes, *drawn_notes(seen), *result.summaries, *outcome, *warnings],
                "usage": (drawing_meter.usage + meter.usage).to_dict(),
                TRAINED_ON: training_digests(student.provenance, seen),
            }
            if out:
                save_output(out, program_json(compiled), result=compiled)
                save_adapters(compiled, Path(out).expanduser().parent)
            if examples_out:
                save_output(examples_out, "".join(chats), result=compiled)
            tracked.log_file("prompt_diff.txt", "\n".join(outcome))
            tracked.log_part("dataset", log_dataset, parameters, examples, "training")
            compiled.model_uri = log_program(tracked, student, compiled, examples, lm)
            log_trials(tracked, result.trials)
            tracked.log_series("loss", dict(enumerate(result.losses)))
    return restore_lm(compiled, None if model else own_lm)


def check_trainable(questions: QuestionSet, split: str) -> None:
    """Refuse to train on a set that has only test questions."""
    if split == "train" and split not in questions:
        raise InputError(
            f"{questions.name} has no train split, and compiling on its test questions would spoil them. "
            "Add training questions, or name the column that marks them (--column split=NAME; in an experiment file, "
            "under `columns`). A set with one split can be divided by --resplit."
        )


def _given_questions(
    student: Program, data: Data | None, source: Any, count: int | None
) -> tuple[QuestionSet | None, list[Path]]:
    """Return the user's questions, or None if they are to be drawn, and the files that no output may replace."""
    if data is None:
        return None, paths_of(listed_sources(source))
    if count is not None:
        raise InputError("--count is for questions that are drawn from --source. For a sample of DATA, use --limit.")
    questions = load_dataset(data, source=source, compiled=student)
    return questions, questions.files()


def _job(
    parameters: dict[str, Any],
    examples: list[dspy.Example],
    valset: list[dspy.Example],
    metric: Metric,
    lm: dspy.BaseLM,
    teacher: dspy.BaseLM | None,
) -> Job:
    """Return what the optimizers are given, with the key under which a search resumes."""
    seed = parameters["seed"]
    calls = parameters["optimizer_calls"]
    judging = [SourceContents(valset).digest(), identity_of_metric(parameters["metric"], metric), calls]
    weights = []
    if parameters["optimizer"] != "labels":  # which needs no model, so none is downloaded or reached for it
        weights = [_weights(used) for used in (lm, teacher) if used]
    return Job(
        # Optimizers that stop early would otherwise see only the start of the file.
        trainset=_shuffled(examples, seed),
        valset=valset,
        metric=metric,
        good_score=GOOD_SCORES.get(parameters["metric"], 1.0),
        teacher=teacher,
        calls=calls,
        seed=seed,
        key=digest([parameters["data_hash"], judging, weights]),
    )


def _how_compiled(
    parameters: dict[str, Any], examples: list[dspy.Example], lm: dspy.BaseLM, teacher: dspy.BaseLM | None
) -> dict[str, Any]:
    """Return the part of a provenance that says what went in: the optimizer, the questions and the models."""
    return {
        **{name: parameters[name] for name in _PROVENANCE_PARAMETERS},
        "student": _model_name(lm),
        "teacher": _model_name(teacher) if teacher else None,
        "kinds": _kinds_of_source(examples),
    }


@dataclass
class _Optimized:
    """A program after a chain of optimizers, with what each of them reported."""

    program: Program
    summaries: list[str] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)


def _optimize(student: Program, chain: str | Teleprompter, job: Job) -> _Optimized:
    """Run each optimizer of the chain on what the one before it made."""
    result = _Optimized(student)
    for name, optimizer in zip(optimizer_names(chain), optimizers_for(chain, job), strict=True):
        with (
            halting_on_fatal_errors(),
            _quietly(),
            progress(f"{name}, in calls", job.calls) as advance,
            limit_calls(job.calls, advance) as limit,
        ):
            result.program = optimizer.compile(result.program, trainset=job.trainset, valset=job.valset)
        result.trials += optimizer.trials
        result.losses += optimizer.losses
        result.summaries.append(f"{name}: {optimizer.summary}")
        if limit.spent:
            result.summaries.append(
                f"{name} made {limit.spent:,} of the {job.calls:,} calls that --optimizer-calls allows"
            )
    return result


def _calibrate(
    compiled: Program, job: Job, names: list[str], escalate: str | dspy.BaseLM | None, *, is_wanted: bool | None
) -> list[str]:
    """Calibrate, and return lines on how that went. `labels` needs no model, so nothing is spent after it unasked."""
    if is_wanted is False:
        return []
    if escalate:
        return calibrate(compiled, job, resolve_model(escalate))
    if is_wanted or set(names) != {"labels"}:
        return calibrate(compiled, job)
    return calibrate_if_free(compiled, job)


def _accepted_calls(compiled: Program, job: Job) -> list[str]:
    """Return a line of JSON for each call that a label or a right answer bears out, as the program would send it."""
    with limit_calls(job.calls):
        found = find_lessons(compiled, job, trains=False)
    return [json.dumps(lesson.as_chat(), ensure_ascii=False) + "\n" for lesson in found.lessons]


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence DSPy's optimizers, which print bars, whole prompts, and a traceback for each failed question."""
    logger = logging.getLogger("dspy")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with kept_visible(), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)


def _check_outputs(
    out: str | PathLike[str] | None,
    examples_out: str | PathLike[str] | None,
    inputs: list[Path],
    student: Program,
    models: list[dspy.BaseLM],
) -> None:
    """Refuse, before any work, a file that could not be saved or that would replace something."""
    if out:
        check_output(out, inputs, programs=[student], models=models)
        if Path(out).suffix:
            check_suffix(out, (".json",))
        check_replaceable(out)
    if examples_out:
        check_output(examples_out, inputs, programs=[student], models=models)
        check_suffix(examples_out, (".jsonl",), "--examples-out")
        check_replaceable(examples_out, "--examples-out")


def _origin(questions: QuestionSet | None, source: Any) -> list[str]:
    """Return what identifies the questions: their set, or the sources that they will be drawn from."""
    if questions is None:
        return [opened.id for opened in open_sources(source)]
    return [questions.name, questions.path]


def _validation(questions: QuestionSet, seed: int) -> list[dspy.Example]:
    """Return validation questions, but never a test one: in a file with only train and val, `eval` reports on val."""
    if "val" not in questions:
        return []
    examples = questions.examples("val", limit=MOST_VAL, seed=seed)
    return _shuffled(unseen_in_test(questions, examples), seed)


def _shuffled(examples: list[dspy.Example], seed: int) -> list[dspy.Example]:
    return random.Random(seed).sample(examples, len(examples))


def _kinds_of_source(examples: list[dspy.Example]) -> list[str]:
    return sorted({source.kind for example in examples for source in open_sources(example.source)})


def _weights(lm: dspy.BaseLM) -> list[str | None]:
    """Return what a study's trials hold for. If a server does not say which weights it has, that is this run alone."""
    run = RUN.get()
    if run and not has_known_weights(lm):
        return [identity_of(lm), run.token]
    return [identity_of(lm), None]


def _model_name(lm: dspy.BaseLM) -> str:
    """Return a model's name for a file that is passed around, so without the folders of weights on this machine."""
    path = Path(lm.model.removeprefix("local/")).expanduser()
    if lm.model.startswith("local/") and path.exists():
        return f"local/{path.name}"
    return str(lm.model)
