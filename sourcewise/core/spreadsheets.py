"""Writing CSV and XLSX that a spreadsheet opens as they were meant."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sourcewise.core.text import clip, well_formed

LONGEST_CELL = 32_767
LARGEST_WHOLE_NUMBER = 10**15
FIRST_DATE = "1900-03-01"
"""Spreadsheets have no days before 1900, and disagree about its first two months."""
WIDEST_COLUMN = 60
ROWS_MEASURED = 100
NOTES_SHEET = "Note"
NOTES_WIDTH = 100
_FORMULA = re.compile(r"\s*[=+\-@＝]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d[\d,]*(\.\d+)?")

Rows = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Notes:
    """What a workbook says of its data: named facts, of which the empty ones are left out, and a PNG picture."""

    facts: Sequence[tuple[str, Any]]
    picture: bytes | None = None


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    """Return the rows as CSV, in which no text can be taken for a formula."""
    out = io.StringIO()
    csv.writer(out).writerows([as_text(cell) for cell in row] for row in rows)
    return with_mark(out.getvalue())


def with_mark(text: str) -> str:
    """Put a byte order mark before text that is not ASCII. Without one, Excel assumes a local code page."""
    return text if text.isascii() else f"\ufeff{text}"


def as_text(cell: Any) -> Any:
    """Return a cell with the apostrophe that marks it as text, if it would be taken for a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def without_apostrophe(cell: str) -> str:
    """Undo `as_text`."""
    if cell.startswith("'") and as_text(cell[1:]) == cell:
        return cell[1:]
    return cell


def workbook_bytes(sheets: Mapping[str, Rows], notes: Notes | None = None) -> bytes:
    """Return an XLSX file with these sheets, each of which starts with its header. `notes` are its second sheet."""
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as workbook:
        bold = workbook.add_format({"bold": True})
        for position, (name, rows) in enumerate(sheets.items()):
            _fill_sheet(workbook.add_worksheet(name), _with_long_texts_continued(rows), bold)
            if notes and position == 0:
                _add_notes(workbook, notes, bold)
    return content.getvalue()


def _add_notes(workbook: Any, notes: Notes, header_format: Any) -> None:
    rows = [("item", "note"), *((name, fact) for name, fact in notes.facts if fact not in (None, ""))]
    sheet = workbook.add_worksheet(NOTES_SHEET)
    _fill_sheet(sheet, _with_long_texts_continued(rows), header_format)
    sheet.set_column(1, 1, NOTES_WIDTH, workbook.add_format({"text_wrap": True, "align": "left"}))
    if notes.picture:
        sheet.insert_image(len(rows) + 1, 1, "chart.png", {"image_data": io.BytesIO(notes.picture)})


def _fill_sheet(sheet: Any, rows: Rows, header_format: Any) -> None:
    """Write the rows. Text is stored as text, whatever it looks like. So is any value that a cell cannot keep."""
    sheet.freeze_panes(1, 0)
    sheet.set_row(0, None, header_format)
    for column, cells in enumerate(zip(*rows[:ROWS_MEASURED], strict=True)):
        sheet.set_column(column, column, min(max(len(str(cell)) for cell in cells) + 2, WIDEST_COLUMN))
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            if isinstance(cell, int | float | date) and _fits_a_cell(cell):
                sheet.write(number, column, cell)
            elif cell is not None:
                sheet.write_string(number, column, well_formed(str(cell)))


def _fits_a_cell(value: float | date) -> bool:
    if isinstance(value, date):
        return value.isoformat() >= FIRST_DATE
    if isinstance(value, float):
        return math.isfinite(value)
    return abs(value) < LARGEST_WHOLE_NUMBER


def _with_long_texts_continued(rows: Rows) -> Rows:
    """Continue each text that is too long for a cell in added columns, so that a row stays a row."""
    columns = [list(cells) for cells in zip(*rows, strict=True)]
    added: list[list[Any]] = []
    for cells in columns:
        continued: dict[int, list[Any]] = {}
        for row, cell in enumerate(cells):
            if isinstance(cell, str) and _utf16_length(cell) > LONGEST_CELL:
                cells[row], *rest = _pieces(cell)
                for part, piece in enumerate(rest, start=2):
                    if part not in continued:
                        continued[part] = [f"{clip(cells[0], WIDEST_COLUMN)} (part {part})", *[None] * len(rows[1:])]
                    continued[part][row] = piece
        added += continued.values()
    return list(zip(*columns, *added, strict=True))


def _pieces(text: str) -> list[str]:
    size = LONGEST_CELL if _utf16_length(text) == len(text) else LONGEST_CELL // 2
    return [text[start : start + size] for start in range(0, len(text), size)]


def _utf16_length(text: str) -> int:
    """Return the length as a spreadsheet counts it: an emoji is two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
