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
from sourcewise.sources.documents.html import row_text
from sourcewise.sources.options import ReadOptions

BODY = "word/document.xml"
LARGEST_UNPACKED_BYTES = 200 << 20
_NOTES = ("word/footnotes.xml", "word/endnotes.xml")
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
            names = [BODY, *(name for name in _NOTES if name in archive.namelist())]
            if sum(archive.getinfo(name).file_size for name in names) > LARGEST_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks past the limit of {LARGEST_UNPACKED_BYTES >> 20} MB. Divide it.")
            parts = [ElementTree.fromstring(archive.read(name)) for name in names]
        text = "\n\n".join(block for part in parts for block in _blocks(part) if block)
    except (zipfile.BadZipFile, zlib.error, KeyError, ElementTree.ParseError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a Word file ({error}). Open it and save it again.") from None
    pictures = sum(_name(element) in ("pic", "chart", "OLEObject", "altChunk") for element in parts[0].iter())
    return Extracted(text, (f"Pictures, charts and embedded files ({pictures:,}) were not read.",) if pictures else ())


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _blocks(parent: Element) -> Iterator[str]:
    for element in parent:
        if _name(element) == "p":
            yield "".join(_runs(element)).strip()
        elif _name(element) == "tr":
            yield row_text([one_line(" ".join(_blocks(cell))) for cell in _cells(element)])
        elif _name(element) not in _UNSEEN:
            yield from _blocks(element)


def _cells(parent: Element) -> Iterator[Element]:
    for element in parent:
        yield from [element] if _name(element) == "tc" else _cells(element)


def _runs(parent: Element) -> Iterator[str]:
    for element in parent:
        name = _name(element)
        if name == "txbxContent":
            yield "\n".join(["", *_blocks(element), ""])
        elif name not in _UNSEEN:
            yield (element.text or "") if name == "t" else _SIGNS.get(name, "")
            yield from _runs(element)
