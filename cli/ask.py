from typing import Annotated

from typer import Option

import sourcewise
from sourcewise.cli.flags import Json, ModelFlags, ProgramFlags, ReadFlags, Sources
from sourcewise.cli.printing import section, show, show_json

MOST_EVIDENCE_SHOWN = 12


def command(
    sources: Sources,
    question: Annotated[str, Option("--question", "-q", help="The question.")],
    programs: ProgramFlags,
    models: ModelFlags,
    reading: ReadFlags,
    choice: Annotated[list[str] | None, Option(help="An option of a multiple-choice question; repeat it.")] = None,
    as_json: Json = False,
) -> None:
    """Answer a question from a source, with evidence."""
    opened, program = reading.open(sources), programs.load()
    answer = sourcewise.ask(opened, question, choices=choice, program=program, model=models.student())
    if as_json:
        show_json(answer.to_dict())
        return
    hidden = len(answer.evidence) - MOST_EVIDENCE_SHOWN
    more = [f"and {hidden:,} more; --json lists them"] if hidden > 0 else []
    show(
        [
            answer.answer,
            *section("Evidence", [*answer.evidence[:MOST_EVIDENCE_SHOWN], *more]),
            *section("Steps", answer.steps),
            *section("Warnings", answer.warnings),
            "",
            str(answer.usage),
        ]
    )
