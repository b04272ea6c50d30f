"""An answer's whole result, under its header."""

from pathlib import Path
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.outputs import save_output
from sourcewise.core.spreadsheets import csv_text, workbook_bytes

TABLE_SUFFIXES = (".csv", ".xlsx")


def table_of(answer: Answer) -> tuple[list[str], list[list[Any]]]:
    rows = [value if isinstance(value, list) else [value] for value in answer.values]
    width = max(map(len, rows), default=len(answer.columns) or 1)
    unnamed = ["answer"] if width == 1 else [f"column {at + 1}" for at in range(width)]
    header = answer.columns if len(answer.columns) == width else unnamed
    return header, [[*row, *[None] * (width - len(row))] for row in rows]


def write_table(path: Path, header: list[str], rows: list[list[Any]]) -> None:
    if path.suffix.lower() == ".xlsx":
        save_output(path, workbook_bytes({"Result": [header, *rows]}))
    else:
        save_output(path, csv_text([header, *rows]))
