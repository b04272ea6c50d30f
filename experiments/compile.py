"""Compiling a program against a training split."""

import io
import logging
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import dspy
from dspy.teleprompt import Teleprompter

from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import digest
from sourcewise.core.outputs import check_output, check_replaceable, check_suffix, save_output
from sourcewise.core.progress import kept_visible, progress
from sourcewise.experiments.loading import Data, load_dataset
from sourcewise.experiments.metric_choice import MetricNames, choose_metrics, identity_of_metric, metric_files
from sourcewise.experiments.parameters import describe
from sourcewise.experiments.runs import MOST_WARNINGS
from sourcewise.experiments.tracking.charts import pareto_chart
from sourcewise.experiments.tracking.datasets import log_dataset
from sourcewise.experiments.tracking.models import log_model
from sourcewise.experiments.tracking.prompts import log_prompts
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.lm.allowance import allowing
from sourcewise.lm.context import IS_REPEATABLE, RUN
from sourcewise.lm.halting import halting_on_fatal_errors
from sourcewise.lm.metering import metered
from sourcewise.lm.providers import has_known_weights, identity_of, resolve_model, using
from sourcewise.lm.resuming import resumable
from sourcewise.optimizers.base import Optimizer, given_back
from sourcewise.optimizers.changes import changes
from sourcewise.optimizers.job import DEFAULT_CALLS, Job, Trial
from sourcewise.optimizers.registry import OPTIMIZERS, Step
from sourcewise.optimizers.search import MOST_VAL
from sourcewise.optimizers.stock import run_stock
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.saved import load_program, program_json
from sourcewise.questions.contents import SourceContents
from sourcewise.questions.drawing import draw_questions
from sourcewise.questions.leaks import TRAINED_ON, drawn_notes, training_digests, unseen_in_test
from sourcewise.questions.question_set import QuestionSet
from sourcewise.scoring.examples import check_gold_sql
from sourcewise.scoring.metrics import GOOD_SCORES
from sourcewise.sources.opening import listed_sources, open_sources, paths_of

NOTHING_LEARNED = "Nothing was learned: the compiled program sends the same prompts as before."
NOT_VALIDATING = {"labels", "gist", "mine", "refine", "bootstrap"}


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
    metric: MetricNames = None,
    threads: int | None = None,
    out: str | PathLike[str] | None = None,
    track: bool = True,
) -> Program:
    """Return a compiled copy of the program, saved to `out` if that is given. Its `provenance` says how it went.

    With no `data`, it learns from `count` questions that are drawn from `source`, as by `draw_questions`.
    `optimizer` is a name, or several joined by commas, which run in order; each makes at most `optimizer_calls` calls.
    It may also be a DSPy optimizer object, which keeps its own metric and budget.
    `teacher` writes demonstrations and instructions, and candidates are judged on `model`.
    """
    student = load_program(program, **(settings or {}))
    steps = _steps(optimizer or student.default_optimizer)
    names = [name for name, _ in steps]
    if optimizer_calls < 1:
        raise InputError(f"--optimizer-calls must be at least 1, and is {optimizer_calls}.")
    own, stronger = student.own_model(), resolve_model(teacher) if teacher else None
    student, lm = with_model(student, model or own)
    if data is not None and count is not None:
        raise InputError("--count is for questions that are drawn from --source. For a sample of DATA, use --limit.")
    questions = None if data is None else load_dataset(data, source=source)
    if out:
        read = paths_of(listed_sources(source)) if questions is None else questions.files()
        check_output(out, [*read, *metric_files(metric)], programs=[student], models=[lm, stronger])
        if Path(out).suffix:
            check_suffix(out, (".json",))
        check_replaceable(out)
    asked = [each.id for each in open_sources(source)] if questions is None else [questions.name, questions.path]
    selection: dict[str, Any] = {"limit": limit, "seed": seed, "only": only, "per_source": per_source}
    models = [identity_of(each) for each in (lm, stronger) if each]

    with resumable([program_json(student), names, optimizer_calls, models, asked, count, split, selection]):
        with metered() as wording:
            if questions is None:
                drawing = {"count": count, "seed": seed, "glossary": student.settings.glossary, "threads": threads}
                questions = draw_questions(source, **drawing, hold_out=False, model=stronger or lm)
        check_trainable(questions, split)
        examples = questions.examples(split, **selection)
        valset = _validation(questions, seed) if split == "train" and not only and set(names) - NOT_VALIDATING else []
        if set(names) - {"labels"}:  # which passes over a query that does not run, and pays for nothing
            check_gold_sql([*examples[:optimizer_calls], *valset])
        metric_name, main_metric = next(iter(choose_metrics(metric, questions, examples, stronger or lm).items()))
        parameters = describe(student, questions, SourceContents(examples), lm, split=split, seed=seed)
        parameters |= {"optimizer": ",".join(names), "optimizer_calls": optimizer_calls, "metric": metric_name}
        if stronger:
            parameters["teacher"] = stronger.model
        scoring = [SourceContents(valset).digest(), identity_of_metric(metric_name, main_metric), optimizer_calls]
        key = digest([parameters["data_hash"], scoring, [_weights(each) for each in (lm, stronger) if each]])
        # Optimizers that stop early would otherwise see only the start of the file.
        shuffled = random.Random(seed).sample(examples, len(examples))
        good_score = GOOD_SCORES.get(metric_name, 1.0)
        job = Job(shuffled, main_metric, stronger, good_score, valset, optimizer_calls, seed, key)

        with TrackedRun("compile", f"compile-{student.name}-{','.join(names)}", parameters, enabled=track) as tracked:
            with using(lm, threads), IS_REPEATABLE.set_to(True), metered() as meter:
                compiled, summaries = _optimize(student, steps, job)
            changed = changes(student, compiled, [*examples, *valset])
            compiled.provenance = {
                **{key: parameters[key] for key in ("optimizer", "data", "data_hash", "split", "n", "seed")},
                "student": _model_name(lm),
                "teacher": _model_name(stronger) if stronger else None,
                "kinds": sorted({source.kind for example in examples for source in open_sources(example.source)}),
                "learned": bool(changed),
                "report": [
                    *questions.notes,
                    *drawn_notes([*examples, *valset]),
                    *summaries,
                    *(changed or [NOTHING_LEARNED]),
                    *(f"While compiling: {each}" for each in meter.warnings[:MOST_WARNINGS]),
                ],
                "usage": (wording.usage + meter.usage).to_dict(),
                TRAINED_ON: training_digests(student.provenance, [*examples, *valset]),
            }
            if out:
                save_output(out, program_json(compiled), result=compiled)
            tracked.log_file("prompt_diff.txt", "\n".join(changed or [NOTHING_LEARNED]))
            tracked.log_part("dataset", log_dataset, parameters, examples, "training")
            _log_program(tracked, student, compiled, examples)
            _log_trials(tracked, job.trials)
    return given_back(compiled, None if model else own)


