"""The command `extract`."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from typer import Option

import sourcewise
from sourcewise.cli.answers import answer_lines
from sourcewise.cli.flags import DryRun, Glossary, Json, ModelFlags, ProgramFlags, ReadFlags, Sources
from sourcewise.cli.printing import show, show_json, showing_an_unsaved_result


def command(
    sources: Sources,
    *,
    field: Annotated[
        list[str] | None,
        Option(metavar="NAME[:TYPE]=DESCRIPTION", help="A column; repeat it. Types: text, number, date, boolean."),
    ] = None,
    out: Annotated[
        str | None, Option(metavar="FILE", help="A .csv, .xlsx or .html file for the table and its passages.")
    ] = None,
    chart: Annotated[str | None, Option(metavar="FILE.png", help="Draw the table's numbers here.")] = None,
    program: Annotated[str, Option(help="extract, or a FILE.json that was compiled from it.")] = "extract",
    set: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Change a setting of the program.")] = None,
    glossary: Glossary = None,
    models: ModelFlags,
    reading: ReadFlags,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Spread the files over this Ray cluster.")] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Read the same fields from every file: a row for each, with the passage behind each cell."""
    with showing_an_unsaved_result(partial(_show_table, as_json=as_json)):
        answer = models.call(
            sourcewise.extract,
            sources,
            field or [],
            program=ProgramFlags(program, set, glossary).load(),
            out=out,
            chart=chart,
            ray=ray,
            dry_run=dry_run,
            as_json=as_json,
            **asdict(reading),
        )
    _show_table(answer, as_json=as_json)


def _show_table(answer: Any, *, as_json: bool) -> None:
    """Print the table. Only the JSON has the passages, of which there are too many for a screen."""
    if as_json:
        show_json(answer.to_dict())
    else:
        show(answer_lines(answer.copy(evidence=[])))
