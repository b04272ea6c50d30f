"""The command `chat`."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import sourcewise
from sourcewise.cli.answers import answer_lines
from sourcewise.cli.escalation import EscalationFlags
from sourcewise.cli.flags import ModelFlags, ProgramFlags, ReadFlags, Sources
from sourcewise.cli.printing import show
from sourcewise.core.errors import InputError, RunError, SourcewiseError
from sourcewise.core.outputs import OutputError, check_output, check_replaceable, check_suffix
from sourcewise.core.progress import notify
from sourcewise.core.secrets import redact

HELP = (
    "Ask a question, and then follow it up. /new forgets the earlier ones, and /quit or Ctrl-D ends.\n"
    "/chart [FILE.png] draws the last result, and /save [FILE.xlsx] writes it.\n"
    "To teach the next `compile`: /right confirms an answer, and /wrong ANSWER or /sql QUERY corrects it."
)
FEEDBACK = ("/right", "/wrong", "/sql")
DEFAULT_FILES = {"chart": "chart.png", "out": "result.csv"}


def command(
    sources: Sources,
    programs: ProgramFlags,
    models: ModelFlags,
    escalation: EscalationFlags,
    reading: ReadFlags,
    out: Annotated[str, Option(metavar="FILE.csv", help="Where confirmed and corrected answers go.")] = "feedback.csv",
    as_json: Annotated[bool, Option("--json", help="Print one line of JSON for each answer.")] = False,
) -> None:
    """Ask questions and follow them up, with the model and the sources kept loaded."""
    check_suffix(out, (".csv",))
    chat = _Chat(programs.load(), reading.open(sources), models, escalation.connect(models), out, as_json)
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
    stronger: Any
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
        rest = line.removeprefix(word).strip()
        if line == "/new":
            self.history.clear()
        elif line == "/help":
            notify(HELP)
        elif word == "/chart":
            self._save({"chart": rest or _free_name(DEFAULT_FILES["chart"])})
        elif word == "/save":
            self._save({"out": rest or _free_name(DEFAULT_FILES["out"])})
        elif word in FEEDBACK:
            self._keep_feedback(word, rest)
        elif line.startswith("/"):
            notify(f"There is no command {word}. {HELP}")
        else:
            self._answer(line)

    def _answer(self, question: str) -> None:
        self.last_question = None if self.history else question  # a follow-up that fails is no whole question
        self.last_answer = None
        answer = self.models.call(
            sourcewise.ask,
            self.sources,
            question,
            program=self.program,
            escalate=self.stronger,
            history=self.history,
            on_step=notify,
        )
        earlier = self._last_result()
        is_shown_already = answer.requested_files and earlier is not None and answer.question == earlier.question
        if is_shown_already:
            self.history.pop()
        self.history.append(answer)
        self.last_question = answer.question
        self.last_answer = answer
        if self.as_json:
            print(json.dumps(answer.to_dict()))
        elif not is_shown_already:
            if answer.question != question:
                show([f"({answer.question})"])
            show([*answer_lines(self._without_repeated_warnings(answer)), ""])
        sys.stdout.flush()
        if answer.requested_files:
            self._save({kind: _file_name(kind, name, question) for kind, name in answer.requested_files.items()})

    def _last_result(self) -> Any:
        """Return the last answer; None if there is none, or if the user has corrected it."""
        if self.history and isinstance(self.history[-1], sourcewise.Answer):
            return self.history[-1]
        return None

    def _save(self, files: dict[str, str]) -> None:
        """Write the last result to its `chart` and `out` files, as `ask` does."""
        from sourcewise.results.saving import save_answer
        from sourcewise.sources.opening import paths_of

        result = self._last_result()
        if result is None:
            raise InputError("There is no result to chart or save. Ask a question first.")
        for kind, name in files.items():
            command = "/chart" if kind == "chart" else "/save"
            if Path(name).expanduser().resolve() == Path(self.out).expanduser().resolve():
                raise InputError(f"{name} is where this chat keeps feedback. Name another file after {command}.")
            check_output(name, paths_of(self.sources), programs=[self.program])
            check_suffix(name, _suffixes(kind), command)
            check_replaceable(name, f"file after {command}")
        saved = result.copy(warnings=list(result.warnings))
        save_answer(saved, self.sources, files.get("out"), files.get("chart"))
        for warning in saved.warnings[len(result.warnings) :]:
            notify(f"Warning: {warning}")

    def _without_repeated_warnings(self, answer: Any) -> Any:
        """Return the answer to show. A warning about the files is the same at every turn, so it is shown once."""
        on_reading = {warning for source in self.sources for warning in source.named_warnings([])}
        warnings = [warning for warning in answer.warnings if warning not in self.warned]
        self.warned |= on_reading.intersection(warnings)
        return answer.copy(warnings=warnings)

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


def _suffixes(kind: str) -> tuple[str, ...]:
    from sourcewise.results.charts import CHART_SUFFIXES
    from sourcewise.results.files import ANSWER_SUFFIXES

    return CHART_SUFFIXES if kind == "chart" else ANSWER_SUFFIXES


def _file_name(kind: str, proposed: str, line: str) -> str:
    """Return the name that the model gave, if the user typed it. Otherwise the model chooses only the format."""
    proposed = proposed.strip("`'\" ")
    suffix = Path(proposed).suffix.lower()
    if suffix and re.search(rf"(?<![\w./~-]){re.escape(proposed)}(?![\w/-])", line):
        return proposed
    default = Path(DEFAULT_FILES[kind])
    if suffix in _suffixes(kind):
        default = default.with_suffix(suffix)
    return _free_name(str(default))


def _free_name(name: str) -> str:
    """Return the name, or the first of `chart-2.png`, `chart-3.png`, … that no file has."""
    first = Path(name)
    path = first
    numbers = count(2)
    while os.path.lexists(path):
        path = first.with_stem(f"{first.stem}-{next(numbers)}")
    return str(path)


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
