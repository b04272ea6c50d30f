import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from typer import Option

import sourcewise
from sourcewise.cli.answers import answer_lines
from sourcewise.cli.flags import ModelFlags, ProgramFlags, ReadFlags, Sources
from sourcewise.cli.printing import show
from sourcewise.core.errors import InputError, SourcewiseError
from sourcewise.core.progress import notify
from sourcewise.core.secrets import redact

HELP = "Ask a question, and then follow it up. /new forgets the earlier ones, and /quit or Ctrl-D ends."


def command(
    sources: Sources,
    programs: ProgramFlags,
    models: ModelFlags,
    reading: ReadFlags,
    as_json: Annotated[bool, Option("--json", help="Print one line of JSON for each answer.")] = False,
) -> None:
    """Ask questions and follow them up, with the model and the sources kept loaded."""
    if models.dry_run:
        raise InputError("A chat cannot be estimated. Try --dry-run on `ask`.")
    program, opened, history = programs.load(), reading.open(sources), list[Any]()
    on_reading, said = {warning for each in opened for warning in each.named_warnings([])}, set[str]()
    notify(HELP)
    for line in _lines():
        if line == "/new":
            history.clear()
        elif line.startswith("/"):
            notify(HELP)
        else:
            try:
                asking = {"program": program, "history": history, "on_step": notify, "as_json": as_json}
                history.append(answer := models.call(sourcewise.ask, opened, line, **asking))
            except SourcewiseError as error:
                if error.ends_run:
                    raise
                notify(f"Error: {redact(str(error))}")
            else:
                if not as_json:  # what was skipped in a file is the same at every turn
                    answer.warnings = [warning for warning in answer.warnings if warning not in said]
                    said |= on_reading.intersection(answer.warnings)
                _show(answer, line, as_json=as_json)


def _lines() -> Iterator[str]:
    if is_typed := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  (gives `input` its line editing)
    with suppress(EOFError):
        while (line := input("> " if is_typed else "").strip()) not in ("/quit", "/exit"):
            if line:
                yield line


def _show(answer: Any, typed: str, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(answer.to_dict()))
    else:
        show([*[f"({answer.question})"] * (answer.question != typed), *answer_lines(answer), ""])
    sys.stdout.flush()
