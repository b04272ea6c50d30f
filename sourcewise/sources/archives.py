"""Telling Office files, e-books and the like apart by what their ZIP archive holds."""

import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

CORRUPT = (zipfile.BadZipFile, zlib.error, EOFError)
DAMAGED = (*CORRUPT, RuntimeError, NotImplementedError)
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
"""How an old or encrypted Office file starts."""
_BY_MEMBER = {
    "word/document.xml": ".docx",
    "ppt/presentation.xml": ".pptx",
    "xl/workbook.xml": ".xlsx",
    "xl/workbook.bin": ".xlsb",
}
_OPEN_DOCUMENT = b"application/vnd.oasis.opendocument."
_BY_TYPE = {
    b"application/epub+zip": ".epub",
    _OPEN_DOCUMENT + b"text": ".odt",
    _OPEN_DOCUMENT + b"presentation": ".odp",
    _OPEN_DOCUMENT + b"spreadsheet": ".ods",
}


def suffix_by_content(path: Path) -> str:
    """The suffix that the archive's content calls for; or else, as for any other file, its own."""
    with suppress(*DAMAGED, OSError), path.open("rb") as file:
        if file.read(2) == b"PK":
            archive = zipfile.ZipFile(file)
            names = set(archive.namelist())
            declared = archive.open("mimetype").read(100).strip() if "mimetype" in names else b""
            by_member = (suffix for member, suffix in _BY_MEMBER.items() if member in names)
            return _BY_TYPE.get(declared) or next(by_member, path.suffix.lower())
    return path.suffix.lower()
