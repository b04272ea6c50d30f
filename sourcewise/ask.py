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
from sourcewise.core.outputs import check_output
from sourcewise.core.progress import notify, progress
from sourcewise.core.text import one_line
from sourcewise.lm.context import IS_IN_USE, STEP_LISTENER
from sourcewise.lm.providers import threads_for, using
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.history import History
from sourcewise.programs.saved import load_program
from sourcewise.questions.files import load_question_file
from sourcewise.questions.question import Question
from sourcewise.results.charts import CHART_SUFFIXES, NoChartError, draw_chart
from sourcewise.results.tables import TABLE_SUFFIXES, table_of, write_table
from sourcewise.scoring.loop import Outcome, by_source, run_examples
from sourcewise.sources.opening import SourceLike, listed_sources, open_source, open_sources, paths_of

HEADER = ("id", "question", "answer", "status", "evidence", "warnings", "error")


def ask(
    source: SourceLike | Sequence[SourceLike],
    question: str,
    *,
    choices: Sequence[str] | None = None,
    program: str | PathLike[str] | Program = "auto",
    settings: Mapping[str, Any] | None = None,
    model: str | dspy.BaseLM | None = None,
    threads: int | None = None,
    on_step: Callable[[str], None] | None = None,
    history: History = None,
    out: str | PathLike[str] | None = None,
    chart: str | PathLike[str] | None = None,
) -> Answer:
    """Answer a question from its sources, with evidence. `program` is a name, a compiled file or a program.

    `on_step` is called with a plan when it is made, and with each of its steps as that finishes.
    `history` holds the earlier answers of a conversation. `out` receives the whole result, and `chart` a picture of it.
    """
    module, sources = load_program(program, **(settings or {})), open_sources(source)
    module, lm = with_model(module, model)
    for path, flag, suffixes in ((out, "--out", TABLE_SUFFIXES), (chart, "--chart", CHART_SUFFIXES)):
        if path and Path(path).suffix.lower() not in suffixes:
            raise InputError(f"{flag} takes a {' or '.join(suffixes)} file, which {path} is not.")
        if path:
            check_output(path, paths_of([*listed_sources(source), *sources]), programs=[module], models=[lm])
    with using(lm, threads), STEP_LISTENER.set_to(on_step), IS_IN_USE.set_to(True):
        follow_up = {"history": history} if history else {}
        answer: Answer = module(source=sources, question=question, choices=choices, **follow_up)
    if out:
        _save(answer, out, write_table)
    if chart:
        _save(answer, chart, partial(draw_chart, title=answer.question, note=answer.caveat))
    return answer


def _save(answer: Answer, path: str | PathLike[str], write: Callable[..., None]) -> None:
    """The answer has been paid for, so a file that cannot be made of it costs only a warning."""
    if answer.status != "answered" and not answer.columns:
        answer.warnings.append(f"{path} was not written, since there is no result.")
        return
    try:
        write(Path(path).expanduser(), *table_of(answer))
    except NoChartError as error:
        answer.warnings.append(f"{path} was not written: {str(error).rstrip('.')}.")
    else:
        notify(f"Saved {path}")


def ask_all(
    source: SourceLike | Sequence[SourceLike],
    questions: str | PathLike[str] | Sequence[str],
    *,
    out: str | PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    program: str | PathLike[str] | Program = "auto",
    settings: Mapping[str, Any] | None = None,
    model: str | dspy.BaseLM | None = None,
    threads: int | None = None,
    **reading: Any,
) -> list[Outcome]:
    """Answer each question of a list, a sheet or a text file, in their order. `out` receives a CSV or XLSX file.

    One failed question never ends the batch. If the batch is stopped, `out` holds the answers so far.
    """
    module, given = load_program(program, **(settings or {})), listed_sources(source)
    names = [str(each) if isinstance(each, str | PathLike) else open_source(each).name for each in given]
    if isinstance(questions, str | PathLike):
        files = [str(path := Path(questions).expanduser())]
        splits = load_question_file(path, names, columns or {}, labelled=False).splits
        asked = [question for split in splits.values() for question in split]
    else:
        files, asked = [], [Question(text, [], names) for text in questions]
    if not asked:
        raise InputError(f"{files[0] if files else 'The list'} holds no questions.")
    opened = {
        own: open_sources(given if own == tuple(names) else own, **reading)
        for own in {tuple(each.source) for each in asked}
    }
    if out and Path(out).suffix.lower() in (".xls", ".ods", ".json", ".jsonl"):
        raise InputError(f"The answers are written as CSV or XLSX, which {out} is not. Name a .csv or .xlsx file.")
    module, lm = with_model(module, model)
    if out:
        named = [*given, *(each for own in opened if own != tuple(names) for each in own)]
        read = paths_of([*files, *named, *(each for sources in opened.values() for each in sources)])
        check_output(out, read, programs=[module], models=[lm])
    examples = [
        dspy.Example(**{**asdict(each), "id": each.id or str(at), "source": opened[tuple(each.source)]}).with_inputs(
            "source", "question", "choices"
        )
        for at, each in enumerate(asked)
    ]
    done: dict[str, Outcome] = {}
    try:
        with using(lm, threads), IS_IN_USE.set_to(True), progress("Answering", len(examples)) as advance:
            for outcome in run_examples(module, by_source(examples), {}, threads_for(lm)):
                done[outcome.id] = outcome
                advance()
    finally:
        outcomes = [done[example.id] for example in examples if example.id in done]
        if out and outcomes:
            write_table(Path(out).expanduser(), list(HEADER), list(map(_row, outcomes)))
    return outcomes


def _row(outcome: Outcome) -> list[str]:
    details = outcome.details
    evidence = "\n".join(f"{item['source']}: {_in_words(item)}" for item in details.get("evidence", ()))
    answer = [details.get("text", ""), details.get("status", "failed")]
    return [
        outcome.id,
        outcome.question,
        *answer,
        evidence,
        "\n".join(filter(None, [details.get("caveat"), *details.get("warnings", ())])),
        outcome.error or "",
    ]


def _in_words(item: dict[str, Any]) -> str:
    if item["kind"] == "passage":
        return one_line(item["text"]) + (
            f" ({'slide' if item['slide'] else 'page'} {item['page']})" if item["page"] else ""
        )
    if item["kind"] == "triple":
        return f"({item['head']}, {item['relation']}, {item['tail']})"
    return (
        str(item["sql"])
        if item["kind"] == "query"
        else f"rows {', '.join(map(str, item['row_ids']))} of {item['table']}"
    )
