"""Which reader takes which document. The large readers are imported only for a file that needs them."""

import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest
from sourcewise.core.text import count_words
from sourcewise.sources.archives import suffix_by_content
from sourcewise.sources.documents.document import Document, Extracted
from sourcewise.sources.documents.html import looks_like_html, read_html
from sourcewise.sources.documents.office.formats import FORMATS
from sourcewise.sources.documents.plain import read_captions, read_json_transcript, read_text
from sourcewise.sources.formats import check_format
from sourcewise.sources.imports import imported
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.readers import is_a_binary_table

Reader = Callable[[Path, ReadOptions], Extracted]


def read_pdf(path: Path, options: ReadOptions) -> Extracted:
    """Read a PDF."""
    from sourcewise.sources.documents.pdf import reading

    return reading.read_pdf(path, options)


def read_picture(path: Path, options: ReadOptions) -> Extracted:
    """Read a picture of a page."""
    from sourcewise.sources.documents.pdf import reading

    return reading.read_picture(path, options)


def read_office(path: Path, options: ReadOptions) -> Extracted:
    """Read a Word file, a presentation or an e-book."""
    from sourcewise.sources.documents.office import reading

    return reading.read_office(path, options)


def read_mail(path: Path, options: ReadOptions) -> Extracted:
    """Read a mail, and each of its attachments with that file's own reader."""
    from sourcewise.sources.documents.mail import attachments

    return attachments.read_mail(path, options, _read_attachment)


DOCUMENT_READERS: dict[str, Reader] = {
    ".pdf": read_pdf,
    **dict.fromkeys(FORMATS, read_office),
    **dict.fromkeys((".eml", ".msg"), read_mail),
    **dict.fromkeys((".html", ".htm", ".xhtml"), read_html),
    **dict.fromkeys((".vtt", ".srt"), read_captions),
    **dict.fromkeys((".md", ".markdown", ".rst", ".log"), read_text),
}
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_DELIMITED_SUFFIXES = (".csv", ".tsv")
_PICTURE_SIGNATURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*")
"""Those of PNG, JPEG and TIFF."""
_SLOW_READERS = (read_pdf, read_picture, read_office)


def own_reader(path: Path) -> Reader | None:
    """Return the reader that a file's content or suffix calls for. Plain text calls for none: it may be a table too."""
    with path.open("rb") as file:
        start = file.read(1024)
    if start.lstrip().startswith(b"%PDF-"):
        return read_pdf
    if start.startswith(_PICTURE_SIGNATURES):
        return read_picture
    if looks_like_html(start.decode("utf-8-sig", "replace")):
        return read_html
    return DOCUMENT_READERS.get(suffix_by_content(path))


def open_document(path: Path, options: ReadOptions) -> Document:
    """Open a file as a document."""
    reader = own_reader(path) or (read_json_transcript if path.suffix.lower() in JSON_SUFFIXES else read_text)
    return document_of(path.name, _read(reader, path, options))


def document_of(name: str, read: Extracted) -> Document:
    """Make a document of what a reader extracted.

    Accents are composed where no offset depends on their length, so that a search finds either spelling.
    """
    text = read.text.encode(errors="replace").decode()
    if not (read.pages or read.labels):
        text = unicodedata.normalize("NFC", text)
    return Document(
        name=name,
        id=digest(text),
        warnings=(*read.warnings, *read.minor_warnings),
        minor_warnings=read.minor_warnings,
        guesses={"encoding": read.encoding} if read.encoding else {},
        text=text,
        words=count_words(text),
        pages=read.pages,
        labels=read.labels,
        attachments=read.attachments,
    )


def _read_attachment(path: Path, options: ReadOptions) -> Extracted:
    """Read any file as text, tables too."""
    from sourcewise.sources.documents.mail import attachments

    reader = own_reader(path)
    if reader is None and not is_a_binary_table(path):
        check_format(path)
    if reader is None and (is_a_binary_table(path) or path.suffix in _DELIMITED_SUFFIXES):
        reader = attachments.read_sheets
    return _read(reader or read_text, path, options)


def _read(reader: Reader, path: Path, options: ReadOptions) -> Extracted:
    read = _read_once(reader, path, options) if reader in _SLOW_READERS else reader(path, options)
    if not read.text.strip():
        raise InputError(" ".join([f"{path} holds no text.", *read.warnings, *read.minor_warnings]))
    return read


def _read_once(reader: Reader, path: Path, options: ReadOptions) -> Extracted:
    """Read a file and keep its text, since converting it, or laying out a long PDF, takes seconds."""

    def fill(_: Any) -> dict[str, Any]:
        return reader(path, options)._asdict()

    _, kept = imported(path, "document", options, fill)
    return TypeAdapter(Extracted).validate_python(kept)
