from typing import Annotated

from typer import Option

import sourcewise
from sourcewise.cli.flags import Json, ModelFlags, ProgramFlags, ReadFlags, Sources
from sourcewise.cli.printing import first_few, section, show, show_json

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
    show(
        [
            answer.answer,
            *section("Evidence", first_few(answer.evidence, MOST_EVIDENCE_SHOWN)),
            *section("Steps", answer.steps),
            *section("Warnings", answer.warnings),
            "",
            str(answer.usage),
        ]
    )
