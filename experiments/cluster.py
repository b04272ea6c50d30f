"""Evaluation and extraction on a Ray cluster. Workers answer; the driver stores and tracks, as on one machine."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import dspy

from sourcewise.core.errors import InputError, RunError, SourcewiseError
from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, one_line
from sourcewise.core.threads import as_finished
from sourcewise.experiments.loading import load_dataset
from sourcewise.experiments.metric_choice import MetricNames, choose_metrics
from sourcewise.lm.calls.model import engine_of
from sourcewise.lm.context import scoring
from sourcewise.lm.providers import connect, threads_for, using
from sourcewise.lm.resuming import resumable
from sourcewise.programs.base import Program
from sourcewise.programs.extract import Extract, Field, Row
from sourcewise.programs.saved import program_from_json, prompts_json
from sourcewise.questions.question_set import QuestionSet
from sourcewise.scoring.finding import documents_of
from sourcewise.scoring.loop import Outcome, run_examples, source_key
from sourcewise.sources.documents.document import Document

QUESTIONS_A_SHARD = 16
FILES_A_SHARD = 8
RETRIES_OF_A_SHARD = 3
_loaded: dict[str, tuple[QuestionSet, list[Any]]] = {}
"""On a worker: the questions and examples of the latest run, by its token."""


@dataclass(frozen=True)
class Work:
    """What a worker needs to rebuild a run. It reads the files at the same paths, and has its own keys."""

    program: str
    folder: str
    data: str
    options: Mapping[str, Any]
    selection: Mapping[str, Any]
    model: Mapping[str, Any]
    rater: Mapping[str, Any]
    metric: MetricNames
    is_rated: bool
    threads: int
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Differs for each run, since a worker outlives it and the files may change before the next."""

    @classmethod
    def of(
        cls, module: Any, questions: QuestionSet, selection: Mapping[str, Any], lm: Any, rater: Any, metric: MetricNames
    ) -> "Work":
        """Describe a run that `check_can_spread` has passed."""
        return cls(
            program=prompts_json(module),
            folder=str(Path.cwd()),
            data=questions.path,
            options=dict(questions.options),
            selection=selection,
            model=engine_of(lm).options,
            rater=engine_of(rater).options,
            metric=metric,
            is_rated=rater is not lm,
            threads=threads_for(lm),
        )


@dataclass(frozen=True)
class _Extracting:
    """What a worker needs to extract. It is sent each file's text, and so needs no shared folder."""

    program: str
    fields: Sequence[Field]
    model: Mapping[str, Any]
    threads: int


class _ShardResult(NamedTuple):
    """What a worker has done. An error that ends the run travels as data, since not every error can be pickled."""

    results: list[Any]
    error: str | None = None
    is_bad_input: bool = False


def check_can_spread(module: Any, questions: QuestionSet, models: list[Any]) -> None:
    """Refuse a run that workers on other machines could not rebuild."""
    if not isinstance(module, Program) or not questions.path or dspy.settings.get("embedder"):
        raise InputError("--ray takes one of our programs, with no embedder, and questions from a file.")
    _check_portable(models)


def _check_portable(models: list[Any]) -> None:
    for lm in models:
        engine = engine_of(lm)
        if not engine.backend.is_portable:
            raise InputError("--ray needs a model that every worker can reach. Name it with --model.")
        if engine.budget.max_calls is not None:
            raise InputError("--max-calls cannot be held across a cluster. Use it without --ray, or ask for less.")


def on_cluster(address: str, work: Work, examples: list[Any]) -> Iterator[Outcome]:
    """Yield the questions' outcomes as they come."""
    return _spread(address, _answer_shard, work, _shards(examples))


