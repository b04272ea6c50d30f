"""The command `serve`."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from sourcewise.cli.escalation import EscalationFlags
from sourcewise.cli.flags import ModelFlags, ProgramFlags, ReadFlags, Sources
from sourcewise.core.outputs import check_suffix


def command(
    sources: Sources,
    programs: ProgramFlags,
    models: ModelFlags,
    escalation: EscalationFlags,
    reading: ReadFlags,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")] = 8000,
    out: Annotated[str, Option(metavar="FILE.csv", help="Where feedback from the page goes.")] = "feedback.csv",
) -> None:
    """Answer on a page and over HTTP. --program may also be a logged model, as models:/ID."""
    from sourcewise.experiments.tracking.models import MODEL_SCHEME, download_program
    from sourcewise.serving.server import serve

    check_suffix(out, (".csv",))
    with TemporaryDirectory() as scratch:
        if programs.program.startswith(MODEL_SCHEME):
            programs = replace(programs, program=str(download_program(programs.program, Path(scratch))))
        program = programs.load()
    models.call(
        serve, reading.open(sources), program, host=host, port=port, escalate=escalation.connect(models), out=Path(out)
    )
