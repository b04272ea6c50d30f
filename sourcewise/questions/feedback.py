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
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.home import home
from sourcewise.core.outputs import check_output
from sourcewise.core.source import Source
from sourcewise.core.text import one_line
from sourcewise.questions.files import column_names, implied_split
from sourcewise.questions.question import MODEL_WRITTEN, Question
from sourcewise.questions.rows import several
from sourcewise.questions.writing import check_question_file, read_cells, row_of, write_cells, write_rows
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.opening import SourceLike, listed_sources, open_sources, paths_of
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.tabular import Tabular

MOST_VALUES = 1000
Sources = SourceLike | Sequence[SourceLike]


def confirm(answer: Answer, source: Sources, out: str | PathLike[str]) -> None:
    """Add the answer to the CSV file `out` as a training question, with its query or its plan across sources."""
    if answer.status == "ambiguous":
        raise InputError("That is a list of what the question could mean, and no answer. Ask it again, or correct it.")
    queries = [item.sql for item in answer.evidence if isinstance(item, QueryEvidence)]
    is_planned = "plan" in answer and any(each.kind != "document" for each in open_sources(source))
    how = {"plan": answer.plan} if is_planned else {"sql": queries[0] if queries else ""}
    _add(Question(answer.question, as_texts(answer.values), [], **how), source, out)


def correct(
    answer: Answer | str, source: Sources, out: str | PathLike[str], *, right: Any = None, sql: str | None = None
) -> None:
    """Add the question of an answer with what is `right`: a value, a list, or [] for "not found"; or with its `sql`."""
    if (right is None) == (sql is None) or (right is not None and not all(map(str.strip, as_texts(right)))):
        raise InputError("A correction needs either the right answer or the right query.")
    question = Question(answer if isinstance(answer, str) else answer.question, as_texts(right), [], sql=sql or "")
    _add(replace(question, answer=_result_of(sql, open_sources(source))) if sql is not None else question, source, out)


def _result_of(sql: str, sources: list[Source]) -> list[str]:
    if sources[1:] or not isinstance(sources[0], Tabular):
        raise InputError("A query corrects an answer from tables or a database alone. Give the right answer instead.")
    try:
        return as_texts(sources[0].guard.run(sql).rows)
    except QueryError as error:
        raise InputError(f"That query was not added. {error}") from None


def _add(question: Question, source: Sources, out: str | PathLike[str]) -> None:
    path, sources = Path(out).expanduser(), open_sources(source)
    check_question_file(path)
    check_output(path, paths_of([*listed_sources(source), *sources]))
    if len(question.answer) > MOST_VALUES and not question.sql:
        raise InputError(f"The answer has {len(question.answer):,} values; a question file takes {MOST_VALUES:,}.")
    row = row_of(replace(question, answer=[]) if question.answer[MOST_VALUES:] else question, sources, path, "train")
    with FileLock(home("locks") / "question-files.lock"):
        if path.exists() and path.stat().st_size:
            _merge(row, path)
        else:
            write_rows(path, [row])


def _merge(row: dict[str, str], path: Path) -> None:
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
    write_cells(path, [titles + added, *rows], separator)


def _asks_the_same(old: dict[str, str], row: dict[str, str], path: Path) -> bool:
    """Symbols count: "over > 5" and "over < 5" are two questions."""
    asked = {one_line(each["question"]).casefold().rstrip("?. ") for each in (old, row)}
    theirs, ours = ({(path.parent / name).resolve() for name in several(each.get("source"))} for each in (old, row))
    return len(asked) == 1 and theirs in (set(), ours)


def _changes(old: dict[str, str], row: dict[str, str]) -> dict[str, str]:
    """A test question stays one. Choices that do not offer the new answer would make the file unreadable."""
    changes = {name: row[name] for name in ("answer", "sql", "plan", "source")}
    if old.get("origin", "").lower() == MODEL_WRITTEN:
        changes["origin"] = ""
    if not set(several(row["answer"])) <= set(several(old.get("choices"))):
        changes["choices"] = ""
    return changes
