"""Running an experiment file: models, times programs, times optimizers, times seeds."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count, product
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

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
from sourcewise.experiments.suite.report import CSV_FILE, MARKDOWN_FILE, Experiment, file_name, report_files
from sourcewise.experiments.suite.rows import Row
from sourcewise.experiments.suite.spec import ZERO_SHOT, Entry, Spec, read_spec
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.lm.providers import check_keys_are_apart, resolve_model
from sourcewise.lm.resuming import resumable
from sourcewise.optimizers.job import UnsuitedError
from sourcewise.programs.base import Program
from sourcewise.programs.saved import program_from_json, program_json
from sourcewise.programs.state import save_adapters
from sourcewise.questions.contents import SourceContents
from sourcewise.questions.question_set import QuestionSet

Model: TypeAlias = str | dspy.BaseLM
_FILE_SUFFIX = re.compile(r"\.(?:[A-Za-z]{2,4}|jsonl|parquet)")


def run(
    experiment: str | PathLike[str],
    *,
    out: str | PathLike[str] | None = None,
    limit: int | None = None,
    resplit: bool = False,
    model: Model | Sequence[Model] | None = None,
    teacher: Model | None = None,
    threads: int | None = None,
    ray: str | None = None,
    track: bool = True,
) -> Experiment:
    """Run an experiment file on a model, or on each of a list. `limit` and `resplit` overrule the file.

    The folder `out` receives the tables, the charts, each run's results by question, and the compiled programs.
    An experiment that was interrupted, or met an outage, continues when the same call is made again.
    """
    spec = read_spec(Path(experiment).expanduser())
    if limit is not None:
        spec = spec.model_copy(update={"limit": limit})
    if resplit:
        spec = spec.model_copy(update={"resplit": True})
    lms = _models(model)
    teacher_lm = resolve_model(teacher) if teacher else None
    models = [*lms, teacher_lm] if teacher_lm else lms
    check_keys_are_apart(*models)
    sets = spec.question_sets()
    blocks = _blocks(sets, lms)
    described = [_check_and_describe(spec, questions, lms[0]) for questions in sets]
    programs = [spec.program_of(entry) for entry in spec.entries()]
    folder = Path(out).expanduser() if out else None
    if folder:
        inputs = [Path(experiment).expanduser()]
        for questions in sets:
            inputs += questions.files()
        _make_folder(folder, inputs)
        for name in _output_names(spec, blocks, programs):
            check_output(folder / name, [*inputs, *metric_files(spec.metrics())], programs=programs, models=models)
            check_replaceable(folder / name)

    states = [program_json(program) for program in programs]
    key = digest([spec.model_dump(), described, states, [model_conditions(used) for used in models]])
    data = ",".join(questions.name for questions in sets)
    parameters = {"model": ",".join(lm.model for lm in lms), "data": data, "sourcewise_version": __version__}
    with (
        _checkpoint_of(key) as checkpoint,
        resumable(checkpoint.path.stem),
        TrackedRun(
            "experiment", spec.name, parameters, enabled=track, resume=checkpoint.get(f"run {track}")
        ) as tracked,
    ):
        checkpoint.keep(f"run {track}", tracked.run_id)
        options = {"teacher": teacher_lm, "threads": threads, "metric": spec.metrics(), "track": track}
        runner = _Runner(spec, options, ray, checkpoint)
        with tracked.as_parent():
            for block in blocks:
                runner.run(block)
        report = Experiment(tracked.run_id, spec.name, runner.rows, runner.notes)
        if tracked.is_on:
            tracked.describe(report.markdown())
        if folder:
            # Only now, so that a stopped experiment leaves an earlier table beside the programs that earned it.
            for name, program in runner.compiled.items():
                save_output(folder / file_name(name, ".json"), program_json(program), result=report)
                save_adapters(program, folder)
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


@dataclass(frozen=True)
class _Block:
    """One set of questions on one model: the rows that share a baseline."""

    set_name: str
    questions: QuestionSet
    model_name: str
    lm: dspy.BaseLM
    prefix: str
    """What its runs' names start with: the set and the model, each only if the experiment has several."""

    def row_name(self, entry: Entry, optimizer: str) -> str:
        """Return the name that a program's runs with this optimizer share."""
        return f"{self.prefix}{entry.label}-{optimizer}"


def _blocks(sets: list[QuestionSet], lms: list[dspy.BaseLM]) -> list[_Block]:
    """Return the blocks model by model, so that an embedded one is loaded once."""
    set_names = _distinct([questions.name for questions in sets])
    model_names = _distinct([lm.model for lm in lms])
    blocks = []
    for model_name, lm in zip(model_names, lms, strict=True):
        for set_name, questions in zip(set_names, sets, strict=True):
            prefix = ""
            if len(sets) > 1:
                prefix += f"{set_name}-"
            if len(lms) > 1:
                prefix += f"{model_name}-"
            blocks.append(_Block(set_name, questions, model_name, lm, prefix))
    return blocks


