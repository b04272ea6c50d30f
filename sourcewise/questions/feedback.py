"""Adding a confirmed or corrected answer to a question file."""

import re
from collections.abc import Sequence
from dataclasses import replace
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
from sourcewise.questions.answers import order_mark, read_answer, read_list, rows_in
from sourcewise.questions.files import column_names, implied_split, is_header
from sourcewise.questions.question import MODEL_WRITTEN, Question
from sourcewise.questions.writing import Row, check_question_file, read_cells, row_of, text_of_cells, text_of_rows
from sourcewise.scoring.examples import as_list, as_texts, predicted_sql
from sourcewise.scoring.tables import Table
from sourcewise.sources.opening import SourceLike, listed_sources, open_sources, paths_of
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps.running import run_without_traps

MOST_VALUES = 1000
_QUERY = re.compile(r"\s*(select\s.*\sfrom\s|with\s.*\sas\s*\()", re.IGNORECASE | re.DOTALL)
Sources = SourceLike | Sequence[SourceLike]


def confirm(answer: Answer, source: Sources, out: str | PathLike[str]) -> None:
    """Add the answer to the CSV file `out` as a training question, with its query or its plan across sources."""
    if answer.status == "ambiguous":
        raise InputError("That is a list of what the answer could be, and no answer. Ask it again, or correct it.")
    sources = open_sources(source)
    question = _labelled(answer.question, answer.values)
    if answer.plan and any(opened.kind != "document" for opened in sources):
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
    gives_both_or_neither = (right is None) == (sql is None)
    is_blank = bool(as_list(right)) and not "".join(as_texts(right)).strip()
    if gives_both_or_neither or is_blank:
        raise InputError("A correction needs either the right answer or the right query.")
    asked = answer if isinstance(answer, str) else answer.question
    if sql is None:
        question = _labelled(asked, as_list(right))
    else:
        sources = open_sources(source)
        question = _labelled_by_query(asked, sql, sources)
    if ordered is not None:
        question.ordered = ordered
    _add(question, source, out)


def correct_as_typed(question: str, source: Sources, out: str | PathLike[str], typed: str) -> None:
    """Add a question with its right answer, which is written as in a question file."""
    if _QUERY.match(typed) and any(isinstance(opened, Tabular) for opened in open_sources(source)):
        raise InputError(
            'That looks like a query. Save it as SQL (in a chat, with /sql). If it is the answer, write it as ["…"].'
        )
    values, rows = read_answer(typed)
    correct(question, source, out, right=rows or values)


def _labelled(asked: str, values: list[Any]) -> Question:
    """Return the question with these values or rows as its answer."""
    return Question(asked, Table.of(values).cells, [], rows=rows_in(values))


def _labelled_by_query(asked: str, sql: str, sources: list[Source]) -> Question:
    """Return the question with this query, and the query's rows as its answer."""
    source, *others = sources
    if others or not isinstance(source, Tabular):
        raise InputError("A query corrects an answer from tables or a database alone. Give the right answer instead.")
    try:
        rows = run_without_traps(source, sql).result.rows
    except QueryError as error:
        raise InputError(f"That query was not added. {error}") from None
    return replace(_labelled(asked, rows), sql=sql, ordered=order_mark(source, sql, rows))


def _add(question: Question, source: Sources, out: str | PathLike[str]) -> None:
    """Write the question to the file. Of an answer that is too long for a cell, only its query is kept."""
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
        has_rows = path.exists() and path.stat().st_size > 0
        text = _merged(row, path) if has_rows else text_of_rows([row])
        try:
            # With no receipt, so that `questions` never replaces a file that holds feedback.
            write_text(path, text)
        except OSError as error:
            raise OutputError(f"Could not write {path}: {error.strerror or error}. It is as it was.") from error


def _merged(row: Row, path: Path) -> str:
    """Return the file's text with the row added, or with a row that asks the same brought up to date.

    The file keeps its own columns and its other rows.
    """
    titles, rows, separator = read_cells(path)
    name_of = column_names({})
    header = [name_of(title) for title in titles]
    if not is_header(header, labelled=True) or any(len(cells) > len(header) for cells in rows):
        raise InputError(f"{path} does not start with a header of `question` and `answer`. Name another file.")

    # A column is added only if the new row needs it. The old rows then get what its absence meant.
    implied = {"split": implied_split(path)}
    added = [name for name in row if name not in header and row[name] != implied.get(name, "")]
    for cells in rows:
        cells += [""] * (len(header) - len(cells))
        cells += [implied.get(name, "") for name in added]
    header += added

    old_rows = [dict(zip(header, cells, strict=True)) for cells in rows]
    for position, old_row in enumerate(old_rows):
        if _asks_the_same(old_row, row, path.parent):
            changes = _changes(old_row, row)
            rows[position] = [changes.get(name, cell) for name, cell in zip(header, rows[position], strict=True)]
            break
    else:
        new_row = row | {"id": _unused_id(old_rows)}
        rows.append([new_row.get(name, "") for name in header])
    return text_of_cells([titles + added, *rows], separator)


def _unused_id(rows: list[Row]) -> str:
    taken = {row.get("id") for row in rows}
    number = 1
    while f"feedback-{number}" in taken:
        number += 1
    return f"feedback-{number}"


def _asks_the_same(old: Row, new: Row, folder: Path) -> bool:
    """Tell whether two rows ask the same of the same sources. An old row that names none is about any."""

    def wording(row: Row) -> str:
        # Symbols count: "over > 5" and "over < 5" are two questions.
        return one_line(row["question"]).casefold().rstrip("?. ")

    def sources(row: Row) -> set[Path]:
        return {(folder / name).resolve() for name in read_list(row.get("source"))}

    return wording(old) == wording(new) and sources(old) in (set(), sources(new))


def _changes(old: Row, new: Row) -> Row:
    """Return the cells that feedback replaces in a row. Its split stays, so that a test question remains one."""
    changes = {name: new[name] for name in ("answer", "ordered", "sql", "plan", "source")}
    if old.get("origin", "").lower() == MODEL_WRITTEN:
        changes["origin"] = ""
    # Choices that do not offer the new answer would make the file unreadable.
    if not set(read_list(new["answer"])) <= set(read_list(old.get("choices"))):
        changes["choices"] = ""
    return changes
