"""Which reader takes which document."""

import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest
from sourcewise.core.text import count_words
from sourcewise.sources.archives import suffix_by_content
from sourcewise.sources.documents.document import Document, Extracted, FilePage
from sourcewise.sources.documents.html import looks_like_html, read_html
from sourcewise.sources.documents.mail import read_mail
from sourcewise.sources.documents.office import FORMATS, read_office
from sourcewise.sources.documents.pdf import read_pdf
from sourcewise.sources.documents.plain import read_captions, read_json_transcript, read_text
from sourcewise.sources.imports import imported
from sourcewise.sources.options import ReadOptions

Reader = Callable[[Path, ReadOptions], Extracted]
DOCUMENT_READERS: dict[str, Reader] = {
    ".pdf": read_pdf,
    **dict.fromkeys(FORMATS, read_office),
    ".eml": read_mail,
    **dict.fromkeys((".html", ".htm", ".xhtml"), read_html),
    **dict.fromkeys((".vtt", ".srt"), read_captions),
    **dict.fromkeys((".md", ".markdown", ".rst", ".log"), read_text),
}
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def own_reader(path: Path) -> Reader | None:
    """The reader that a file's content or suffix calls for. Plain text calls for none: it may be a table too."""
    with path.open("rb") as file:
        start = file.read(1024)
    if start.lstrip().startswith(b"%PDF-"):
        return read_pdf
    is_html = looks_like_html(start.decode("utf-8-sig", "replace"))
    return read_html if is_html else DOCUMENT_READERS.get(suffix_by_content(path))


def open_document(path: Path, options: ReadOptions) -> Document:
    reader = own_reader(path) or (read_json_transcript if path.suffix.lower() in JSON_SUFFIXES else read_text)
    read = _read_once(reader, path, options) if reader in (read_pdf, read_office) else reader(path, options)
    if not read.text.strip():
        raise InputError(f"{path} holds no text. {' '.join(read.warnings)}".strip())
    return document_of(path.name, read)


def document_of(name: str, read: Extracted) -> Document:
    """Accents are composed where no page's offset depends on their length, so that a search finds either spelling."""
    text = read.text.encode(errors="replace").decode()
    text = text if read.pages else unicodedata.normalize("NFC", text)
    guesses = {"encoding": read.encoding} if read.encoding else {}
    content: dict[str, Any] = {"text": text, "words": count_words(text), "pages": read.pages}
    return Document(name=name, id=digest(text), warnings=read.warnings, guesses=guesses, **content)


def _read_once(reader: Reader, path: Path, options: ReadOptions) -> Extracted:
    """Converting a file, or laying out a long PDF, takes seconds, so its text is kept."""

    def fill(_: Any) -> dict[str, Any]:
        return reader(path, options)._asdict()

    _, kept = imported(path, "document", options, fill)
    pages = (FilePage(*page)._replace(doubts=tuple(page[-1])) for page in kept["pages"])
    return Extracted(kept["text"], tuple(kept["warnings"]), tuple(pages))
