"""Asking a list or a file of questions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError
from sourcewise.core.outputs import (
    OutputError,
    check_output,
    check_replaceable,
    check_suffix,
    save_output,
    save_partial_output,
)
from sourcewise.core.progress import notify, progress
from sourcewise.core.threads import as_finished
from sourcewise.lm.providers import threads_for, using
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.escalation import escalating_to
from sourcewise.programs.saved import load_program
from sourcewise.questions.files import load_question_file
from sourcewise.questions.question import Question
from sourcewise.results.files import ANSWER_SUFFIXES, Entry, batch_file
from sourcewise.results.saving import FileName
from sourcewise.scoring.loop import Outcome, by_source, run_example
from sourcewise.sources.opening import SourceLike, listed_sources, open_source, open_sources, paths_of


def ask_all(
    source: SourceLike | Sequence[SourceLike],
    questions: str | PathLike[str] | Sequence[str],
    *,
    out: FileName | None = None,
    columns: Mapping[str, str] | None = None,
    program: str | PathLike[str] | Program = "auto",
    settings: Mapping[str, Any] | None = None,
    model: str | dspy.BaseLM | None = None,
    escalate: str | dspy.BaseLM | None = None,
    threads: int | None = None,
    **reading: Any,
) -> list[Outcome]:
    """Answer each question of a list, a sheet or a text file, in their order. `out` is a CSV, XLSX or HTML file.

    One failed question never ends the batch. If the batch is stopped, or a question meets an outage, the answers so far
    go to `out`, or beside it if that holds more. An `OutputError` has the outcomes as its `result`.
    """
    module = load_program(program, **(settings or {}))
    given = listed_sources(source)
    names = [_name_of(one) for one in given]
    asked = _read_questions(questions, names, columns or {})

    inputs: list[Any] = list(given)
    if isinstance(questions, str | PathLike):
        inputs.append(str(Path(questions).expanduser()))
    opened = {}
    for own_names in {tuple(question.source) for question in asked}:
        # A row of a sheet may name sources of its own.
        named = given if own_names == tuple(names) else own_names
        opened[own_names] = open_sources(named, **reading)
        inputs += [*named, *opened[own_names]]
    module, lm = with_model(module, model)
    if out:
        check_output(out, paths_of(inputs), programs=[module], models=[lm])
        check_suffix(out, ANSWER_SUFFIXES)
        check_replaceable(out)

    examples = []
    for position, question in enumerate(asked):
        fields = asdict(question)
        fields.update(id=question.id or str(position), source=opened[tuple(question.source)])
        examples.append(dspy.Example(**fields).with_inputs("source", "question", "choices"))
    done: dict[str, Entry] = {}
    try:
        with using(lm, threads), escalating_to(escalate), progress("Answering", len(examples)) as advance:
            for entry in as_finished(partial(_answer_one, module), by_source(examples), threads_for(lm)):
                done[entry.outcome.id] = entry
                advance()
    except BaseException:
        if out and done:
            _save_stopped_batch(out, [done[example.id] for example in examples if example.id in done])
        raise
    entries = [done[example.id] for example in examples]
    if out:
        _save_batch(out, entries)
    return [entry.outcome for entry in entries]


def _name_of(source: SourceLike) -> str:
    if isinstance(source, str | PathLike):
        return str(source)
    return open_source(source).name


def _read_questions(
    questions: FileName | Sequence[str], source_names: list[str], columns: Mapping[str, str]
) -> list[Question]:
    """Return the questions of a file or a list. Those that name no source are about `source_names`."""
    if isinstance(questions, str | PathLike):
        path = Path(questions).expanduser()
        origin = str(path)
        splits = load_question_file(path, source_names, columns, labelled=False).splits
        asked = [question for split in splits.values() for question in split]
    else:
        origin = "The list"
        asked = [Question(text, [], source_names) for text in questions]
    if not asked:
        raise InputError(f"{origin} holds no questions.")
    return asked


def _answer_one(module: Program, example: dspy.Example) -> Entry:
    """Ask one question. Keep the answer beside its outcome, which holds only what a score needs."""
    answers: list[Answer] = []

    def answer_and_keep(**inputs: Any) -> Answer:
        answers.append(module(**inputs))
        return answers[0]

    outcome = run_example(answer_and_keep, example, {})
    return Entry(outcome, example.source, None if outcome.error else answers[0])


def _save_batch(out: FileName, entries: list[Entry]) -> None:
    """Save a batch. After an outage, or with no answer at all, it is as unfinished as one that was stopped."""
    outcomes = [entry.outcome for entry in entries]
    unanswered = [outcome for outcome in outcomes if outcome.error]
    if len(unanswered) < len(outcomes) and not any(outcome.met_outage for outcome in unanswered):
        save_output(out, batch_file(entries, Path(out).suffix), result=outcomes)
        return
    place = _save_unfinished_batch(out, entries)
    if place != Path(out).expanduser():
        raise OutputError(
            f"{len(unanswered):,} of {len(outcomes):,} questions failed, so {out} is left as it was, "
            f"and this run's answers are in {place}. {unanswered[0].error}",
            outcomes,
        )


def _save_stopped_batch(out: FileName, entries: list[Entry]) -> None:
    """Save the answers so far. This raises no error, since whatever stopped the batch is the one to report."""
    try:
        notify(f"The answers so far are in {_save_unfinished_batch(out, entries)}.")
    except OutputError as error:
        notify(str(error))


def _save_unfinished_batch(out: FileName, entries: list[Entry]) -> Path:
    outcomes = [entry.outcome for entry in entries]
    answered = sum(not outcome.error for outcome in outcomes)
    return save_partial_output(out, batch_file(entries, Path(out).suffix), answered, result=outcomes)
