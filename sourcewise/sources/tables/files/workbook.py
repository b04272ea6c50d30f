"""Grids from the sheets of XLSX, XLS and ODS workbooks."""

import datetime
import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from sourcewise.core.errors import InputError
from sourcewise.sources.archives import DAMAGED, OLE_SIGNATURE
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.files import ods, xlsx
from sourcewise.sources.tables.files.sheet_details import Position, SheetDetails
from sourcewise.sources.tables.files.workbook_checks import check_unpacked_size
from sourcewise.sources.tables.files.xls import xls_details
from sourcewise.sources.tables.grid import Grid, Span, Stored, stored_number
from sourcewise.sources.tables.layouts.cells import is_year
from sourcewise.sources.tables.layouts.footnotes import read_rich_text

HEADER_ROWS_SEARCHED = 20
_NOT_AN_AMOUNT = re.compile(
    r"(?:^|[\W_])(?:id|no|nr|number|code|ref|zip|week|month|quarter|rank|grade|age|rate|price)\.?$|[#%]", re.IGNORECASE
)


def workbook_grids(path: Path, options: ReadOptions) -> list[Grid]:
    """Return a grid for each visible sheet, or for the one that `options` names."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    try:
        _check_limits(path)
        # Opened as a stream, the format is found from the content: suffixes are often wrong.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            hidden = [sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible]
            wanted = _wanted_sheets(path, [sheet.name for sheet in sheets], hidden, options.sheet)
            details = _sheet_details(path, wanted)
            grids = [
                _grid(path, workbook.get_sheet_by_name(name), details.get(name, SheetDetails())) for name in wanted
            ]
    except PasswordError:
        raise InputError(f"{path} is protected by a password. Save a copy without one.") from None
    except (CalamineError, ElementTree.ParseError, KeyError, ValueError, *DAMAGED) as error:
        raise InputError(f"{path} is damaged, or is not a workbook ({error}). Open it and save it again.") from None
    for name in hidden:
        if name not in wanted:
            grids[0].remarks.append(f"The sheet {name!r} is hidden and was not read; --sheet reads it.")
    return grids


def _wanted_sheets(path: Path, names: list[str], hidden: list[str], named: str | None) -> list[str]:
    if named is None:
        wanted = [name for name in names if name not in hidden]
        problem = "no visible sheet. Name one with --sheet"
    else:
        wanted = [name for name in names if name.lower() == named.lower()]
        problem = f"no sheet {named!r}"
    if not wanted:
        raise InputError(f"{path} has {problem}. It has: {', '.join(names)}.")
    return wanted


def _check_limits(path: Path) -> None:
    """Refuse what would be too large to open. Opening an ODS file loads all of its sheets."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(path, archive)
            if ods.CONTENT in archive.namelist():
                ods.check_ods_extent(path, archive.read(ods.CONTENT))


def _sheet_details(path: Path, names: list[str]) -> dict[str, SheetDetails]:
    with path.open("rb") as file:
        # Not `is_zipfile`, which also finds the zipped theme inside an old binary workbook.
        if file.read(len(OLE_SIGNATURE)) == OLE_SIGNATURE:
            return xls_details(path, names)
    with zipfile.ZipFile(path) as archive:
        if ods.CONTENT in archive.namelist():
            return ods.ods_details(archive.read(ods.CONTENT))
        if xlsx.WORKBOOK in archive.namelist():
            return xlsx.xlsx_details(path, archive, names)
    return {}


def _grid(path: Path, sheet: Any, details: SheetDetails) -> Grid:
    cells = _Cells(sheet)
    for position, code in details.codes.items():
        cells.put(position, code)
    for position, runs in details.rich_texts.items():
        cells.put(position, read_rich_text(runs))
    for first, last in sheet.merged_cell_ranges or details.merges:
        cells.merge(first, last)
    grid = Grid(
        sheet.name,
        lambda: enumerate(map(list, cells.rows), cells.top + 1),
        f"{path}, sheet {sheet.name!r}",
        spans=cells.spans,
        warnings=details.warnings,
    )
    # A filter or a collapsed group is only a view: the sheet's own sums count what it hides, and so must ours.
    for what, count in (("rows", details.hidden_rows), ("columns", details.hidden_columns)):
        if count:
            grid.remarks.append(f"The sheet {sheet.name!r} has hidden {what} ({count:,}), which were read.")
    return grid


class _Cells:
    """The rectangle of a sheet that is in use, addressed by positions on the whole sheet."""

    def __init__(self, sheet: Any) -> None:
        start: Position = sheet.start or (0, 0)
        self.top, self.left = start
        self.rows = [list(map(_cell, row)) for row in sheet.to_python()]
        self.spans: list[Span] = []

    def holds(self, position: Position) -> bool:
        row, column = position
        return 0 <= row - self.top < len(self.rows) and 0 <= column - self.left < len(self.rows[0])

    def put(self, position: Position, cell: str) -> None:
        if self.holds(position):
            self.rows[position[0] - self.top][position[1] - self.left] = cell

    def merge(self, first: Position, last: Position) -> None:
        """Note how far a merged cell reaches across, and give its value to each row that it reaches down."""
        if not self.holds(first):
            return
        row = first[0] - self.top
        column = first[1] - self.left
        if last[1] > first[1]:
            self.spans.append(Span(first[0] + 1, column, last[1] - self.left))
        if last[0] == first[0] or self._is_amount(row, column):
            return
        for below in self.rows[row + 1 : last[0] - self.top + 1]:
            if any(below):  # a blank row only makes a tall one
                below[column] = self.rows[row][column]

    def _is_amount(self, row: int, column: int) -> bool:
        """Tell whether a cell would be counted twice if it were repeated, as a year, an id or a rate would not."""
        cell = self.rows[row][column]
        if not isinstance(cell, Stored):
            return False
        labels = [cells[column] for cells in self.rows[: min(row, HEADER_ROWS_SEARCHED)] if cells[column]]
        if any(_NOT_AN_AMOUNT.search(label) for label in labels if not isinstance(label, Stored)):
            return False
        leads_its_row = not any(self.rows[row][:column])
        return not (leads_its_row or is_year(cell))


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return stored_number(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)
