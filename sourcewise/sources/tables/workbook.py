"""Grids from the sheets of XLSX, XLS and ODS workbooks."""

import datetime
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.grid import Grid, stored_number
from sourcewise.sources.tables.workbook_checks import check_workbook


def workbook_grids(path: Path, options: ReadOptions) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    try:
        warnings_by_sheet = check_workbook(path)
        # Opened as a stream, the format is found from the content: suffixes are often wrong.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            wanted = [sheet for sheet in sheets if options.sheet is None or sheet.name.lower() == options.sheet.lower()]
            if not wanted:
                names = ", ".join(sheet.name for sheet in sheets)
                raise InputError(f"{path} has no sheet {options.sheet!r}. It has: {names}.")
            grids = [_grid(path, workbook.get_sheet_by_name(sheet.name)) for sheet in wanted]
    except PasswordError:
        raise InputError(f"{path} is protected by a password. Save a copy without one.") from None
    except CalamineError as error:
        raise InputError(f"{path} is damaged, or is not a workbook ({error}). Open it and save it again.") from None
    for sheet, grid in zip(wanted, grids, strict=True):
        grid.warnings.extend(warnings_by_sheet.get(sheet.name, ()))
        if sheet.visible != SheetVisibleEnum.Visible:
            grid.warnings.append("The sheet is hidden, and was read all the same; --sheet picks one sheet.")
    return grids


def _grid(path: Path, sheet: Any) -> Grid:
    top, left = sheet.start or (0, 0)
    rows = [list(map(_cell, row)) for row in sheet.to_python()]
    spans = []
    for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges or ():
        row, column = first_row - top, first_column - left
        if not (0 <= row < len(rows) and 0 <= column < len(rows[row])):
            continue
        if last_column > first_column:
            spans.append((first_row + 1, column, last_column - left))
        # A label merged downwards belongs to each of its rows. An amount does not: it would be counted twice.
        elif type(rows[row][column]) is str:
            for below in filter(any, rows[row + 1 : last_row - top + 1]):  # a blank row only makes a tall one
                below[column] = rows[row][column]
    return Grid(sheet.name, lambda: enumerate(map(list, rows), top + 1), f"{path}, sheet {sheet.name!r}", spans=spans)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return stored_number(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)