@dataclass
class _Runner:
    """Makes an experiment's rows, and the notes on them."""

    spec: Spec
    options: dict[str, Any]
    """The arguments that `compile` and `evaluate` both take, besides the model."""
    ray: str | None
    checkpoint: _Checkpoint
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    compiled: dict[str, Program] = field(default_factory=dict)
    """The programs compiled so far, by the names of their runs."""

    def run(self, block: _Block) -> None:
        """Score each program as it is given, and then compiled.

        Every run answers the same questions. Seeds vary only the compiling.
        """
        for note in block.questions.notes:
            self._note(f"{block.set_name}: {note}" if len(self.spec.data) > 1 else note)
        baseline = None
        for entry in self.spec.entries():
            program = self.spec.program_of(entry)
            state = _state_of(program)
            name = block.row_name(entry, state)
            given = Row(
                name=name,
                data=block.set_name,
                model=block.model_name,
                program=entry.label,
                optimizer=state,
                run=self._evaluate(name, program, block),
                baseline=baseline,
            )
            self.rows.append(given)
            baseline = baseline or given.run
            for optimizer in self.spec.optimizers_of(entry):
                zero_shot = replace(given, zero_shot=given.run, baseline=baseline)
                try:
                    self._run_compiled(block, entry, optimizer, zero_shot)
                except UnsuitedError as error:
                    self._note(f"{entry.label} was not compiled with {optimizer}. {error}")

    def _run_compiled(self, block: _Block, entry: Entry, optimizer: str, like: Row) -> None:
        """Add a row for each seed, which is compared with the same runs as `like`."""
        row_name = block.row_name(entry, optimizer)
        for seed, name in _run_names(self.spec, row_name).items():
            compiled = self._compile(name, entry, optimizer, seed, block)
            run = self._evaluate(name, compiled, block)
            calls = compiled.provenance["usage"]["calls"]
            row = replace(like, name=row_name, optimizer=optimizer, run=run, seed=seed, compile_calls=calls)
            self.rows.append(row)
            for note in run.notes:
                if note not in block.questions.notes:
                    self._note(f"{name}: {note}")

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _compile(self, name: str, entry: Entry, optimizer: str, seed: int, block: _Block) -> Program:
        saved = self.checkpoint.get(f"compile {name}")
        if not saved:
            program = compile(
                self.spec.program_of(entry),
                block.questions,
                model=block.lm,
                optimizer=optimizer,
                optimizer_calls=self.spec.optimizer_calls,
                calibrate=self.spec.calibrate,
                seed=seed,
                **self.spec.train.model_dump(),
                **self.options,
            )
            saved = program_json(program)
            self.checkpoint.keep(f"compile {name}", saved)
        compiled = program_from_json(saved)
        if not compiled.provenance["learned"]:
            self._note(f"{name} learned nothing, so it is the zero-shot program.")
        self.compiled[name] = compiled
        return compiled

    def _evaluate(self, name: str, program: Program, block: _Block) -> Run:
        run_id = self.checkpoint.get(f"eval {name}")
        if run_id:
            return run_store.find(run_id)
        options = self.spec.selection() | self.options
        run = evaluate(program, block.questions, model=block.lm, name=name, ray=self.ray, **options)
        if not run.unanswered:
            self.checkpoint.keep(f"eval {name}", run.run_id)
        notify(f"{name}: {run.usage.calls:,} calls and {run.usage.tokens:,} tokens for {run.n:,} questions")
        return run


def _models(model: Model | Sequence[Model] | None) -> list[dspy.BaseLM]:
    """Return the models to run on, each once."""
    if not model or isinstance(model, str | dspy.BaseLM):
        return [resolve_model(model or None)]
    return [resolve_model(each) for each in dict.fromkeys(model)]


def _state_of(program: Program) -> str:
    """Return what stands for the optimizer in the row of a program as it is given."""
    return "as saved" if program.provenance else ZERO_SHOT


def _run_names(spec: Spec, row_name: str) -> dict[int, str]:
    """Return the name of each seed's run. It has the seed only if the experiment has several."""
    if len(spec.seeds) == 1:
        return {spec.seeds[0]: row_name}
    return {seed: f"{row_name}-seed{seed}" for seed in spec.seeds}


def _output_names(spec: Spec, blocks: list[_Block], programs: list[Program]) -> list[str]:
    """Return the files that the experiment may write, of which no two may share a name on any file system."""
    files = {name.casefold(): name for name in report_files(len(spec.data))}
    for block, (entry, program) in product(blocks, zip(spec.entries(), programs, strict=True)):
        names = [file_name(block.row_name(entry, _state_of(program)), ".jsonl")]
        for optimizer in spec.optimizers_of(entry):
            for run_name in _run_names(spec, block.row_name(entry, optimizer)).values():
                names += [file_name(run_name, ".json"), file_name(run_name, ".jsonl")]
        for name in names:
            if name.casefold() in files:
                raise InputError(f"Two programs would be saved as {name}. Give {entry.label!r} another `name`.")
            files[name.casefold()] = name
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


def _distinct(names: list[str]) -> list[str]:
    """Return the names, numbered where two are the same."""
    return [f"{name}-{number}" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]


def _make_folder(folder: Path, inputs: list[Path]) -> None:
    if _FILE_SUFFIX.fullmatch(folder.suffix) and not folder.is_dir():
        raise InputError(f"--out takes a folder, for {MARKDOWN_FILE} and {CSV_FILE}, and {folder} is named as a file.")
    check_outside(folder, inputs)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}. Name another --out.") from None
