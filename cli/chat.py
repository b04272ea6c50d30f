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

HELP = (
    "Ask a question, and then follow it up. /new forgets the earlier ones, and /quit or Ctrl-D ends.\n"
    "To teach the next `compile`: /right confirms an answer, and /wrong ANSWER or /sql QUERY corrects it."
)
FEEDBACK = ("/right", "/wrong", "/sql")


def command(
    sources: Sources,
    programs: ProgramFlags,
    models: ModelFlags,
    reading: ReadFlags,
    out: Annotated[str, Option(metavar="FILE.csv", help="Where confirmed and corrected answers go.")] = "feedback.csv",
    as_json: Annotated[bool, Option("--json", help="Print one line of JSON for each answer.")] = False,
) -> None:
    """Ask questions and follow them up, with the model and the sources kept loaded."""
    if models.dry_run:
        raise InputError("A chat cannot be estimated. Try --dry-run on `ask`.")
    program, opened, history = programs.load(), reading.open(sources), list[Any]()
    on_reading, said = {warning for each in opened for warning in each.named_warnings([])}, set[str]()
    last: Any = None  # the last answer, or the question if it failed
    notify(HELP)
    for line in _lines():
        try:
            if line == "/new":
                history.clear()
            elif line.split()[0] in FEEDBACK:
                notify(_keep(line, last, opened, out, history))
            elif line.startswith("/"):
                notify(HELP if line == "/help" else f"There is no command {line.split()[0]}. {HELP}")
            else:
                last = None if history else line  # a follow-up that failed is no whole question
                asking = {"program": program, "history": history, "on_step": notify, "as_json": as_json}
                history.append(last := models.call(sourcewise.ask, opened, line, **asking))
                if not as_json:  # what was skipped in a file is the same at every turn
                    last.warnings = [warning for warning in last.warnings if warning not in said]
                    said |= on_reading.intersection(last.warnings)
                _show(last, line, as_json=as_json)
        except SourcewiseError as error:
            if error.ends_run:
                raise
            notify(f"Error: {redact(str(error))}")


def _keep(line: str, last: Any, sources: list[Any], out: str, history: list[Any]) -> str:
    """Add the last question to the file. Follow-ups then build on a corrected answer."""
    from sourcewise.questions.rows import several

    word, _, rest = (part.strip() for part in line.partition(" "))
    if last is None or (word == "/right" and isinstance(last, str)):
        raise InputError("There is no answer to confirm or correct. Ask a whole question first.")
    if (word == "/right") == bool(rest):
        raise InputError(
            "Write /right alone, /wrong and the right answer (several as a|b, none as []), or /sql and a query."
        )
    question = last if isinstance(last, str) else last.question
    if word == "/right":
        sourcewise.confirm(last, sources, out)
    else:
        right: dict[str, Any] = {"sql": rest} if word == "/sql" else {"right": several(rest)}
        sourcewise.correct(question, sources, out, **right)
        history[-1:] = [(question, rest)]
    return f"Added to {out}: {question}"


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
