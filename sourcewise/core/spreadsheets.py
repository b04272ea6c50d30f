"""Writing CSV and XLSX that a spreadsheet opens as they were meant."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from sourcewise.core.files import replacing
from sourcewise.core.progress import notify

_FORMULA = re.compile(r"\s*[=+\-@＝]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d[\d,]*(\.\d+)?")


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows([as_text(cell) for cell in row] for row in rows)
    return with_mark(out.getvalue())


def with_mark(text: str) -> str:
    """Without a byte order mark, Excel assumes a local code page."""
    return text if text.isascii() else f"\ufeff{text}"


def as_text(cell: Any) -> Any:
    """Text that would be taken for a formula gets the apostrophe that marks it as text."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def without_apostrophe(cell: str) -> str:
    """What `as_text` was given."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def write_workbook(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text is stored as text, whatever it looks like. So is a whole number with more digits than a cell keeps."""
    import xlsxwriter

    with replacing(path) as scratch, xlsxwriter.Workbook(scratch, {"constant_memory": True}) as workbook:
        sheet, bold = workbook.add_worksheet("Result"), workbook.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for number, row in enumerate([header, *rows]):
            for column, cell in enumerate(row):
                if isinstance(cell, float | bool) or (isinstance(cell, int) and abs(cell) < 10**15):
                    sheet.write(number, column, cell)
                elif cell is not None and sheet.write_string(number, column, str(cell), None if number else bold):
                    notify(
                        f"Row {number} of {path} is cut, since it is too long for a workbook. A .csv file holds all."
                    )