def _weights(lm: dspy.BaseLM) -> list[str | None]:
    """What a study's trials hold for. Where a server does not say which weights it has, that is this run alone."""
    run = RUN.get()
    return [identity_of(lm), run.token if run and not has_known_weights(lm) else None]


def _model_name(lm: dspy.BaseLM) -> str:
    """A model's name for a file that is passed around, so without the folders of weights on this machine."""
    path = Path(lm.model.removeprefix("local/")).expanduser()
    return f"local/{path.name}" if lm.model.startswith("local/") and path.exists() else str(lm.model)


def optimizer_names(chain: str) -> list[str]:
    names = [name.strip() for name in chain.split(",")]
    for name in names:
        look_up(OPTIMIZERS, name, "optimizer")
    return names


def _steps(optimizer: str | Teleprompter) -> list[tuple[str, Step]]:
    if isinstance(optimizer, str):
        return [(name, OPTIMIZERS[name]) for name in optimizer_names(optimizer)]
    if isinstance(optimizer, type) or not callable(getattr(optimizer, "compile", None)):
        raise InputError(
            f"An optimizer is a name, or an object such as dspy.BootstrapFewShot(metric), not {optimizer!r}."
        )
    ours = {type(each): name for name, each in OPTIMIZERS.items()}
    step = partial(_run_ours if isinstance(optimizer, Optimizer) else run_stock, optimizer)
    return [(ours.get(type(optimizer), type(optimizer).__name__), step)]


def _run_ours(optimizer: Optimizer, program: Program, job: Job) -> tuple[Program, str]:
    own: dict[str, Any] = {"metric": optimizer.metric, "good_score": optimizer.good_score} if optimizer.metric else {}
    with allowing(optimizer.calls) as allowance:
        return optimizer(program, replace(job, teacher=optimizer.teacher or job.teacher, calls=allowance.calls, **own))


def check_trainable(questions: QuestionSet, split: str) -> None:
    if split == "train" and split not in questions:
        raise InputError(
            f"{questions.name} has no train split, and compiling on its test questions would spoil them. "
            "Add training questions, or name the column that marks them (--column split=NAME; in an experiment file, "
            "under `columns`). A set with one split can be divided by --resplit, in `run` or both `compile` and `eval`."
        )


def _validation(questions: QuestionSet, seed: int) -> list[dspy.Example]:
    """Never a test question: in a file with only train and val, val is what `eval` reports."""
    examples = (
        unseen_in_test(questions, questions.examples("val", limit=MOST_VAL, seed=seed)) if "val" in questions else []
    )
    return random.Random(seed).sample(examples, len(examples))


def _optimize(program: Program, steps: list[tuple[str, Step]], job: Job) -> tuple[Program, list[str]]:
    summaries = []
    for name, step in steps:
        showing = progress(f"{name}, in calls", job.calls)
        with halting_on_fatal_errors(), _quietly(), showing as advance, allowing(job.calls, advance) as allowance:
            program, summary = step(program, job)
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


def _log_program(tracked: TrackedRun, student: Program, compiled: Program, examples: list[dspy.Example]) -> None:
    demos = sum(len(stage.demos) for stage in compiled.predictors())
    tracked.log_metrics({"demos": demos, **compiled.provenance["usage"]})
    tracked.log_file("program.json", program_json(compiled))
    tracked.log_part("prompts", partial(log_prompts, link=False), student, examples)
    tracked.log_part("prompts", log_prompts, compiled, examples)
    compiled.model_uri = tracked.log_part("model", log_model, compiled, examples)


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
