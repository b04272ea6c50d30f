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
from sourcewise.questions.answers import read_answer, read_list
from sourcewise.questions.question import MODEL_WRITTEN, Question
from sourcewise.sources.opening import is_url

_YES = ("yes", "y", "true", "1", "1.0", "x")
_NO = ("no", "n", "false", "0", "0.0")


def question_of(cells: dict[str, Any], folder: Path, default_sources: Sequence[str], *, labelled: bool) -> Question:
    """Return the question in a row's cells. The files that it names are relative to `folder`."""
    answers, rows = read_answer(cells.get("answer"))
    choices = read_list(cells.get("choices"))
    question = _question_in(cells)
    if labelled and not answers and not text_in(cells, "sql") and text_in(cells, "answer") != "[]":
        raise ValueError("the answer is missing (write [] for a question that has none)")
    sources = _sources_in(cells, folder, default_sources)
    if choices:
        answers = [_choice_named(answer, choices) for answer in answers]
    is_drawn = text_in(cells, "origin").lower() == MODEL_WRITTEN
    return Question(
        question=question,
        answer=answers,
        source=sources,
        id=text_in(cells, "id"),
        choices=choices,
        sql=without_apostrophe(text_in(cells, "sql")),
        plan=_plan_in(cells),
        tags=[MODEL_WRITTEN] if is_drawn else [],
        rows=rows,
        ordered=_ordered_in(cells),
    )


def text_in(cells: dict[str, Any], name: str) -> str:
    """Return a cell as trimmed text, which is empty if the row lacks it."""
    cell = cells.get(name)
    if cell is None:
        return ""
    return well_formed(str(check_depth(cell))).strip()


def _question_in(cells: dict[str, Any]) -> str:
    question = without_apostrophe(text_in(cells, "question")).replace("\N{NO-BREAK SPACE}", " ")
    if not question:
        raise ValueError("the question is missing")
    if len(question) > LONGEST_QUESTION:
        raise ValueError(f"the question is longer than {LONGEST_QUESTION:,} characters")
    return question


def _sources_in(cells: dict[str, Any], folder: Path, default_sources: Sequence[str]) -> list[str]:
    """Return the row's own sources, each of which must exist, or else the default ones."""
    sources = []
    for name in read_list(cells.get("source")):
        if is_url(name):
            sources.append(name)
            continue
        path = folder / name
        if not path.expanduser().exists():
            problem = f"the source {path} does not exist"
            if default_sources:
                problem += ". If that column does not name files, add --column source= to ignore it"
            raise ValueError(problem)
        sources.append(str(path))
    if not sources and not default_sources:
        raise ValueError("there is no source. Add a `source` column, or name one with --source")
    return sources or list(default_sources)


def _plan_in(cells: dict[str, Any]) -> str:
    plan = text_in(cells, "plan")
    if plan:
        try:
            parse_plan(plan)
        except PlanError as error:
            raise ValueError(f"the plan cannot be read. {str(error).rstrip('.')}") from None
    return plan


def _ordered_in(cells: dict[str, Any]) -> bool | None:
    mark = text_in(cells, "ordered")
    if not mark:
        return None
    if mark.lower() in _YES:
        return True
    if mark.lower() in _NO:
        return False
    raise ValueError(
        f"`ordered` must be yes, no or empty, and is {mark!r}. "
        "If that column means something else, add --column ordered= to ignore it"
    )


def _choice_named(answer: str, choices: list[str]) -> str:
    """Return the choice that an answer names, by its text or else by its letter."""
    by_letter = {chr(ord("a") + position): choice for position, choice in enumerate(choices)}
    by_text = {choice.casefold(): choice for choice in choices}
    choice = by_text.get(answer.casefold()) or by_letter.get(answer.casefold())
    if choice is None:
        raise ValueError(f"the answer {answer!r} is not one of the choices")
    return choice
