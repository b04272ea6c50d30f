"""The command `ask`."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from typer import Option

import sourcewise
from sourcewise.cli.answers import answer_lines
from sourcewise.cli.escalation import EscalationFlags
from sourcewise.cli.flags import Columns, DryRun, Json, ModelFlags, ProgramFlags, ReadFlags, Sources, pairs
from sourcewise.cli.printing import (
    MOST_FAILURES_SHOWN,
    first_few,
    section,
    show,
    show_json,
    showing_an_unsaved_result,
    warning_section,
)
from sourcewise.core.certainty import DOUBTFUL_BELOW
from sourcewise.core.errors import InputError, RunError
from sourcewise.core.progress import notify
from sourcewise.core.usage import Usage


def command(
    sources: Sources,
    *,
    question: Annotated[list[str] | None, Option("--question", "-q", help="The question.")] = None,
    choice: Annotated[list[str] | None, Option(help="An option of a multiple-choice question; repeat it.")] = None,
    questions: Annotated[str | None, Option(metavar="FILE", help="A sheet of questions, or one a line.")] = None,
    column: Columns = None,
    out: Annotated[
        str | None,
        Option(metavar="FILE", help="A .csv, .xlsx or .html file for the result, or the answers to --questions."),
    ] = None,
    chart: Annotated[str | None, Option(metavar="FILE.png", help="Draw the result of -q here.")] = None,
    programs: ProgramFlags,
    models: ModelFlags,
    escalation: EscalationFlags,
    reading: ReadFlags,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Answer a question, or a file of them, from its sources, with evidence."""
    if question and len(question) > 1:
        raise InputError("-q takes one question. For several, use --questions FILE with --out ANSWERS.csv.")

    if question and questions is None:
        program = programs.load()
        with showing_an_unsaved_result(partial(_show_answer, as_json=as_json)):
            answer = models.call(
                sourcewise.ask,
                reading.open(sources),
                question[0],
                choices=choice,
                program=program,
                escalate=escalation.connect(models),
                on_step=notify,
                out=out,
                chart=chart,
                dry_run=dry_run,
                as_json=as_json,
            )
        _show_answer(answer, as_json=as_json)
    elif questions is not None and out and not (question or choice or chart):
        with showing_an_unsaved_result(partial(_show_unsaved_batch, as_json=as_json)):
            outcomes = models.call(
                sourcewise.ask_all,
                sources,
                questions,
                program=programs.load(),
                escalate=escalation.connect(models),
                out=out,
                columns=pairs(column, "--column"),
                dry_run=dry_run,
                as_json=as_json,
                **asdict(reading),
            )
        _show_batch(outcomes, out, as_json=as_json)
    else:
        raise InputError(
            "Give either -q QUESTION, with any --choice or --chart, or --questions FILE with --out ANSWERS.csv."
        )


def _show_answer(answer: Any, *, as_json: bool) -> None:
    if as_json:
        show_json(answer.to_dict())
    else:
        show(answer_lines(answer))


def _show_batch(outcomes: list[Any], out: str | None, *, as_json: bool) -> None:
    failed = _failed(outcomes)
    if as_json:
        show_json({"out": out, **_summary(outcomes)})
    else:
        failures = first_few([f"{name}: {error}" for name, error in failed.items()], MOST_FAILURES_SHOWN)
        written = f"Wrote {len(outcomes):,} answers to {out}"
        problems = [*section(f"{len(failed)} failed", failures), *warning_section(_warnings(outcomes), len(outcomes))]
        show([written, *_doubt_lines(outcomes), str(_usage(outcomes)), *problems])
    if len(failed) == len(outcomes):
        raise RunError(f"Every question failed. {outcomes[0].error}")


def _doubt_lines(outcomes: list[Any]) -> list[str]:
    probabilities = [outcome.probability for outcome in outcomes if outcome.probability is not None]
    doubtful = sum(probability < DOUBTFUL_BELOW for probability in probabilities)
    if not doubtful:
        return []
    return [
        f"Doubtful: {doubtful:,} of them, with a probability under {DOUBTFUL_BELOW}. Check those before you use them."
    ]


def _show_unsaved_batch(outcomes: list[Any], *, as_json: bool) -> None:
    """Print every answer, since no file has them."""
    if as_json:
        show_json({"out": None, **_summary(outcomes), "outcomes": [outcome.to_dict() for outcome in outcomes]})
        return
    for outcome in outcomes:
        answer = f"Failed: {outcome.error}" if outcome.error else outcome.details["text"]
        show([f"{outcome.id}: {outcome.question}", answer, ""])
    show([str(_usage(outcomes))])


def _summary(outcomes: list[Any]) -> dict[str, Any]:
    failed = _failed(outcomes)
    usage = _usage(outcomes).to_dict()
    return {
        "n": len(outcomes),
        "errors": len(failed),
        "failed": failed,
        "warnings": _warnings(outcomes),
        "usage": usage,
    }


def _warnings(outcomes: list[Any]) -> dict[str, int]:
    from sourcewise.scoring.loop import commonest_warnings

    return commonest_warnings(outcomes, MOST_FAILURES_SHOWN)


def _failed(outcomes: list[Any]) -> dict[str, str]:
    return {outcome.id: outcome.error for outcome in outcomes if outcome.error}


def _usage(outcomes: list[Any]) -> Usage:
    return sum((outcome.usage for outcome in outcomes), Usage())
