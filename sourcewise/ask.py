"""Asking one question, or a file of them."""

from collections.abc import Callable, Mapping, Sequence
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
from sourcewise.core.source import Source
from sourcewise.core.threads import as_finished
from sourcewise.lm.metering import announcing_to
from sourcewise.lm.providers import threads_for, using
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.escalation import escalating_to
from sourcewise.programs.history import History
from sourcewise.programs.saved import load_program
from sourcewise.questions.files import load_question_file
from sourcewise.questions.question import Question
from sourcewise.results.charts import CHART_SUFFIXES, draw_chart
from sourcewise.results.files import ANSWER_SUFFIXES, REPORT_SUFFIX, Entry, answer_file, batch_file
from sourcewise.results.fonts import MissingFontError
from sourcewise.results.series import NoChartError
from sourcewise.results.tables import note_on, result_of
from sourcewise.scoring.loop import Outcome, by_source, run_example
from sourcewise.sources.opening import SourceLike, listed_sources, open_source, open_sources, paths_of

FileName = str | PathLike[str]


def ask(
    source: SourceLike | Sequence[SourceLike],
    question: str,
    *,
    choices: Sequence[str] | None = None,
    program: str | PathLike[str] | Program = "auto",
    settings: Mapping[str, Any] | None = None,
    model: str | dspy.BaseLM | None = None,
    escalate: str | dspy.BaseLM | None = None,
    threads: int | None = None,
    on_step: Callable[[str], None] | None = None,
    history: History = None,
    out: FileName | None = None,
    chart: FileName | None = None,
) -> Answer:
    """Answer a question from its sources, with evidence. `program` is a name, a compiled file or a program.

    `escalate` is a stronger model, which is asked only if `model` doubts its answer.
    `on_step` is called with a plan when it is made, and with each of its steps as that finishes.
    `history` holds the earlier answers of a conversation. `out` receives the whole result, and `chart` a picture of it.
    If one of them cannot be written, the `OutputError` has the answer as its `result`.
    """
    module = load_program(program, **(settings or {}))
    sources = open_sources(source)
    module, lm = with_model(module, model)
    if out or chart:
        check_answer_files(out, chart, paths_of([*listed_sources(source), *sources]), module, lm)
    inputs: dict[str, Any] = {"source": sources, "question": question, "choices": choices}
    if history:  # a user's subclass may take no such argument
        inputs["history"] = history
    with using(lm, threads), escalating_to(escalate), announcing_to(on_step):
        answer: Answer = module(**inputs)
    save_answer(answer, sources, out, chart)
    return answer


def check_answer_files(
    out: FileName | None, chart: FileName | None, inputs: list[Path], module: Program, lm: dspy.BaseLM
) -> None:
    """Refuse a table's or a chart's file that must not be written, before the answer is paid for."""
    for path, flag, suffixes in ((out, "--out", ANSWER_SUFFIXES), (chart, "--chart", CHART_SUFFIXES)):
        if path:
            check_output(path, inputs, programs=[module], models=[lm])
            check_suffix(path, suffixes, flag)
            check_replaceable(path, flag)


def save_answer(answer: Answer, sources: list[Source], out: FileName | None, chart: FileName | None) -> None:
    """Save the table and the chart. The answer has been paid for, so each is tried even if the other fails."""
    has_result = answer.status == "answered" or answer.columns or answer.readings
    failures = []
    for path, content_of in ((out, partial(_result_content, sources)), (chart, _chart_content)):
        if not path:
            continue
        if not has_result and Path(path).suffix.lower() != REPORT_SUFFIX:
            answer.warnings.append(f"{path} was not written, since there is no result.")
            continue
        try:
            save_output(path, content_of(answer, Path(path)))
        except NoChartError as error:
            answer.warnings.append(f"{path} was not written: {error}.")
        except MissingFontError as error:
            failures.append(f"{path} was not written: {error}.")
        except OutputError as error:
            failures.append(str(error))
        else:
            notify(f"Saved {path}")
    if failures:
        raise OutputError("\n".join(failures), answer)


def _result_content(sources: list[Source], answer: Answer, path: Path) -> str | bytes:
    return answer_file(answer, sources, path.suffix)


def _chart_content(answer: Answer, path: Path) -> str | bytes:
    chart = draw_chart(*result_of(answer), path.suffix, answer.question, note_on(answer))
    answer.warnings += [f"In {path}, {omission}. --out writes every value." for omission in chart.omissions]
    return chart.content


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
