"""Scoring answers that another system wrote."""

from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.errors import InputError, OutageError
from sourcewise.core.files import check_readable, digest, write_text
from sourcewise.core.nesting import NestingError, check_depth
from sourcewise.core.outputs import check_output
from sourcewise.experiments import runs
from sourcewise.experiments.data.contents import SourceContents
from sourcewise.experiments.data.leaks import drawn_notes
from sourcewise.experiments.data.loading import Data, load_dataset
from sourcewise.experiments.metric_choice import MetricNames, choose_metrics, metric_files, metric_notes
from sourcewise.experiments.parameters import describe_data
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.datasets import log_dataset
from sourcewise.experiments.tracking.results import log_results
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.scoring.examples import as_texts
from sourcewise.scoring.loop import Outcome, run_example
from sourcewise.sources.json_records import json_records

CHECK_THE_IDS = "If they were made for another copy of the questions, the other ids may be wrong too."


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
    path, questions = Path(predictions).expanduser(), load_dataset(data)
    if out:
        check_output(out, [path, *questions.files(), *metric_files(metric)])
    answers = _read(path)
    examples = questions.examples(split, limit=limit, seed=seed, only=only, per_source=per_source)
    strangers = answers.keys() - set(questions[split]["id"])
    if len(strangers) == len(answers):
        raise InputError(f"No id in {path} is a question of the {split} split, whose ids are like {examples[0].id!r}.")
    notes = (
        [f"{len(strangers):,} predictions match no question, and were ignored. {CHECK_THE_IDS}"] if strangers else []
    )
    metrics = choose_metrics(metric, questions, examples, None)
    contents = SourceContents(examples)
    parameters = {"program": path.name, **describe_data(questions, contents, split=split, seed=seed)}

    def recorded(question_id: str) -> dspy.Prediction:
        if question_id not in answers:
            raise OutageError("There is no prediction for this question.")
        if answers[question_id].get("error"):
            raise OutageError(str(answers[question_id]["error"]))
        return dspy.Prediction(answer=_values(answers[question_id]))

    def marked(example: dspy.Example) -> Outcome:
        outcome = run_example(lambda **_: recorded(example.id), example, metrics)
        if not outcome.error and (given := _values(answers[example.id])) != outcome.answer and isinstance(given, list):
            outcome.details["rows"] = given
        return outcome

    with TrackedRun("score", name or path.stem, parameters, enabled=track) as tracked:
        run = Run(tracked.run_id, name or path.stem, next(iter(metrics)), parameters, notes, contents=contents.names())
        run.is_tracked = tracked.is_on
        runs.begin(run, digest(run.run_id))
        runs.record(run, *map(marked, examples))
        run.notes += [*drawn_notes(examples), *metric_notes(run)]
        runs.finish(run)
        if out:
            write_text(Path(out).expanduser(), run.json_lines())
        log_results(tracked, run)
        tracked.log_part("dataset", log_dataset, parameters, examples, "evaluation")
    return run


def _values(record: dict[str, Any]) -> Any:
    """`--out` writes an answer flat, and keeps its rows among the details."""
    answer, details = record["answer"], record.get("details")
    if isinstance(details, dict) and "rows" in details and _flat(details["rows"]) == _flat(answer):
        return details["rows"]
    return [] if isinstance(answer, str) and answer.strip().lower() == "not found" else answer


def _flat(answer: Any) -> str:
    return " ".join(as_texts(answer))


def _read(path: Path) -> dict[str, dict[str, Any]]:
    check_readable(path)
    answers: dict[str, dict[str, Any]] = {}
    for place, record in json_records(path):
        if "id" not in record or "answer" not in record:
            raise InputError(f"{path}, {place}: a prediction needs `id` and `answer`.")
        try:
            check_depth(record)
        except NestingError as error:
            raise InputError(f"{path}, {place}: {error}.") from None
        if answers.setdefault(str(record["id"]), record) is not record:
            raise InputError(f"{path}, {place}: there is already a prediction for the id {record['id']!r}.")
    return answers
