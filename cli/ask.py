from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

import sourcewise
from sourcewise.cli.flags import Columns, Json, ModelFlags, ProgramFlags, ReadFlags, Sources, pairs
from sourcewise.cli.printing import MOST_FAILURES_SHOWN, first_few, section, show, show_json, table
from sourcewise.core.errors import InputError, RunError
from sourcewise.core.progress import notify
from sourcewise.core.text import one_line
from sourcewise.core.usage import Usage

MOST_EVIDENCE_SHOWN = 14


def command(
    sources: Sources,
    programs: ProgramFlags,
    models: ModelFlags,
    reading: ReadFlags,
    question: Annotated[list[str] | None, Option("--question", "-q", help="The question.")] = None,
    choice: Annotated[list[str] | None, Option(help="An option of a multiple-choice question; repeat it.")] = None,
    questions: Annotated[str | None, Option(metavar="FILE", help="A sheet of questions, or one a line.")] = None,
    out: Annotated[str | None, Option(metavar="ANSWERS.csv", help="Where the answers to --questions go.")] = None,
    column: Columns = None,
    as_json: Json = False,
) -> None:
    """Answer a question, or a file of them, from its sources, with evidence."""
    if question and len(question) > 1:
        raise InputError("-q takes one question. For several, use --questions FILE with --out ANSWERS.csv.")
    if (not question) == (questions is None) or (questions is None) != (out is None) or (questions and choice):
        raise InputError("Give either -q QUESTION, with any --choice, or --questions FILE with --out ANSWERS.csv.")
    asking = {"program": programs.load(), "as_json": as_json}
    if not question:
        options = {"out": out, "columns": pairs(column, "--column"), **asdict(reading)}
        _show_batch(models.call(sourcewise.ask_all, sources, questions, **options, **asking), out, as_json=as_json)
        return
    answer = models.call(sourcewise.ask, reading.open(sources), question[0], choices=choice, on_step=notify, **asking)
    if as_json:
        show_json(answer.to_dict())
        return
    show(
        [
            answer.answer,
            *([f"Note: {answer.caveat}"] if answer.caveat else []),
            *section("Evidence", _evidence_by_source(answer.evidence)),
            *section("Steps", answer.steps),
            *section("Warnings", answer.warnings),
            "",
            str(answer.usage),
        ]
    )


def _show_batch(outcomes: list[Any], out: str | None, *, as_json: bool) -> None:
    usage = sum((outcome.usage for outcome in outcomes), Usage())
    failed = {outcome.id: outcome.error for outcome in outcomes if outcome.error}
    if as_json:
        show_json({"out": out, "n": len(outcomes), "errors": len(failed), "failed": failed, "usage": usage.to_dict()})
    else:
        failures = first_few([f"{name}: {error}" for name, error in failed.items()], MOST_FAILURES_SHOWN)
        show([f"Wrote {len(outcomes):,} answers to {out}", str(usage), *section(f"{len(failed)} failed", failures)])
    if len(failed) == len(outcomes):
        raise RunError(f"Every question failed. {outcomes[0].error}")


def _evidence_by_source(evidence: list[Any]) -> list[str]:
    """One source's long result must not crowd out another's. A passage names its source itself."""
    sources, lines = dict.fromkeys(item.source for item in evidence), list[str]()
    for source in sources:
        items = [item for item in evidence if item.source == source]
        own = first_few([line for item in items for line in _evidence_lines(item)], MOST_EVIDENCE_SHOWN)
        is_named = len(sources) == 1 or items[0].kind == "passage"
        lines += own if is_named else [f"{source}:", *(f"  {line}" for line in own)]
    return lines


def _evidence_lines(item: Any) -> list[str]:
    if item.kind == "passage":
        printed = f" (printed {item.printed_page})" if item.printed_page not in (None, str(item.page)) else ""
        place = f"page {item.page}{printed}" if item.page else f"characters {item.start} to {item.end}"
        return [f"{item.source}, {place}:", f"  {one_line(item.text)}"]
    if item.kind == "query":
        return [item.sql, *table([item.columns, *item.rows])]
    if item.kind == "cells":
        return table(
            [["row", *item.columns], *([number, *row] for number, row in zip(item.row_ids, item.rows, strict=True))]
        )
    return [str(item)]
