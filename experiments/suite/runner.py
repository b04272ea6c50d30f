"""Running an experiment file: programs, times optimizers, times seeds."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, product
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
from sourcewise.experiments import runs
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
    lm, stronger = resolve_model(model), teacher and resolve_model(teacher)
    sets = spec.question_sets()
    described = [_checked(spec, questions, lm) for questions in sets]
    given = [spec.program_of(entry) for entry in spec.entries()]
    folder = Path(out).expanduser() if out else None
    if folder:
        read = [Path(experiment).expanduser(), *(file for questions in sets for file in questions.files())]
        _make(folder, read)
        for name in _outputs(spec, _names(sets)):
            check_output(folder / name, [*read, *metric_files(spec.metrics())], programs=given, models=[lm, stronger])
            check_replaceable(folder / name)
    programs = list(map(program_json, given))
    models = [model_conditions(each) for each in (lm, stronger) if each]
    key = digest([spec.model_dump(), described, programs, models])
    parameters = {"model": lm.model, "data": ",".join(each.name for each in sets), "sourcewise_version": __version__}

    with (
        _progress_of(key) as done,
        resumable(done.path.stem),
        TrackedRun("experiment", spec.name, parameters, enabled=track, resume=done.get(f"run {track}")) as tracked,
    ):
        done.keep(f"run {track}", tracked.run_id)
        report = Experiment(tracked.run_id, spec.name)
        common = {"model": lm, "teacher": stronger, "threads": threads, "metric": spec.metrics(), "track": track}
        compiled: dict[str, Program] = {}
        with tracked.as_parent():
            for data, questions in zip(_names(sets), sets, strict=True):
                _Runner(spec, data, questions, common, ray, compiled, done, report).run()
        if folder:
            # Only now, so that a stopped experiment leaves an earlier table beside the programs that earned it.
            for name, program in compiled.items():
                save_output(folder / _file_name(name), program_json(program), result=report)
            report.write(folder)
        report.log(tracked)
        if not report.unanswered:
            done.path.unlink()
    return report


class _Progress:
    """What an unfinished experiment has done, so that it repeats no compiling and makes no second MLflow run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._done: dict[str, str] = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}

    def get(self, name: str) -> str | None:
        return self._done.get(name)

    def keep(self, name: str, value: str) -> str:
        self._done[name] = value
        write_text(self.path, json.dumps(self._done))
        return value


@contextmanager
def _progress_of(key: str) -> Iterator[_Progress]:
    """The first record of this experiment that nobody is working on."""
    for name in chain([key], (f"{key}-{number}" for number in count(2))):
        with claimed(name) as is_ours:
            if is_ours:
                yield _Progress(home("experiments") / f"{name}.json")
                return


