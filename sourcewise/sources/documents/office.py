"""Word files, slides, mail and e-books, through docling."""

import io
import logging
import zipfile
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.sources.archives import DAMAGED, suffix_by_content
from sourcewise.sources.documents import word
from sourcewise.sources.documents.converted import extracted_from
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.documents.formulas import plain_latex
from sourcewise.sources.options import ReadOptions

FORMATS = {
    **dict.fromkeys((".docx", ".docm", ".dotx"), ("docx", "a Word file")),
    **dict.fromkeys((".pptx", ".pptm", ".ppsx"), ("pptx", "a presentation")),
    ".odt": ("odt", "an OpenDocument text"),
    ".odp": ("odp", "a presentation"),
    ".epub": ("epub", "an e-book"),
    ".eml": ("eml", "a mail"),
    ".msg": ("msg", "an Outlook mail"),
}
LARGEST_TEXT_BYTES = 50 << 20
LARGEST_BYTES = 500 << 20
MOST_MEMBERS = 20_000
DEEPEST = 256  # libxml2's own limit
_MARKUP = (".xml", ".rels", ".opf", ".xhtml", ".html", ".htm")
_OLD_OR_ENCRYPTED = b"\xd0\xcf\x11\xe0"


def read_office(path: Path, options: ReadOptions) -> Extracted:
    suffix, name = FORMATS[suffix_by_content(path)]
    is_mail = suffix in ("eml", "msg")
    if path.stat().st_size > (most := LARGEST_TEXT_BYTES if is_mail else LARGEST_BYTES):
        raise InputError(f"{path} is past the limit of {most >> 20} MB for {name}. Divide it, or save it as PDF.")
    content, pictures = path.read_bytes(), 0
    if not is_mail and content.startswith(_OLD_OR_ENCRYPTED):
        raise InputError(f"{path} is encrypted, or in an old format. Save it as .{suffix} with no password.")
    try:
        if not is_mail:
            content, pictures = _prepared(content, path)
        read = extracted_from(
            _converted(content, suffix), pictures, has_slides=suffix in ("pptx", "odp"), is_mail=is_mail
        )
    except InputError:
        raise
    except Exception as error:  # each of docling's parsers has errors of its own
        cause = f" ({error})" if isinstance(error, DAMAGED[:3]) else ""
        raise InputError(f"{path} is damaged, or is not {name}{cause}. Open it and save it again.") from error
    return read._replace(text=plain_latex(read.text)) if suffix == "docx" else read


def _converted(content: bytes, suffix: str) -> Any:
    from docling.datamodel.backend_options import EmailBackendOptions
    from docling.datamodel.base_models import DocumentStream, InputFormat
    from docling.document_converter import DocumentConverter, EmailFormatOption

    for library in ("docling", "docling_core", "mailparser"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    mail = EmailFormatOption(backend_options=EmailBackendOptions(list_attachments=True))
    wanted = InputFormat.EMAIL if suffix in ("eml", "msg") else InputFormat(suffix)
    converter = DocumentConverter([wanted], {InputFormat.EMAIL: mail})
    return converter.convert(DocumentStream(name=f"source.{suffix}", stream=io.BytesIO(content))).document


def _prepared(content: bytes, path: Path) -> tuple[bytes, int]:
    """The archive, checked against the limits, as docling is to read it; and how many pictures were taken out."""
    from lxml import etree

    out, pictures = io.BytesIO(), 0
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(out, "w") as copy:
        _check_size(archive.infolist(), path)
        for member in archive.infolist():
            data = archive.read(member)
            if member.filename.lower().endswith(_MARKUP):
                _check_depth(data, path)
            if member.filename in word.PARTS:
                root = etree.fromstring(data, etree.XMLParser(resolve_entities=False))
                pictures += word.spelled_out(root)
                data = etree.tostring(root)
            copy.writestr(member.filename, data)
    return out.getvalue(), pictures


def _check_size(members: list[zipfile.ZipInfo], path: Path) -> None:
    markup = sum(each.file_size for each in members if each.filename.lower().endswith(_MARKUP))
    if markup > LARGEST_TEXT_BYTES or sum(each.file_size for each in members) > LARGEST_BYTES or members[MOST_MEMBERS:]:
        raise InputError(
            f"{path} unpacks past the limit of {LARGEST_TEXT_BYTES >> 20} MB of XML, {LARGEST_BYTES >> 20} MB in all "
            f"or {MOST_MEMBERS:,} parts. Divide it, or save it as PDF."
        )


def _check_depth(markup: bytes, path: Path) -> None:
    from lxml import etree

    try:
        for _, element in etree.iterparse(io.BytesIO(markup), resolve_entities=False):
            element.clear()
    except etree.XMLSyntaxError as error:  # docling may make more of other faults
        if "Excessive depth" in str(error):
            raise InputError(f"{path} is nested past the limit of {DEEPEST} elements. Save it as PDF.") from None
