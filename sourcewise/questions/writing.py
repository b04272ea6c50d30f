"""Writing questions to a CSV file that reads back as it was meant."""

import csv
import io
import json
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.core.files import replacing, write_text
from sourcewise.core.source import Source
from sourcewise.core.spreadsheets import as_text, with_mark
from sourcewise.questions.question import MODEL_WRITTEN, Question
from sourcewise.sources.opening import files_of
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.readers import has_own_reader, read_grids

HEADER = ("split", "question", "answer", "sql", "plan", "source", "origin")
_ALWAYS = ("split", "question", "answer")


def check_question_file(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"Questions are written as CSV, which {path} is not. Name a .csv file.")


def row_of(question: Question, sources: Sequence[Source], file: Path, split: str) -> dict[str, str]:
    """A server's address may hold a password, so such a row names no source, and is read with `--source`."""
    return {
        "split": split,
        "question": as_text(question.question),
        "answer": _joined(question.answer) or ("" if question.sql else "[]"),
        "sql": as_text(question.sql),
        "plan": question.plan,
        "source": _joined([_relative(path, file) for path in files_of(sources)]),
        "origin": MODEL_WRITTEN * (MODEL_WRITTEN in question.tags),
    }


def write_rows(path: Path, rows: list[dict[str, str]]) -> None:
    header = [name for name in HEADER if name in _ALWAYS or any(row[name] for row in rows)]
    write_cells(path, [header, *([row[name] for name in header] for row in rows)])


def write_cells(path: Path, rows: Iterable[Sequence[str]], separator: str = ",") -> None:
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    with replacing(target := path.resolve()) as scratch:
        write_text(scratch, with_mark(out.getvalue()))
        if target.exists():
            shutil.copymode(target, scratch)


def read_cells(path: Path) -> tuple[list[str], list[list[str]], str]:
    """The header, rows and separator of a file that is to be written again."""
    if has_own_reader(path):
        raise InputError(f"{path} is not CSV, whatever its name says. Name another file.")
    (grid,) = read_grids(path, ReadOptions(kind="table"))
    titles, *rows = [cells for _, cells in grid.rows()] or [[]]
    return titles, rows, grid.separator or ","


def check_replaceable(path: Path) -> None:
    """Questions can be drawn again, but a person's own rows cannot."""
    rows = read_cells(path)[1] if path.is_file() and path.stat().st_size else []
    if any(MODEL_WRITTEN not in cells for cells in rows if any(cells)):
        raise InputError(f"{path} has rows that were not drawn, which would be lost. Name another --out.")


def _joined(values: Sequence[str]) -> str:
    """A JSON list holds any value, and no spreadsheet takes it for a formula."""
    text = "|".join(values)
    is_plain = text.split("|") == list(values) and not text.startswith("[") and as_text(text) == text
    return text if is_plain or not values else json.dumps(list(values), ensure_ascii=False)


def _relative(path: Path, file: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), file.absolute().parent.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(path)
