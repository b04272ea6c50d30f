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
    """Return the suffix that an archive's content calls for; or else, as for any other file, its own."""
    with suppress(*DAMAGED, OSError), path.open("rb") as file:
        if file.read(2) == b"PK":
            return _suffix_of_archive(zipfile.ZipFile(file)) or path.suffix.lower()
    return path.suffix.lower()


def _suffix_of_archive(archive: zipfile.ZipFile) -> str | None:
    names = set(archive.namelist())
    if "mimetype" in names:
        declared = archive.open("mimetype").read(100).strip()
        if declared in _BY_TYPE:
            return _BY_TYPE[declared]
    for member, suffix in _BY_MEMBER.items():
        if member in names:
            return suffix
    return None
