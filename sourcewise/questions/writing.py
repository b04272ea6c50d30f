"""Writing questions to a CSV file that reads back as it was meant."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.core.source import Source
from sourcewise.core.spreadsheets import as_text, with_mark
from sourcewise.questions.answers import answer_cell, list_cell
from sourcewise.questions.question import MODEL_WRITTEN, Question
from sourcewise.sources.opening import files_of
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.readers import has_own_reader, read_grids

HEADER = ("split", "question", "answer", "ordered", "sql", "plan", "source", "origin")
_ALWAYS = ("split", "question", "answer")
_ORDERED = {True: "yes", False: "no", None: ""}

Row = dict[str, str]
"""A question's cells by column."""


def check_question_file(path: Path) -> None:
    """Refuse a file to write questions to, unless its name says CSV."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"Questions are written as CSV, which {path} is not. Name a .csv file.")


def row_of(question: Question, sources: Sequence[Source], file: Path, split: str) -> Row:
    """Return a question's cells for this file. A server's address may hold a password, so it is never named."""
    answer = answer_cell(question.answer, question.rows)
    if not answer and not question.sql:
        answer = "[]"  # the question has no answer, where an empty cell would be a slip
    return {
        "split": split,
        "question": as_text(question.question),
        "answer": answer,
        "ordered": _ORDERED[question.ordered],
        "sql": as_text(question.sql),
        "plan": question.plan,
        "source": list_cell([_relative(path, file) for path in files_of(sources)]),
        "origin": MODEL_WRITTEN if MODEL_WRITTEN in question.tags else "",
    }


def text_of_rows(rows: list[Row]) -> str:
    """Return the text of a new file of these rows, with the columns that any of them uses."""
    header = [name for name in HEADER if name in _ALWAYS or any(row[name] for row in rows)]
    lines = [header]
    for row in rows:
        lines.append([row[name] for name in header])
    return text_of_cells(lines)


def text_of_cells(rows: Iterable[Sequence[str]], separator: str = ",") -> str:
    """Return the rows as CSV text that a spreadsheet opens in the right encoding."""
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    return with_mark(out.getvalue())


def read_cells(path: Path) -> tuple[list[str], list[list[str]], str]:
    """Return the header, rows and separator of a file that is to be written again."""
    if has_own_reader(path):
        raise InputError(f"{path} is not CSV, whatever its name says. Name another file.")
    (grid,) = read_grids(path, ReadOptions(kind="table"))
    rows = [list(cells) for _, cells in grid.rows()]
    titles = rows.pop(0) if rows else []
    return titles, rows, grid.separator or ","


def _relative(path: Path, file: Path) -> str:
    """Return the path as seen from the file's folder."""
    try:
        return Path(os.path.relpath(path.resolve(), file.absolute().parent.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(path)
