"""Running an experiment file: programs, times optimizers, times seeds."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, product
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise import __version__
from sourcewise.core.errors import InputError
from sourcewise.core.files import check_outside, digest, write_text
from sourcewise.core.home import home
from sourcewise.core.locks import claimed
from sourcewise.core.outputs import check_output, check_replaceable, save_output
from sourcewise.core.progress import notify
from sourcewise.experiments import run_store
from sourcewise.experiments.compile import check_trainable, compile
from sourcewise.experiments.conditions import model_conditions
from sourcewise.experiments.evaluate import evaluate
from sourcewise.experiments.metric_choice import choose_metrics, identity_of_metric, metric_files
from sourcewise.experiments.parameters import describe_data
from sourcewise.experiments.runs import Run
from sourcewise.experiments.suite.report import CSV_FILE, MARKDOWN_FILE, Experiment, Row
from sourcewise.experiments.suite.spec import ZERO_SHOT, Entry, Spec, read_spec
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.lm.providers import resolve_model
from sourcewise.lm.resuming import resumable
from sourcewise.optimizers.job import UnsuitedError
from sourcewise.programs.base import Program
from sourcewise.programs.saved import program_from_json, program_json
from sourcewise.questions.contents import SourceContents
from sourcewise.questions.question_set import QuestionSet

_FILE_SUFFIX = re.compile(r"\.(?:[A-Za-z]{2,4}|jsonl|parquet)")


def run(
    experiment: str | PathLike[str],
    *,
    out: str | PathLike[str] | None = None,
    limit: int | None = None,
    resplit: bool = False,
    model: str | dspy.BaseLM | None = None,
    teacher: str | dspy.BaseLM | None = None,
    threads: int | None = None,
    ray: str | None = None,
    track: bool = True,
) -> Experiment:
    """Run an experiment file. The folder `out` receives the table, as Markdown and CSV, and the compiled programs.

    `limit` and `resplit` overrule the file. An experiment that was interrupted, or met an outage, continues when the
    same call is made again.
    """
    spec = read_spec(Path(experiment).expanduser())
    if limit is not None:
        spec = spec.model_copy(update={"limit": limit})
    if resplit:
        spec = spec.model_copy(update={"resplit": True})
    lm = resolve_model(model)
    teacher_lm = resolve_model(teacher) if teacher else None
    models = [lm, teacher_lm] if teacher_lm else [lm]
    sets = spec.question_sets()
    set_names = _set_names(sets)
    described = [_check_and_describe(spec, questions, lm) for questions in sets]
    programs = [spec.program_of(entry) for entry in spec.entries()]
    folder = Path(out).expanduser() if out else None
    if folder:
        inputs = [Path(experiment).expanduser()]
        for questions in sets:
            inputs += questions.files()
        _make_folder(folder, inputs)
        for name in _output_names(spec, set_names):
            check_output(folder / name, [*inputs, *metric_files(spec.metrics())], programs=programs, models=models)
            check_replaceable(folder / name)

    states = [program_json(program) for program in programs]
    key = digest([spec.model_dump(), described, states, [model_conditions(used) for used in models]])
    data = ",".join(questions.name for questions in sets)
    parameters = {"model": lm.model, "data": data, "sourcewise_version": __version__}
    with (
        _checkpoint_of(key) as checkpoint,
        resumable(checkpoint.path.stem),
        TrackedRun(
            "experiment", spec.name, parameters, enabled=track, resume=checkpoint.get(f"run {track}")
        ) as tracked,
    ):
        checkpoint.keep(f"run {track}", tracked.run_id)
        report = Experiment(tracked.run_id, spec.name)
        options = {"model": lm, "teacher": teacher_lm, "threads": threads, "metric": spec.metrics(), "track": track}
        runner = _Runner(spec, options, ray, checkpoint, report)
        with tracked.as_parent():
            for set_name, questions in zip(set_names, sets, strict=True):
                runner.run(set_name, questions)
        if tracked.is_on:
            tracked.describe(report.markdown())
        if folder:
            # Only now, so that a stopped experiment leaves an earlier table beside the programs that earned it.
            for name, program in runner.compiled.items():
                save_output(folder / _file_name(name), program_json(program), result=report)
            report.write(folder)
        if not report.unanswered:
            report.log(tracked)
            checkpoint.path.unlink()
    return report


class _Checkpoint:
    """What an unfinished experiment has done, so that it repeats no compiling and makes no second MLflow run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._done: dict[str, str] = {}
        if path.exists():
            self._done = json.loads(path.read_text(encoding="utf-8"))

    def get(self, step: str) -> str | None:
        """Return what a step gave, if it is done."""
        return self._done.get(step)

    def keep(self, step: str, result: str) -> None:
        """Save what a step gave."""
        self._done[step] = result
        write_text(self.path, json.dumps(self._done))


@contextmanager
def _checkpoint_of(key: str) -> Iterator[_Checkpoint]:
    """Hold the first checkpoint of this experiment that nobody is working on."""
    for number in count(1):
        name = key if number == 1 else f"{key}-{number}"
        with claimed(name) as is_ours:
            if is_ours:
                yield _Checkpoint(home("experiments") / f"{name}.json")
                return


