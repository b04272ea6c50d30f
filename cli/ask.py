from typing import Annotated, Any

from typer import Option

import sourcewise
from sourcewise.cli.flags import Json, ModelFlags, ProgramFlags, ReadFlags, Sources
from sourcewise.cli.printing import first_few, section, show, show_json, show_progress, table
from sourcewise.core.text import one_line

MOST_EVIDENCE_SHOWN = 14


def command(
    sources: Sources,
    question: Annotated[str, Option("--question", "-q", help="The question.")],
    programs: ProgramFlags,
    models: ModelFlags,
    reading: ReadFlags,
    choice: Annotated[list[str] | None, Option(help="An option of a multiple-choice question; repeat it.")] = None,
    as_json: Json = False,
) -> None:
    """Answer a question from its sources, with evidence."""
    opened, program = reading.open(sources), programs.load()
    answer = sourcewise.ask(
        opened,
        question,
        choices=choice,
        program=program,
        model=models.student(),
        threads=models.threads,
        on_step=show_progress,
    )
    if as_json:
        show_json(answer.to_dict())
        return
    show(
        [
            answer.answer,
            *section("Evidence", _evidence_by_source(answer.evidence)),
            *section("Steps", answer.steps),
            *section("Warnings", answer.warnings),
            "",
            str(answer.usage),
        ]
    )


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
