"""Word files, slides and e-books, through docling."""

import io
import math
import re
import zipfile
from html import escape
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.text import one_line
from sourcewise.sources.archives import CORRUPT, OLE_SIGNATURE, suffix_by_content
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.documents.formulas import plain_latex
from sourcewise.sources.documents.html import RAISED, STRUCK, html_blocks
from sourcewise.sources.documents.office import word
from sourcewise.sources.documents.office.converted import extracted_from
from sourcewise.sources.documents.office.formats import FORMATS
from sourcewise.sources.documents.office.word_numbering import NUMBERING_PART, STYLES_PART, Numbering
from sourcewise.sources.documents.outline import BLOCK_BORDER
from sourcewise.sources.options import ReadOptions

LARGEST_TEXT_BYTES = 50 << 20
LARGEST_BYTES = 500 << 20
MOST_MEMBERS = 20_000
DEEPEST = 256  # libxml2's own limit
MOST_REPEATED_CELLS = 100_000
_CHAPTERS = (".xhtml", ".html", ".htm")
_MARKUP = (".xml", ".rels", ".opf", *_CHAPTERS)
_SLIDE = re.compile(r"ppt/(slides|notesSlides)/[^/]+\.xml")
_EMPTY_ELEMENT = re.compile(r"<((?!br\b)[\w:]++)([^<>]*)/>")
_REPEATS = (rb"number-rows-repeated=.(\d{1,12})", rb"number-columns-repeated=.(\d{1,12})")


def read_office(path: Path, options: ReadOptions) -> Extracted:
    """Read a Word file, a presentation or an e-book as text."""
    suffix, name = FORMATS[suffix_by_content(path)]
    if path.stat().st_size > LARGEST_BYTES:
        limit = f"{LARGEST_BYTES >> 20} MB"
        raise InputError(f"{path} is past the limit of {limit} for {name}. Divide it, or save it as PDF.")
    content = path.read_bytes()
    if content.startswith(OLE_SIGNATURE):
        raise InputError(f"{path} is encrypted, or in an old format. Save it as .{suffix} with no password.")
    try:
        content, pictures = _prepared(content, path)
        from sourcewise.sources.documents.office.docling_backends import converted  # slow, so after the refusals

        tidy = plain_latex if suffix == "docx" and b"oMath>" in content else str
        return extracted_from(converted(content, suffix), pictures, has_slides=suffix in ("pptx", "odp"), tidy=tidy)
    except (InputError, ImportError):
        raise
    except Exception as error:  # each of docling's parsers has errors of its own
        cause = f" ({error})" if isinstance(error, CORRUPT) else ""
        raise InputError(f"{path} is damaged, or is not {name}{cause}. Open it and save it again.") from error


def _prepared(content: bytes, path: Path) -> tuple[bytes, int]:
    """Return the archive as docling is to read it, checked against the limits; and how many pictures were taken out."""
    from lxml import etree

    out = io.BytesIO()
    pictures = 0
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(out, "w") as copy:
        _check_size(archive.infolist(), path)
        numbering = _numbering(archive, path)
        for member in archive.infolist():
            name = member.filename
            data = archive.read(member)
            if name.lower().endswith(_MARKUP):
                _check_markup(data, path)
            if name.lower().endswith(_CHAPTERS):
                data = _as_paragraphs(data, path)
            elif name in word.PARTS or _SLIDE.fullmatch(name):
                root = _parsed(data)
                if name in word.PARTS:
                    pictures += word.spelled_out(root)
                    if numbering:
                        numbering.write_numbers(root)
                else:
                    _mark_slide(root)
                data = etree.tostring(root)
            copy.writestr(name, data)
    return out.getvalue(), pictures


def _numbering(archive: zipfile.ZipFile, path: Path) -> Numbering | None:
    """Return the numbering of a Word file that has lists, or else None."""
    names = archive.namelist()
    if NUMBERING_PART not in names:
        return None
    parts = [archive.read(name) if name in names else b"<none/>" for name in (NUMBERING_PART, STYLES_PART)]
    for part in parts:
        _check_markup(part, path)
    return Numbering(*map(_parsed, parts))


def _parsed(markup: bytes) -> Any:
    from lxml import etree

    return etree.fromstring(markup, etree.XMLParser(resolve_entities=False))


def _as_paragraphs(chapter: bytes, path: Path) -> bytes:
    """Rewrite an e-book's chapter as plain headings and paragraphs.

    Our own reader keeps formulas, list labels and tables within tables. It takes `<title/>` for an opening tag.
    """
    paragraphs = []
    for block in html_blocks(_EMPTY_ELEMENT.sub(r"<\1\2></\1>", chapter.decode(errors="replace")), str(path)):
        if block.heading_level:
            paragraphs.append(f"<h{block.heading_level}>{escape(one_line(block.text))}</h{block.heading_level}>")
        else:
            paragraphs += [f"<p>{escape(text)}</p>" for text in block.text.split(BLOCK_BORDER)]
    body = "".join(paragraphs).replace("\n", "<br/>")
    return f'<html><head><meta charset="utf-8"/></head><body>{body}</body></html>'.encode()


def _mark_slide(root: Any) -> None:
    """Write the marks of raised and struck text into a slide, in place."""
    for style in root.iter("{*}rPr"):
        element = style.getparent().find("{*}t")
        if element is None or not (element.text or "").strip():
            continue
        if style.get("baseline", "0")[:1] not in "-0":
            element.text = RAISED + element.text
        if style.get("strike", "noStrike") != "noStrike":
            element.text = STRUCK + element.text + STRUCK


def _check_size(members: list[zipfile.ZipInfo], path: Path) -> None:
    markup_bytes = sum(member.file_size for member in members if member.filename.lower().endswith(_MARKUP))
    all_bytes = sum(member.file_size for member in members)
    if markup_bytes > LARGEST_TEXT_BYTES or all_bytes > LARGEST_BYTES or len(members) > MOST_MEMBERS:
        raise InputError(
            f"{path} unpacks past the limit of {LARGEST_TEXT_BYTES >> 20} MB of XML, {LARGEST_BYTES >> 20} MB in all "
            f"or {MOST_MEMBERS:,} parts. Divide it, or save it as PDF."
        )


def _check_markup(markup: bytes, path: Path) -> None:
    from lxml import etree

    repeats = [max(map(int, re.findall(pattern, markup)), default=1) for pattern in _REPEATS]
    if math.prod(repeats) > MOST_REPEATED_CELLS:
        raise InputError(f"{path} has a table past the limit of {MOST_REPEATED_CELLS:,} cells. Save it as PDF.")
    try:
        for _, element in etree.iterparse(io.BytesIO(markup), resolve_entities=False):
            element.clear()
    except etree.XMLSyntaxError as error:  # docling may make more of other faults
        if "Excessive depth" in str(error):
            raise InputError(f"{path} is nested past the limit of {DEEPEST} elements. Save it as PDF.") from None
