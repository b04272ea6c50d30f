"""The command `chat`."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any

from typer import Option

import sourcewise
from sourcewise.cli.answers import answer_lines
from sourcewise.cli.flags import ModelFlags, ProgramFlags, ReadFlags, Sources
from sourcewise.cli.printing import show
from sourcewise.core.errors import InputError, RunError, SourcewiseError
from sourcewise.core.outputs import OutputError, check_suffix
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
    check_suffix(out, (".csv",))
    chat = _Chat(programs.load(), reading.open(sources), models, out, as_json)
    notify(HELP)
    for line in _lines():
        try:
            chat.take(line)
        except SourcewiseError as error:
            if error.ends_run:
                raise
            notify(f"Error: {redact(str(error))}")
    if chat.unsaved:
        raise RunError("\n  ".join([f"This feedback is not in {out}:", *chat.unsaved.values()]))


@dataclass
class _Chat:
    """One conversation: its answers so far, and the feedback on them."""

    program: Any
    sources: list[Any]
    models: ModelFlags
    out: str
    as_json: bool
    history: list[Any] = field(default_factory=list)
    last_question: str | None = None
    last_answer: Any = None
    """None if the last question failed."""
    warned: set[str] = field(default_factory=set)
    unsaved: dict[str, str] = field(default_factory=dict)
    """For each question, the feedback that could not be written."""

    def take(self, line: str) -> None:
        """Obey a command, or answer a question."""
        word = line.split()[0]
        if line == "/new":
            self.history.clear()
        elif line == "/help":
            notify(HELP)
        elif word in FEEDBACK:
            self._keep_feedback(word, line.removeprefix(word).strip())
        elif line.startswith("/"):
            notify(f"There is no command {word}. {HELP}")
        else:
            self._answer(line)

    def _answer(self, question: str) -> None:
        self.last_question = None if self.history else question  # a follow-up that fails is no whole question
        self.last_answer = None
        answer = self.models.call(
            sourcewise.ask, self.sources, question, program=self.program, history=self.history, on_step=notify
        )
        self.history.append(answer)
        self.last_question = answer.question
        self.last_answer = answer
        if self.as_json:
            print(json.dumps(answer.to_dict()))
        else:
            self._drop_repeated_warnings(answer)
            if answer.question != question:
                show([f"({answer.question})"])
            show([*answer_lines(answer), ""])
        sys.stdout.flush()

    def _drop_repeated_warnings(self, answer: Any) -> None:
        """Show a warning about the files only once, since it is the same at every turn."""
        on_reading = {warning for source in self.sources for warning in source.named_warnings([])}
        answer.warnings = [warning for warning in answer.warnings if warning not in self.warned]
        self.warned |= on_reading.intersection(answer.warnings)

    def _keep_feedback(self, word: str, correction: str) -> None:
        """Add the last question to the file. Follow-ups then build on a corrected answer."""
        from sourcewise.questions.feedback import correct_as_typed

        question = self.last_question
        if question is None or (word == "/right" and self.last_answer is None):
            raise InputError("There is no answer to confirm or correct. Ask a whole question first.")
        needs_correction = word != "/right"
        if needs_correction != bool(correction):
            raise InputError(
                "Write /right alone, /wrong and the right answer (several as a|b, none as []), or /sql and a query."
            )
        try:
            if word == "/right":
                sourcewise.confirm(self.last_answer, self.sources, self.out)
            elif word == "/sql":
                sourcewise.correct(question, self.sources, self.out, sql=correction)
            else:
                correct_as_typed(question, self.sources, self.out, correction)
        except OutputError:
            self.unsaved[question] = f"{question} {word} {correction}".rstrip()
            raise
        self.unsaved.pop(question, None)
        if correction:
            self.history[-1:] = [(question, correction)]
        notify(f"Added to {self.out}: {question}")


def _lines() -> Iterator[str]:
    """Yield each line that the user types, until they quit."""
    prompt = ""
    if sys.stdin.isatty():
        prompt = "> "
        with suppress(ImportError):
            import readline  # noqa: F401  (gives `input` its line editing)
    with suppress(EOFError):
        while True:
            line = input(prompt).strip()
            if line in ("/quit", "/exit"):
                return
            if line:
                yield line