@dataclass
class _Runner:
    """Adds an experiment's rows to its report."""

    spec: Spec
    options: dict[str, Any]
    """The arguments that `compile` and `evaluate` both take."""
    ray: str | None
    checkpoint: _Checkpoint
    report: Experiment
    compiled: dict[str, Program] = field(default_factory=dict)
    """The programs compiled so far, by the names of their rows."""

    def run(self, set_name: str, questions: QuestionSet) -> None:
        """Score each program as it is given, and then compiled.

        Every run answers the same questions. Seeds vary only the compiling.
        """
        for note in questions.notes:
            self.report.notes.append(f"{set_name}: {note}" if len(self.spec.data) > 1 else note)
        baseline = None
        for entry in self.spec.entries():
            program = self.spec.program_of(entry)
            state = "as saved" if program.provenance else ZERO_SHOT
            zero_shot = self._evaluate(_row_name(self.spec, set_name, entry, state), program, questions)
            self.report.rows.append(Row(set_name, entry.label, state, zero_shot, baseline=baseline))
            baseline = baseline or zero_shot
            for optimizer in self.spec.optimizers_of(entry):
                try:
                    for seed in dict.fromkeys(self.spec.seeds):
                        name = _row_name(self.spec, set_name, entry, optimizer, seed)
                        compiled = self._compile(name, entry, optimizer, seed, questions)
                        run = self._evaluate(name, compiled, questions)
                        calls = compiled.provenance["usage"]["calls"]
                        self.report.rows.append(
                            Row(set_name, entry.label, optimizer, run, seed, zero_shot, baseline, calls)
                        )
                        self.report.notes += [f"{name}: {note}" for note in run.notes if note not in questions.notes]
                except UnsuitedError as error:
                    self.report.notes.append(f"{entry.label} was not compiled with {optimizer}. {error}")

    def _compile(self, name: str, entry: Entry, optimizer: str, seed: int, questions: QuestionSet) -> Program:
        saved = self.checkpoint.get(f"compile {name}")
        if not saved:
            program = compile(
                self.spec.program_of(entry),
                questions,
                optimizer=optimizer,
                optimizer_calls=self.spec.optimizer_calls,
                seed=seed,
                **self.spec.train.model_dump(),
                **self.options,
            )
            saved = program_json(program)
            self.checkpoint.keep(f"compile {name}", saved)
        compiled = program_from_json(saved)
        if not compiled.provenance["learned"]:
            self.report.notes.append(f"{name} learned nothing, so it is the zero-shot program.")
        self.compiled[name] = compiled
        return compiled

    def _evaluate(self, name: str, program: Program, questions: QuestionSet) -> Run:
        run_id = self.checkpoint.get(f"eval {name}")
        if run_id:
            return run_store.find(run_id)
        run = evaluate(program, questions, name=name, ray=self.ray, **self.spec.selection(), **self.options)
        if not run.unanswered:
            self.checkpoint.keep(f"eval {name}", run.run_id)
        notify(f"{name}: {run.usage.calls:,} calls and {run.usage.tokens:,} tokens for {run.n:,} questions")
        return run


def _row_name(spec: Spec, set_name: str, entry: Entry, optimizer: str, seed: int | None = None) -> str:
    """Return the name of a row's run. It has the set and the seed only if the experiment has several."""
    parts = [entry.label, optimizer]
    if len(spec.data) > 1:
        parts.insert(0, set_name)
    if len(spec.seeds) > 1 and seed is not None:
        parts.append(f"seed{seed}")
    return "-".join(parts)


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.=,-]+", "_", name) + ".json"


def _output_names(spec: Spec, set_names: list[str]) -> list[str]:
    """Return the files that the experiment will write, of which no two may share a name on any file system."""
    files = {MARKDOWN_FILE: MARKDOWN_FILE, CSV_FILE: CSV_FILE}
    for set_name, entry, seed in product(set_names, spec.entries(), dict.fromkeys(spec.seeds)):
        for optimizer in spec.optimizers_of(entry):
            file = _file_name(_row_name(spec, set_name, entry, optimizer, seed))
            if file.casefold() in files:
                raise InputError(f"Two programs would be saved as {file}. Give {entry.label!r} another `name`.")
            files[file.casefold()] = file
    return list(files.values())


def _check_and_describe(spec: Spec, questions: QuestionSet, lm: dspy.BaseLM) -> list[Any]:
    """Open everything that the experiment will read, and describe it."""
    scored = questions.examples(**spec.selection())
    metrics = choose_metrics(spec.metrics(), questions, scored, lm)
    samples = [scored]
    if any(spec.optimizers_of(entry) for entry in spec.entries()):
        check_trainable(questions, spec.train.split)
        samples.append(questions.examples(**spec.train.model_dump()))
    described = [describe_data(questions, SourceContents(examples), split="", seed=0) for examples in samples]
    identities = [identity_of_metric(name, metric) for name, metric in metrics.items()]
    return [*described, *identities]


def _set_names(sets: list[QuestionSet]) -> list[str]:
    """Return the name of each set, numbered where two are the same."""
    names = [questions.name for questions in sets]
    return [f"{name}-{number}" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]


def _make_folder(folder: Path, inputs: list[Path]) -> None:
    if _FILE_SUFFIX.fullmatch(folder.suffix) and not folder.is_dir():
        raise InputError(f"--out takes a folder, for {MARKDOWN_FILE} and {CSV_FILE}, and {folder} is named as a file.")
    check_outside(folder, inputs)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}. Name another --out.") from None
