"""Looking through a zipped workbook before it is loaded: for its true size, and for cells that would be misread."""

import re
import zipfile
import zlib
from html import unescape
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from sourcewise.core.errors import InputError
from sourcewise.sources.tables.currency_formats import currencies_by_style, mixed_currency_warnings

LARGEST_UNPACKED_BYTES = 300 << 20
MOST_CELLS = 20_000_000
CELLS_NAMED = 5
STYLES = "xl/styles.xml"
_ADDRESS = rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]{1,3}\d+)"'
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d+)"[^>/]*>')
_NO_VALUE = re.compile(
    _ADDRESS + rb'(?:(?! t="str")[^>])*>\s*<f\b[^>]*?(?:/>|>[^<]*</f>)\s*(?:<v\s*/>|<v></v>)?\s*</c>',
)
_ERROR_VALUE = re.compile(_ADDRESS + rb'[^>]* t="e"')
_ODS_TAG = re.compile(rb"<table:table(-row|-cell)?((?:\s[^>]*)?)/?>")
_ODS_REPEATS = re.compile(rb'-repeated="(\d+)"')
_ODS_NO_VALUE = re.compile(rb'<table:table-cell\b(?![^>]*office:value-type)[^>]*table:formula="([^"]*)"')


def check_workbook(path: Path) -> dict[str, list[str]]:
    """Refuse a workbook past the limits; otherwise return warnings by sheet name."""
    if not zipfile.is_zipfile(path):
        return {}
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > LARGEST_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to {unpacked >> 20:,} MB, past the limit of {LARGEST_UNPACKED_BYTES >> 20} MB "
                    "for a workbook. Save the sheet as CSV, which has no limit."
                )
            if "content.xml" in archive.namelist():
                return _check_ods(path, archive.read("content.xml"))
            currencies = currencies_by_style(archive.read(STYLES)) if STYLES in archive.namelist() else {}
            sheets = ((name, archive.read(part)) for name, part in _sheet_parts(archive).items())
            return {
                name: _check_sheet(path, name, xml) + mixed_currency_warnings(xml, currencies) for name, xml in sheets
            }
    except (zipfile.BadZipFile, zlib.error, KeyError, ElementTree.ParseError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a workbook ({error}). Open it and save it again.") from None


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: str(PurePosixPath("/xl", link.attrib["Target"]))[1:] for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {sheet.attrib["name"]: targets[id_] for sheet in sheets for key, id_ in sheet.items() if key.endswith("}id")}


def _check_sheet(path: Path, name: str, xml: bytes) -> list[str]:
    # The sheet is loaded as a full rectangle, so one stray cell in a far corner could take all the memory.
    columns = height = 0
    widest = b""
    for cell in _FILLED_CELL.finditer(xml):
        widest, height = max(widest, cell[1], key=lambda letters: (len(letters), letters)), max(height, int(cell[2]))
    for letter in widest:
        columns = columns * 26 + letter - ord("A") + 1
    if columns * height > MOST_CELLS:
        raise InputError(
            f"{path}, sheet {name!r} reaches to {widest.decode()}{height}, past the limit of {MOST_CELLS:,} cells. "
            "Delete stray cells, or save the sheet as CSV."
        )
    uncalculated = _NO_VALUE.findall(xml) if b"<f" in xml else []
    errors = _ERROR_VALUE.findall(xml) if b't="e"' in xml else []
    return [*_uncalculated(uncalculated), *(f"Errors in {_some(errors)} were read as empty." for _ in errors[:1])]


def _check_ods(path: Path, xml: bytes) -> dict[str, list[str]]:
    if _ods_extent(xml) > MOST_CELLS:
        raise InputError(f"{path} is past the limit of {MOST_CELLS:,} cells. Delete stray cells, or save it as CSV.")
    parts = re.split(rb'<table:table\b[^>]*?table:name="([^"]*)"', xml)[1:]
    sheets = zip(parts[::2], parts[1::2], strict=True)
    return {unescape(name.decode()): _uncalculated(_ODS_NO_VALUE.findall(content)) for name, content in sheets}


def _ods_extent(xml: bytes) -> int:
    """The cells in the largest sheet's rectangle. A few bytes can repeat a row or a cell a million times."""
    largest = rows = columns = height = width = 0
    for tag in _ODS_TAG.finditer(xml):
        repeats = int(found[1]) if (found := _ODS_REPEATS.search(tag[2])) else 1
        if not tag[1]:
            rows = height = width = 0
        elif tag[1] == b"-row":
            rows, columns = rows + repeats, 0
        else:
            columns += repeats
            if b"office:value-type" in tag[2]:
                height, width = rows, max(width, columns)
                largest = max(largest, height * width)
    return largest


def _uncalculated(cells: list[bytes]) -> list[str]:
    if not cells:
        return []
    return [
        f"The formula in {_some(cells)} has no stored value, and was read as empty. "
        "Open the workbook in a spreadsheet program and save it, so that it is calculated."
    ]


def _some(cells: list[bytes]) -> str:
    more = f" and {len(cells) - CELLS_NAMED:,} more cells" if len(cells) > CELLS_NAMED else ""
    return b", ".join(cells[:CELLS_NAMED]).decode(errors="replace") + more
