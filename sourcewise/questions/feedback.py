"""Adding a confirmed or corrected answer to a question file."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError
from sourcewise.core.files import write_text
from sourcewise.core.home import home
from sourcewise.core.outputs import OutputError, check_output
from sourcewise.core.source import Source
from sourcewise.core.text import one_line
from sourcewise.questions.answers import order_mark, read_answer, rows_in, several
from sourcewise.questions.files import column_names, implied_split
from sourcewise.questions.question import MODEL_WRITTEN, Question
from sourcewise.questions.writing import check_question_file, read_cells, row_of, text_of_cells, text_of_rows
from sourcewise.scoring.examples import as_list, as_texts, predicted_sql
from sourcewise.scoring.tables import Table
from sourcewise.sources.opening import SourceLike, listed_sources, open_sources, paths_of
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps.running import run_without_traps

MOST_VALUES = 1000
Sources = SourceLike | Sequence[SourceLike]


def confirm(answer: Answer, source: Sources, out: str | PathLike[str]) -> None:
    """Add the answer to the CSV file `out` as a training question, with its query or its plan across sources."""
    if answer.status == "ambiguous":
        raise InputError("That is a list of what the answer could be, and no answer. Ask it again, or correct it.")
    sources = open_sources(source)
    question = _labelled(answer.question, answer.values)
    if "plan" in answer and any(each.kind != "document" for each in sources):
        question.plan = answer.plan
    else:
        question.sql = predicted_sql(answer)
    if question.sql and isinstance(sources[0], Tabular):
        question.ordered = order_mark(sources[0], question.sql, answer.values)
    _add(question, source, out)


def correct(
    answer: Answer | str,
    source: Sources,
    out: str | PathLike[str],
    *,
    right: Any = None,
    sql: str | None = None,
    ordered: bool | None = None,
) -> None:
    """Add the question of an answer with what is `right`, or with its `sql`.

    `right` is a value, a list, a list of rows, or [] for "not found". `ordered` says whether its order counts.
    """
    is_blank = bool(as_list(right)) and not "".join(as_texts(right)).strip()
    if (right is None) == (sql is None) or is_blank:
        raise InputError("A correction needs either the right answer or the right query.")
    asked = answer if isinstance(answer, str) else answer.question
    question = _labelled(asked, as_list(right)) if sql is None else _labelled_by_query(asked, sql, open_sources(source))
    if ordered is not None:
        question.ordered = ordered
    _add(question, source, out)


def correct_as_typed(question: str, source: Sources, out: str | PathLike[str], typed: str) -> None:
    """Add a question with its right answer, which is written as in a question file."""
    values, rows = read_answer(typed)
    correct(question, source, out, right=rows or values)


def _labelled(asked: str, values: list[Any]) -> Question:
    return Question(asked, Table.of(values).cells, [], rows=rows_in(values))


def _labelled_by_query(asked: str, sql: str, sources: list[Source]) -> Question:
    source, *others = sources
    if others or not isinstance(source, Tabular):
        raise InputError("A query corrects an answer from tables or a database alone. Give the right answer instead.")
    try:
        rows = run_without_traps(source, sql).result.rows
    except QueryError as error:
        raise InputError(f"That query was not added. {error}") from None
    return replace(_labelled(asked, rows), sql=sql, ordered=order_mark(source, sql, rows))


def _add(question: Question, source: Sources, out: str | PathLike[str]) -> None:
    path = Path(out).expanduser()
    sources = open_sources(source)
    check_question_file(path)
    check_output(path, paths_of([*listed_sources(source), *sources]))
    if len(question.answer) > MOST_VALUES:
        if not question.sql:
            raise InputError(f"The answer has {len(question.answer):,} values; a question file takes {MOST_VALUES:,}.")
        question = replace(question, answer=[], rows=[])
    row = row_of(question, sources, path, "train")
    with FileLock(home("locks") / "question-files.lock"):
        text = _merged(row, path) if path.exists() and path.stat().st_size else text_of_rows([row])
        try:
            # With no receipt, so that `questions` never replaces a file that holds feedback.
            write_text(path, text)
        except OSError as error:
            raise OutputError(f"Could not write {path}: {error.strerror or error}. It is as it was.") from error


def _merged(row: dict[str, str], path: Path) -> str:
    """The file keeps its columns and other rows. A row that asks the same of the same source is brought up to date."""
    titles, rows, separator = read_cells(path)
    header = list(map(column_names({}), titles))
    if "question" not in header or not {"answer", "sql"} & set(header) or any(each[len(header) :] for each in rows):
        raise InputError(f"{path} does not start with a header of `question` and `answer`. Name another file.")
    implied = {"split": implied_split(path)}
    added = [name for name in row if name not in header and row[name] != implied.get(name, "")]
    rows = [[*cells, *[""] * (len(header) - len(cells)), *(implied.get(name, "") for name in added)] for cells in rows]
    header += added
    records = [dict(zip(header, cells, strict=True)) for cells in rows]
    if (at := next((at for at, old in enumerate(records) if _asks_the_same(old, row, path)), None)) is None:
        taken = {old.get("id") for old in records}
        new = row | {"id": next(free for number in count(1) if (free := f"feedback-{number}") not in taken)}
        rows.append([new.get(name, "") for name in header])
    else:
        new = _changes(records[at], row)
        rows[at] = [new.get(name, old) for name, old in zip(header, rows[at], strict=True)]
    return text_of_cells([titles + added, *rows], separator)


def _asks_the_same(old: dict[str, str], row: dict[str, str], path: Path) -> bool:
    """Symbols count: "over > 5" and "over < 5" are two questions."""
    asked = {one_line(each["question"]).casefold().rstrip("?. ") for each in (old, row)}
    theirs, ours = ({(path.parent / name).resolve() for name in several(each.get("source"))} for each in (old, row))
    return len(asked) == 1 and theirs in (set(), ours)


def _changes(old: dict[str, str], row: dict[str, str]) -> dict[str, str]:
    """A test question stays one. Choices that do not offer the new answer would make the file unreadable."""
    changes = {name: row[name] for name in ("answer", "ordered", "sql", "plan", "source")}
    if old.get("origin", "").lower() == MODEL_WRITTEN:
        changes["origin"] = ""
    if not set(several(row["answer"])) <= set(several(old.get("choices"))):
        changes["choices"] = ""
    return changes