def rows_on_cluster(
    address: str, program: Extract, documents: Sequence[Document], fields: Sequence[Field], lm: Any
) -> Iterator[Row]:
    """Yield the documents' rows as they come."""
    if dspy.settings.get("embedder"):
        raise InputError("--ray cannot pass an --embedder to its workers. Leave one of them out.")
    _check_portable([lm])
    work = _Extracting(prompts_json(program), fields, engine_of(lm).options, threads_for(lm))
    shards = [documents[start : start + FILES_A_SHARD] for start in range(0, len(documents), FILES_A_SHARD)]
    return _spread(address, _extract_shard, work, shards)


def _spread(address: str, run_shard: Callable[..., _ShardResult], work: Any, shards: Iterable[Any]) -> Iterator[Any]:
    """Yield the results of each shard as it finishes. Ray runs the shard of a dead worker again."""
    ray = _connected(address)
    task = ray.remote(max_retries=RETRIES_OF_A_SHARD)(run_shard)
    shared = ray.put(work)
    pending = [task.remote(shared, shard) for shard in shards]
    try:
        while pending:
            (finished,), pending = ray.wait(pending)
            result = ray.get(finished)
            yield from result.results
            if result.is_bad_input:
                raise InputError(result.error)
            if result.error is not None:
                raise RunError(result.error)
    except ray.exceptions.RayError as error:
        raise RunError(f"The Ray cluster failed: {clip(one_line(redact(str(error))), 300)}") from None
    finally:
        for reference in pending:
            ray.cancel(reference)


def _shards(examples: list[Any]) -> Iterator[list[str]]:
    """Yield the ids of each shard's questions.

    A document's questions stay together, so that only one worker reads it. Other sources are cheap to open.
    """
    for _, group in groupby(examples, key=source_key):
        on_one_source = list(group)
        ids = [example.id for example in on_one_source]
        size = len(ids) if documents_of(on_one_source[0]) else QUESTIONS_A_SHARD
        for start in range(0, len(ids), size):
            yield ids[start : start + size]


def _connected(address: str) -> Any:
    """Return the module `ray`, connected to the cluster."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray. Install Sourcewise with its extra, as in: pip install '.[ray]'") from None
    if address == "local":
        raise InputError("--ray takes the address of a running cluster, or `auto`. Start one with `ray start --head`.")
    try:
        if not ray.is_initialized():
            ray.init(address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise RunError(f"Cannot reach a Ray cluster at {address} ({clip(one_line(str(error)), 160)}).") from None
    return ray


def _answer_shard(work: Work, ids: list[str]) -> _ShardResult:
    """Answer and score these questions, on a worker."""
    outcomes: list[Outcome] = []
    try:
        if Path(work.folder).is_dir():
            os.chdir(work.folder)
        if work.token not in _loaded:
            _loaded.clear()
            questions = load_dataset(work.data, **work.options)
            _loaded[work.token] = (questions, questions.examples(**work.selection))
        questions, examples = _loaded[work.token]
        metrics = choose_metrics(work.metric, questions, examples, connect(**work.rater), rate=work.is_rated)
        with resumable([work.token, ids]), using(connect(**work.model), work.threads), scoring():
            shard = [example for example in examples if example.id in ids]
            for outcome in run_examples(program_from_json(work.program), shard, metrics, work.threads):
                outcomes.append(outcome)
    except SourcewiseError as error:
        return _stopped(outcomes, error)
    return _ShardResult(outcomes)


def _extract_shard(work: _Extracting, documents: Sequence[Document]) -> _ShardResult:
    """Read these documents' rows, on a worker."""
    rows: list[Row] = []
    try:
        program: Any = program_from_json(work.program)
        with using(connect(**work.model), work.threads):
            for row in as_finished(partial(program.row, fields=work.fields), documents, work.threads):
                rows.append(row)
    except SourcewiseError as error:
        return _stopped(rows, error)
    return _ShardResult(rows)


def _stopped(results: list[Any], error: SourcewiseError) -> _ShardResult:
    return _ShardResult(results, str(error), is_bad_input=error.exit_status == InputError.exit_status)
