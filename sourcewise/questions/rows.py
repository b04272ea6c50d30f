"""One row of a user's questions. A `ValueError` says what is wrong with it, and the caller says where."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sourcewise.core.nesting import check_depth
from sourcewise.core.spreadsheets import without_apostrophe
from sourcewise.core.text import well_formed
from sourcewise.programs.base import LONGEST_QUESTION
from sourcewise.programs.pearl.parsing import parse_plan
from sourcewise.programs.pearl.plan import PlanError
from sourcewise.questions.answers import read_answer, several
from sourcewise.questions.question import MODEL_WRITTEN, Question
from sourcewise.sources.opening import is_url

_MARKS = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "x"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0"), False),
}


def question_of(cells: dict[str, Any], folder: Path, default_sources: Sequence[str], *, labelled: bool) -> Question:
    answers, rows = read_answer(cells.get("answer"))
    choices = several(cells.get("choices"))
    question = without_apostrophe(text_in(cells, "question")).replace("\N{NO-BREAK SPACE}", " ")
    if not question:
        raise ValueError("the question is missing")
    if len(question) > LONGEST_QUESTION:
        raise ValueError(f"the question is longer than {LONGEST_QUESTION:,} characters")
    if labelled and not answers and not text_in(cells, "sql") and text_in(cells, "answer") != "[]":
        raise ValueError("the answer is missing (write [] for a question that has none)")
    own = [name if is_url(name) else str(folder / name) for name in several(cells.get("source"))]
    if missing := [source for source in own if not (is_url(source) or Path(source).expanduser().exists())]:
        hint = ". If that column does not name files, add --column source= to ignore it" * bool(default_sources)
        raise ValueError(f"the source {missing[0]} does not exist{hint}")
    if not (sources := own or list(default_sources)):
        raise ValueError("there is no source. Add a `source` column, or name one with --source")
    if choices:
        answers = [_option(answer, choices) for answer in answers]
    sql, plan = without_apostrophe(text_in(cells, "sql")), text_in(cells, "plan")
    if plan:
        try:
            parse_plan(plan)
        except PlanError as error:
            raise ValueError(f"the plan cannot be read. {str(error).rstrip('.')}") from None
    tags = [MODEL_WRITTEN] if text_in(cells, "origin").lower() == MODEL_WRITTEN else []
    identifier = text_in(cells, "id")
    ordered = _ordered(text_in(cells, "ordered"))
    return Question(question, answers, sources, identifier, choices, sql, plan, tags=tags, rows=rows, ordered=ordered)


def _ordered(mark: str) -> bool | None:
    if not mark:
        return None
    if mark.lower() not in _MARKS:
        raise ValueError(
            f"`ordered` must be yes, no or empty, and is {mark!r}. "
            "If that column means something else, add --column ordered= to ignore it"
        )
    return _MARKS[mark.lower()]


def _option(answer: str, choices: list[str]) -> str:
    """The choice that an answer names, by its text or its letter."""
    letters = {chr(ord("a") + at): choice for at, choice in enumerate(choices)}
    named = {**letters, **{choice.casefold(): choice for choice in choices}}
    if answer.casefold() not in named:
        raise ValueError(f"the answer {answer!r} is not one of the choices")
    return named[answer.casefold()]


def text_in(cells: dict[str, Any], name: str) -> str:
    return "" if cells.get(name) is None else well_formed(str(check_depth(cells[name]))).strip()
