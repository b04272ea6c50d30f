"""Scoring answers that another system wrote."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.errors import InputError, OutageError, RunError
from sourcewise.core.files import check_readable, digest
from sourcewise.core.nesting import NestingError, check_depth
from sourcewise.core.outputs import check_output
from sourcewise.core.text import WARNING
from sourcewise.experiments import run_store
from sourcewise.experiments.conditions import scoring_conditions
from sourcewise.experiments.loading import Data, load_dataset
from sourcewise.experiments.metric_choice import MetricNames, choose_metrics, metric_files, metric_notes
from sourcewise.experiments.parameters import describe_data
from sourcewise.experiments.results_file import check_results_file, save_results
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.comparisons import log_scores
from sourcewise.experiments.tracking.datasets import log_dataset
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.questions.contents import SourceContents
from sourcewise.questions.leaks import drawn_notes
from sourcewise.scoring.examples import as_list, as_texts, check_gold_sql
from sourcewise.scoring.loop import Outcome, run_example
from sourcewise.scoring.metrics import Metric
from sourcewise.sources.json_records import json_records

CHECK_THE_IDS = "If they were made for another copy of the questions, the other ids may be wrong too."
Record = dict[str, Any]


def score(
    predictions: str | PathLike[str],
    data: Data,
    *,
    split: str = "test",
    limit: int | None = None,
    seed: int = 0,
    only: str | None = None,
    per_source: int | None = None,
    metric: MetricNames = None,
    name: str | None = None,
    out: str | PathLike[str] | None = None,
    track: bool = True,
) -> Run:
    """Score JSON lines with `id` and `answer`. A question with no line is wrong. No model is used.

    `out` receives each question's result.
    """
    path = Path(predictions).expanduser()
    questions = load_dataset(data)
    if out:
        check_output(out, [path, *questions.files(), *metric_files(metric)])
        check_results_file(out)
    records = _read(path)
    examples = questions.examples(split, limit=limit, seed=seed, only=only, per_source=per_source)
    check_gold_sql(examples)
    unknown_ids = records.keys() - set(questions[split]["id"])
    if len(unknown_ids) == len(records):
        raise InputError(f"No id in {path} is a question of the {split} split, whose ids are like {examples[0].id!r}.")
    _check_ids(path, records, examples)

    name = name or path.stem
    notes = []
    if unknown_ids:
        notes.append(f"{len(unknown_ids):,} predictions match no question, and were ignored. {CHECK_THE_IDS}")
    missing = sum(example.id not in records for example in examples)
    if missing:
        notes.append(
            f"{WARNING} {name} has no line for {missing:,} of {len(examples):,} questions, which count as wrong."
        )
    metrics = choose_metrics(metric, questions, examples, None)
    main_metric = next(iter(metrics))
    conditions = scoring_conditions(main_metric, metrics[main_metric], examples)
    contents = SourceContents(examples)
    parameters = {"program": path.name, **describe_data(questions, contents, split=split, seed=seed)}

    with TrackedRun("score", name, parameters, enabled=track) as tracked:
        run = Run(
            tracked.run_id,
            name,
            main_metric,
            parameters,
            notes,
            contents=contents.names(),
            is_tracked=tracked.is_on,
            conditions=conditions,
        )
        run_store.begin(run, digest(run.run_id))
        outcomes = [_marked(example, records.get(example.id), metrics) for example in examples]
        run_store.record(run, *outcomes)
        run.notes += [*drawn_notes(examples), *metric_notes(run)]
        run_store.finish(run)
        log_scores(tracked, run)
        tracked.log_part("dataset", log_dataset, parameters, examples, "evaluation")
    if out:
        save_results(run, out)
    return run


def _check_ids(path: Path, records: Mapping[str, Record], examples: list[dspy.Example]) -> None:
    """Refuse lines that answer another question than their id's: positions shift when a row is added or deleted."""
    asked = {example.question for example in examples}
    for example in examples:
        answered = records.get(example.id, {}).get("question")
        if isinstance(answered, str) and answered != example.question and answered in asked:
            raise InputError(
                f"{path} answers {answered!r} under the id {example.id!r}, which is now another question's. "
                "Score it against the questions that it was made for."
            )


def _marked(example: dspy.Example, record: Record | None, metrics: Mapping[str, Metric]) -> Outcome:
    """Score a question's line, as if a module had given that answer."""
    outcome = run_example(lambda **_: _prediction(record), example, metrics)
    if record and "status" in _details(record):
        outcome.details["status"] = _details(record)["status"]
    if record and outcome.error is None:
        outcome.probability = record.get("probability")
    return outcome


def _prediction(record: Record | None) -> dspy.Prediction:
    """Return what a line says. An `error` is taken for an outage, unless the line is ours and says otherwise."""
    if record is None:
        raise RunError("There is no prediction for this question.")
    details = _details(record)
    if record.get("error"):
        if details.get("outage", True):
            raise OutageError(str(record["error"]))
        raise RunError(str(record["error"]))
    answer = record["answer"]
    if isinstance(answer, str) and answer.strip().lower() == "not found":
        answer = []
    prediction = dspy.Prediction(answer=answer, status=details.get("status"))
    if "rows" in details and _is_as_saved(answer, details):
        prediction["values"] = details["rows"]
        if isinstance(answer, list):
            prediction.answer = details["rows"]
    elif isinstance(answer, list) and not (len(answer) == 1 and isinstance(answer[0], str)):
        prediction["values"] = answer
    return prediction


def _is_as_saved(answer: Any, details: Record) -> bool:
    """Return whether a line's answer is still the one that its rows gave.

    `--out` gives an answer flat or as its query, and keeps its rows among the details. A user may have edited it.
    """
    evidence = as_list(details.get("evidence"))
    queries = []
    for item in evidence:
        if isinstance(item, dict):
            queries += [item.get("sql"), item.get("written")]
    if isinstance(answer, str) and (answer in queries or (not answer and evidence)):
        return True
    return _flat(details["rows"]) == _flat(answer)


def _details(record: Record) -> Record:
    details = record.get("details")
    return details if isinstance(details, dict) else {}


def _is_a_probability(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1


def _flat(answer: Any) -> str:
    return " ".join(as_texts(answer))


def _read(path: Path) -> dict[str, Record]:
    """Return a file's predictions by their ids."""
    check_readable(path)
    answers: dict[str, Record] = {}
    for place, record in json_records(path):
        if "id" not in record or "answer" not in record:
            raise InputError(f"{path}, {place}: a prediction needs `id` and `answer`.")
        try:
            check_depth(record)
        except NestingError as error:
            raise InputError(f"{path}, {place}: {error}.") from None
        if not _is_a_probability(record.get("probability")):
            record["probability"] = None  # another system may mean something else by that name
        if str(record["id"]) in answers:
            raise InputError(f"{path}, {place}: there is already a prediction for the id {record['id']!r}.")
        answers[str(record["id"])] = record
    return answers
