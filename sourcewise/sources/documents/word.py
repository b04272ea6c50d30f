"""Word files. The XML is walked directly: python-docx leaves out tracked insertions, content controls and notes."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sourcewise.core.errors import InputError
from sourcewise.core.text import one_line
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.documents.html import RAISED, STRUCK, WIDEST_CELL, row_text
from sourcewise.sources.documents.word_numbers import Numbers, attribute
from sourcewise.sources.options import ReadOptions

BODY = "word/document.xml"
LARGEST_UNPACKED_BYTES = 200 << 20
_NOTES = ("word/footnotes.xml", "word/endnotes.xml")
_LISTS = ("word/numbering.xml", "word/styles.xml")
_SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Deleted or moved-away text, the second copy of a text box, formatting, and readings printed over characters.
_UNSEEN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "rt"}
_OLD_OR_ENCRYPTED = b"\xd0\xcf\x11\xe0"


def is_word(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return BODY in archive.namelist()
    except zipfile.BadZipFile:
        return False


def read_word(path: Path, options: ReadOptions) -> Extracted:
    with path.open("rb") as file:
        if file.read(4) == _OLD_OR_ENCRYPTED:
            raise InputError(f"{path} is encrypted, or in Word's old format. Save it as .docx with no password.")
    try:
        with zipfile.ZipFile(path) as archive:
            names = [BODY, *(name for name in (*_NOTES, *_LISTS) if name in archive.namelist())]
            if sum(archive.getinfo(name).file_size for name in names) > LARGEST_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks past the limit of {LARGEST_UNPACKED_BYTES >> 20} MB. Divide it.")
            parts = {name: ElementTree.fromstring(archive.read(name)) for name in names}
        numbers = Numbers(*(parts.pop(name, Element("none")) for name in _LISTS))
        text = "\n\n".join(block for part in parts.values() for block in _blocks(part, numbers) if block)
    except (zipfile.BadZipFile, zlib.error, KeyError, ElementTree.ParseError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a Word file ({error}). Open it and save it again.") from None
    pictures = sum(_name(element) in ("pic", "chart", "OLEObject", "altChunk") for element in parts[BODY].iter())
    return Extracted(text, (f"Pictures, charts and embedded files ({pictures:,}) were not read.",) if pictures else ())


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _blocks(parent: Element, numbers: Numbers) -> Iterator[str]:
    for element in parent:
        if _name(element) == "p":
            label, text = numbers.next(element), "".join(_runs(element, numbers)).strip()
            yield text and label + text
        elif _name(element) == "tr":
            yield row_text([text for cell in _cells(element) for text in _columns(cell, numbers)])
        elif _name(element) not in _UNSEEN:
            yield from _blocks(element, numbers)


def _cells(parent: Element) -> Iterator[Element]:
    for element in parent:
        yield from [element] if _name(element) == "tc" else _cells(element)


def _columns(cell: Element, numbers: Numbers) -> list[str]:
    """A cell that spans columns leaves the others empty, so that those after it stay under their headers."""
    width = attribute(cell.find("{*}tcPr/{*}gridSpan"))
    return [
        one_line(" ".join(_blocks(cell, numbers))),
        *[""] * (min(int(width), WIDEST_CELL) - 1 if width.isdecimal() else 0),
    ]


def _runs(parent: Element, numbers: Numbers) -> Iterator[str]:
    for element in parent:
        name = _name(element)
        if name == "txbxContent":
            yield "\n".join(["", *_blocks(element, numbers), ""])
        elif name == "r":
            yield _formatted(element, "".join(_runs(element, numbers)))
        elif name not in _UNSEEN:
            yield (element.text or "") if name == "t" else _SIGNS.get(name, "")
            yield from _runs(element, numbers)


def _formatted(run: Element, text: str) -> str:
    marks = {_name(mark): attribute(mark) for mark in run.iterfind("{*}rPr/*") if attribute(mark) not in ("0", "false")}
    if "vanish" in marks or not text:
        return ""
    text = RAISED + text if marks.get("vertAlign") == "superscript" else text
    return f"{STRUCK}{text}{STRUCK}" if marks.keys() & {"strike", "dstrike"} else text
