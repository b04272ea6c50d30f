from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

import sourcewise
from sourcewise.cli.answers import answer_lines
from sourcewise.cli.flags import Columns, Json, ModelFlags, ProgramFlags, ReadFlags, Sources, pairs
from sourcewise.cli.printing import MOST_FAILURES_SHOWN, first_few, section, show, show_json
from sourcewise.core.errors import InputError, RunError
from sourcewise.core.progress import notify
from sourcewise.core.usage import Usage


def command(
    sources: Sources,
    programs: ProgramFlags,
    models: ModelFlags,
    reading: ReadFlags,
    question: Annotated[list[str] | None, Option("--question", "-q", help="The question.")] = None,
    choice: Annotated[list[str] | None, Option(help="An option of a multiple-choice question; repeat it.")] = None,
    questions: Annotated[str | None, Option(metavar="FILE", help="A sheet of questions, or one a line.")] = None,
    out: Annotated[
        str | None,
        Option(metavar="FILE", help="A .csv or .xlsx file for the whole result, or for the answers to --questions."),
    ] = None,
    chart: Annotated[str | None, Option(metavar="FILE.png", help="Draw the result of -q here.")] = None,
    column: Columns = None,
    as_json: Json = False,
) -> None:
    """Answer a question, or a file of them, from its sources, with evidence."""
    if question and len(question) > 1:
        raise InputError("-q takes one question. For several, use --questions FILE with --out ANSWERS.csv.")
    if (not question) == (questions is None) or (questions and (choice or chart or not out)):
        raise InputError(
            "Give either -q QUESTION, with any --choice or --chart, or --questions FILE with --out ANSWERS.csv."
        )
    asking = {"program": programs.load(), "as_json": as_json}
    if not question:
        options = {"out": out, "columns": pairs(column, "--column"), **asdict(reading)}
        _show_batch(models.call(sourcewise.ask_all, sources, questions, **options, **asking), out, as_json=as_json)
        return
    asking |= {"choices": choice, "on_step": notify, "out": out, "chart": chart}
    answer = models.call(sourcewise.ask, reading.open(sources), question[0], **asking)
    if as_json:
        show_json(answer.to_dict())
    else:
        show(answer_lines(answer))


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
