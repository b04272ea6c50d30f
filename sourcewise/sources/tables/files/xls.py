"""The details of an old binary workbook's sheets, from xlrd: calamine gives only their values."""

import io
from pathlib import Path
from typing import Any

from sourcewise.sources.tables.files.code_formats import is_code_format, shown_code
from sourcewise.sources.tables.files.sheet_details import Run, SheetDetails

SUPERSCRIPT = 1
"""A font's `escapement`."""


def xls_details(path: Path, names: list[str]) -> dict[str, SheetDetails]:
    """Return the details of the named sheets."""
    import xlrd

    try:
        with xlrd.open_workbook(
            path, formatting_info=True, on_demand=True, ragged_rows=True, logfile=io.StringIO()
        ) as book:
            return {name: _details(book, book.sheet_by_name(name)) for name in names}
    except Exception:  # xlrd fails in many ways on files from other programs, whose values calamine still reads
        warning = "The cell formats could not be read, so codes may lack leading zeros. Save the workbook as XLSX."
        return {name: SheetDetails(warnings=[warning]) for name in names}


def _details(book: Any, sheet: Any) -> SheetDetails:
    details = SheetDetails(
        codes=_codes(book, sheet),
        hidden_rows=sum(bool(row.hidden) for row in sheet.rowinfo_map.values()),
        hidden_columns=sum(bool(column.hidden) for at, column in sheet.colinfo_map.items() if at < sheet.ncols),
    )
    for position, changes in sheet.rich_text_runlist_map.items():
        cell_font = book.xf_list[sheet.cell_xf_index(*position)].font_index
        runs = _runs(book, sheet.cell_value(*position), [(0, cell_font), *changes])
        if any(run.is_raised for run in runs):
            details.rich_texts[position] = runs
    return details


def _runs(book: Any, text: str, changes: list[tuple[int, int]]) -> list[Run]:
    """Cut a text at each offset where its font changes."""
    ends = [start for start, _ in changes[1:]] + [len(text)]
    return [
        Run(text[start:end], book.font_list[font].escapement == SUPERSCRIPT)
        for (start, font), end in zip(changes, ends, strict=True)
    ]


def _codes(book: Any, sheet: Any) -> dict[tuple[int, int], str]:
    code_formats = {
        key: each.format_str for key, each in book.format_map.items() if is_code_format(each.format_str or "")
    }
    codes = {}
    for row in range(sheet.nrows if code_formats else 0):
        for column, cell in enumerate(sheet.row(row)):
            number_format = code_formats.get(book.xf_list[cell.xf_index].format_key)
            code = number_format and isinstance(cell.value, float) and shown_code(cell.value, number_format)
            if code:
                codes[row, column] = code
    return codes