@dataclass
class _Runner:
    """The experiment on one set of questions. Every run answers the same ones; seeds vary only the compiling."""

    spec: Spec
    data: str
    questions: QuestionSet
    common: dict[str, Any]
    ray: str | None
    compiled: dict[str, Program]
    """The programs compiled so far, by the names of their rows."""
    done: _Progress
    report: Experiment

    def run(self) -> None:
        self.report.notes += [f"{self.data}: {note}" if self.spec.data[1:] else note for note in self.questions.notes]
        baseline = None
        for entry in self.spec.entries():
            given = self.spec.program_of(entry)
            state = "as saved" if given.provenance else ZERO_SHOT
            zero_shot = self._evaluated(_name(self.spec, self.data, entry, state, None), given)
            self.report.rows.append(Row(self.data, entry.label, state, None, zero_shot, None, baseline, 0))
            baseline = baseline or zero_shot
            for optimizer in self.spec.optimizers_of(entry):
                try:
                    for seed in dict.fromkeys(self.spec.seeds):
                        name = _name(self.spec, self.data, entry, optimizer, seed)
                        compiled = self._compiled(name, entry, optimizer, seed)
                        outcome, calls = self._evaluated(name, compiled), compiled.provenance["usage"]["calls"]
                        self.report.rows.append(
                            Row(self.data, entry.label, optimizer, seed, outcome, zero_shot, baseline, calls)
                        )
                        self.report.notes += [
                            f"{name}: {note}" for note in outcome.notes if note not in self.questions.notes
                        ]
                except UnsuitedError as error:
                    self.report.notes.append(f"{entry.label} was not compiled with {optimizer}. {error}")

    def _compiled(self, name: str, entry: Entry, optimizer: str, seed: int) -> Program:
        if not (text := self.done.get(f"compile {name}")):
            options = {**self.spec.train.model_dump(), **self.common, "optimizer_calls": self.spec.optimizer_calls}
            made = compile(self.spec.program_of(entry), self.questions, optimizer=optimizer, seed=seed, **options)
            text = self.done.keep(f"compile {name}", program_json(made))
        compiled = program_from_json(text)
        if not compiled.provenance["learned"]:
            self.report.notes.append(f"{name} learned nothing, so it is the zero-shot program.")
        self.compiled[name] = compiled
        return compiled

    def _evaluated(self, name: str, program: Program) -> Run:
        if run_id := self.done.get(f"eval {name}"):
            return runs.find(run_id)
        outcome = evaluate(program, self.questions, name=name, ray=self.ray, **_selection(self.spec), **self.common)
        if not outcome.unanswered:
            self.done.keep(f"eval {name}", outcome.run_id)
        notify(f"{name}: {outcome.usage.calls:,} calls and {outcome.usage.tokens:,} tokens for {outcome.n:,} questions")
        return outcome


def _name(spec: Spec, data: str, entry: Entry, optimizer: str, seed: int | None) -> str:
    seeded = [f"seed{seed}"] if spec.seeds[1:] and seed is not None else []
    return "-".join([*([data] if spec.data[1:] else []), entry.label, optimizer, *seeded])


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.=,-]+", "_", name) + ".json"


def _outputs(spec: Spec, sets: list[str]) -> list[str]:
    """The files that the experiment will write, of which no two may share a name on any file system."""
    files = {MARKDOWN_FILE: MARKDOWN_FILE, CSV_FILE: CSV_FILE}
    for data, entry, seed in product(sets, spec.entries(), dict.fromkeys(spec.seeds)):
        for optimizer in spec.optimizers_of(entry):
            file = _file_name(_name(spec, data, entry, optimizer, seed))
            if file.casefold() in files:
                raise InputError(f"Two programs would be saved as {file}. Give {entry.label!r} another `name`.")
            files[file.casefold()] = file
    return list(files.values())


def _selection(spec: Spec) -> dict[str, Any]:
    return spec.model_dump(include={"split", "limit", "only", "per_source"})


def _checked(spec: Spec, questions: QuestionSet, lm: dspy.BaseLM) -> list[Any]:
    """Open everything that the experiment will read, and describe it."""
    samples = [questions.examples(**_selection(spec))]
    metrics = choose_metrics(spec.metrics(), questions, samples[0], lm)
    if any(map(spec.optimizers_of, spec.entries())):
        check_trainable(questions, spec.train.split)
        samples.append(questions.examples(**spec.train.model_dump()))
    described = [describe_data(questions, SourceContents(examples), split="", seed=0) for examples in samples]
    return [*described, *(identity_of_metric(*each) for each in metrics.items())]


def _names(sets: list[QuestionSet]) -> list[str]:
    names = [questions.name for questions in sets]
    return [f"{name}-{at}" if names.count(name) > 1 else name for at, name in enumerate(names, 1)]


def _make(folder: Path, read: list[Path]) -> None:
    if _FILE_SUFFIX.fullmatch(folder.suffix) and not folder.is_dir():
        raise InputError(f"--out takes a folder, for {MARKDOWN_FILE} and {CSV_FILE}, and {folder} is named as a file.")
    check_outside(folder, read)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}. Name another --out.") from None
