"""The details of an OpenDocument workbook's sheets, from its XML."""

import io
import re
from collections.abc import Iterator
from html import unescape
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sourcewise.core.errors import InputError
from sourcewise.sources.tables.files.sheet_details import Run, SheetDetails
from sourcewise.sources.tables.files.workbook_checks import MOST_CELLS, unread_cell_warnings

CONTENT = "content.xml"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_TAG = re.compile(rb"<table:table(-row|-cell)?((?:\s[^>]*)?)/?>")
_REPEATS = re.compile(rb'-repeated="(\d+)"')
_SHEET_START = re.compile(rb'<table:table\b[^>]*?table:name="([^"]*)"')
_NO_VALUE = re.compile(rb'<table:table-cell\b(?![^>]*office:value-type)[^>]*table:formula="([^"]*)"')
_WORTH_PARSING = re.compile(rb"text-position=|-spanned=|table:visibility=|<text:p>0\d")
_RAISED = re.compile(r"super|[1-9]")
_PADDED = re.compile(r"0\d+(?:[- ]\d+)*")


def check_ods_extent(path: Path, xml: bytes) -> None:
    """Refuse a sheet past the limit on cells. A few bytes can repeat a row or a cell a million times."""
    rows = columns = width = 0
    for tag in _TAG.finditer(xml):
        repeated = _REPEATS.search(tag[2])
        repeats = int(repeated[1]) if repeated else 1
        if not tag[1]:
            rows = width = 0
        elif tag[1] == b"-row":
            rows += repeats
            columns = 0
        else:
            columns += repeats
            if b"office:value-type" not in tag[2]:
                continue
            width = max(width, columns)
            if rows * width > MOST_CELLS:
                raise InputError(
                    f"{path} is past the limit of {MOST_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def ods_details(xml: bytes) -> dict[str, SheetDetails]:
    """Return the details of each sheet, by its name."""
    found = _parsed_details(xml) if _WORTH_PARSING.search(xml) else {}
    parts = _SHEET_START.split(xml)[1:]
    for name, content in zip(parts[::2], parts[1::2], strict=True):
        details = found.setdefault(unescape(name.decode()), SheetDetails())
        details.warnings = unread_cell_warnings(_NO_VALUE.findall(content), [])
    return found


def _parsed_details(xml: bytes) -> dict[str, SheetDetails]:
    found = {}
    raised_styles = set()
    details = SheetDetails()
    row = 0
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        is_hidden = element.get(f"{_TABLE}visibility", "visible") != "visible"
        if element.tag == f"{_STYLE}style" and _is_raised(element):
            raised_styles.add(element.get(f"{_STYLE}name", ""))
        elif element.tag == f"{_TABLE}table-column" and is_hidden:
            details.hidden_columns += _count(element, "columns-repeated")
        elif element.tag == f"{_TABLE}table-row":
            rows = range(row, row + _count(element, "rows-repeated"))
            _read_row(element, rows, raised_styles, details)
            if is_hidden:
                details.hidden_rows += len(rows)
            row = rows.stop
            element.clear()
        elif element.tag == f"{_TABLE}table":
            found[element.get(f"{_TABLE}name", "")] = details
            details = SheetDetails()
            row = 0
    return found


def _is_raised(style: Element) -> bool:
    return any(_RAISED.match(properties.get(f"{_STYLE}text-position", "")) for properties in style)


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _read_row(element: Element, rows: range, raised_styles: set[str], details: SheetDetails) -> None:
    columns = range(0)
    for cell in element:
        columns = range(columns.stop, columns.stop + _count(cell, "columns-repeated"))
        kind = cell.get(f"{_OFFICE}value-type")
        if kind is None:
            continue
        last = (rows.start + _count(cell, "rows-spanned") - 1, columns.start + _count(cell, "columns-spanned") - 1)
        if last != (rows.start, columns.start):
            details.merges.append(((rows.start, columns.start), last))
        runs = list(_cell_runs(cell, raised_styles))
        shown = "".join(run.text for run in runs).strip()
        positions = ((row, column) for row in rows for column in columns)
        if kind == "float" and _PADDED.fullmatch(shown):
            details.codes.update(dict.fromkeys(positions, shown))
        elif any(run.is_raised for run in runs):
            details.rich_texts.update(dict.fromkeys(positions, runs))


def _cell_runs(cell: Element, raised_styles: set[str]) -> Iterator[Run]:
    for paragraph in cell.iterfind(f"{_TEXT}p"):
        yield from _runs(paragraph, raised_styles)
        yield Run("\n", is_raised=False)


def _runs(element: Element, raised_styles: set[str]) -> Iterator[Run]:
    is_raised = element.get(f"{_TEXT}style-name") in raised_styles
    is_space = element.tag in (f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break")
    yield Run(" " if is_space else element.text or "", is_raised)
    for child in element:
        yield from _runs(child, raised_styles)
        yield Run(child.tail or "", is_raised)
