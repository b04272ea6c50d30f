"""The details of an XLSX workbook's sheets, from its XML."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sourcewise.core.errors import InputError
from sourcewise.sources.tables.files.code_formats import is_code_format, shown_code
from sourcewise.sources.tables.files.currency_formats import mixed_currency_warnings
from sourcewise.sources.tables.files.sheet_details import Position, Run, SheetDetails
from sourcewise.sources.tables.files.workbook_checks import MOST_CELLS, unread_cell_warnings

WORKBOOK = "xl/workbook.xml"
STYLES = "xl/styles.xml"
SHARED_STRINGS = "xl/sharedStrings.xml"
_SUPERSCRIPT = b'"superscript"'
_ADDRESS = rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]{1,3}\d+)"'
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d+)"[^>/]*>')
_NO_VALUE = re.compile(
    _ADDRESS + rb'(?:(?! t="str")[^>])*>\s*<f\b[^>]*?(?:/>|>[^<]*</f>)\s*(?:<v\s*/>|<v></v>)?\s*</c>',
)
_ERROR_VALUE = re.compile(_ADDRESS + rb'[^>]* t="e"')
_HIDDEN = re.compile(rb'<(?:\w+:)?(row|col)\b([^>]*\bhidden="(?:1|true)"[^>]*)>')
_COLUMN_BOUND = re.compile(rb'\b(?:min|max)="(\d+)"')


def xlsx_details(path: Path, archive: zipfile.ZipFile, names: list[str]) -> dict[str, SheetDetails]:
    """Return the details of the named sheets, and refuse one that is past the limit."""
    formats = _number_formats(archive)
    code_formats = {style: code for style, code in formats.items() if is_code_format(code)}
    raised_strings = _raised_strings(archive)
    parts = _sheet_parts(archive)
    found = {}
    for name in names:
        xml = archive.read(parts[name])
        width = _checked_width(path, name, xml)
        details = SheetDetails(warnings=[*_unread_cells(xml), *mixed_currency_warnings(xml, formats)])
        _count_hidden(xml, width, details)
        # Parsing every cell is slow, and most workbooks have nothing to find.
        if code_formats or raised_strings or _SUPERSCRIPT in xml:
            _read_cells(xml, code_formats, raised_strings, details)
        found[name] = details
    return found


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return the archive's member for each sheet's name."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: str(PurePosixPath("/xl", link.attrib["Target"]))[1:] for link in links}
    parts = {}
    for sheet in ElementTree.fromstring(archive.read(WORKBOOK)).iterfind(".//{*}sheet"):
        for attribute, link_id in sheet.items():
            if attribute.endswith("}id") and link_id in targets:
                parts[sheet.attrib["name"]] = targets[link_id]
    return parts


def _number_formats(archive: zipfile.ZipFile) -> dict[int, str]:
    """Return each style's custom number format."""
    if STYLES not in archive.namelist():
        return {}
    root = ElementTree.fromstring(archive.read(STYLES))
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/{*}numFmt")}
    styles = root.iterfind("{*}cellXfs/{*}xf")
    return {index: codes.get(style.get("numFmtId"), "") for index, style in enumerate(styles)}


def _raised_strings(archive: zipfile.ZipFile) -> dict[str, list[Run]]:
    """Return the shared strings that hold a superscript, by their index as cells write it."""
    xml = archive.read(SHARED_STRINGS) if SHARED_STRINGS in archive.namelist() else b""
    if _SUPERSCRIPT not in xml:
        return {}
    strings = map(_raised_runs, _elements(xml, "si"))
    return {str(index): runs for index, runs in enumerate(strings) if runs}


def _raised_runs(string: Element) -> list[Run]:
    """Return a string's runs, if any of them is raised."""
    runs = []
    for run in string.iterfind("{*}r"):
        is_raised = run.find("{*}rPr/{*}vertAlign[@val='superscript']") is not None
        runs.append(Run(run.findtext("{*}t", ""), is_raised))
    return runs if any(run.is_raised for run in runs) else []


def _read_cells(
    xml: bytes, code_formats: dict[int, str], raised_strings: dict[str, list[Run]], details: SheetDetails
) -> None:
    for position, cell in _cells(xml):
        kind = cell.get("t", "n")
        runs = None
        if kind == "s" and raised_strings:
            runs = raised_strings.get(cell.findtext("{*}v", ""))
        elif kind == "inlineStr":
            runs = next(map(_raised_runs, cell.iterfind("{*}is")), None)
        elif kind == "n" and int(cell.get("s", 0)) in code_formats:
            value = cell.findtext("{*}v")
            code = value and shown_code(float(value), code_formats[int(cell.get("s", 0))])
            if code:
                details.codes[position] = code
        if runs:
            details.rich_texts[position] = runs


def _cells(xml: bytes) -> Iterator[tuple[Position, Element]]:
    """Yield each cell with its position. A row or cell with no address follows the one before it."""
    row_number = 0
    for row in _elements(xml, "row"):
        row_number = int(row.get("r", row_number + 1))
        column_number = 0
        for cell in row:
            letters = cell.get("r", "").rstrip("0123456789")
            column_number = _column_number(letters) or column_number + 1
            yield (row_number - 1, column_number - 1), cell


def _elements(xml: bytes, name: str) -> Iterator[Element]:
    """Yield the elements of this name one at a time, so that a large part is never held as a tree."""
    ending = "}" + name
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.endswith(ending):
            yield element
            element.clear()


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


def _checked_width(path: Path, name: str, xml: bytes) -> int:
    """Return the number of the last column in use, and refuse a sheet that reaches too far."""
    columns = set()
    height = 0
    for cell in _FILLED_CELL.finditer(xml):
        columns.add(cell[1])
        height = max(height, int(cell[2]))
    last_column = max(map(bytes.decode, columns), key=_column_number, default="")
    width = _column_number(last_column)
    if width * height > MOST_CELLS:
        raise InputError(
            f"{path}, sheet {name!r} reaches to {last_column}{height}, past the limit of {MOST_CELLS:,} cells. "
            "Delete stray cells, or save the sheet as CSV."
        )
    return width


def _unread_cells(xml: bytes) -> list[str]:
    uncalculated = _NO_VALUE.findall(xml) if b"<f" in xml else []
    errors = _ERROR_VALUE.findall(xml) if b't="e"' in xml else []
    return unread_cell_warnings(uncalculated, errors)


def _count_hidden(xml: bytes, width: int, details: SheetDetails) -> None:
    if b'hidden="' not in xml:
        return
    for tag, attributes in _HIDDEN.findall(xml):
        bounds = [int(bound) for bound in _COLUMN_BOUND.findall(attributes)]
        if tag == b"row":
            details.hidden_rows += 1
        elif bounds:
            details.hidden_columns += len(range(min(bounds), min(max(bounds), width) + 1))
