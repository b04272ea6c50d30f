"""PDF files, through PDFium; and pictures of pages, through OCR."""

import re
import threading
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.progress import progress
from sourcewise.sources.documents.document import Extracted, FilePage, pages_in_words
from sourcewise.sources.documents.pdf.doubts import UNMAPPED, has_unreadable_words
from sourcewise.sources.documents.pdf.layout import page_texts
from sourcewise.sources.documents.pdf.margins import drop_running_lines
from sourcewise.sources.documents.pdf.page import Content, read_page
from sourcewise.sources.documents.pdf.runs import Sheet
from sourcewise.sources.documents.pdf.scans import (
    MOST_PIXELS,
    Look,
    as_a_grey_page,
    check_page_count,
    check_pictures,
    check_size,
    look_of,
    rendered,
    scanned_sheet,
)
from sourcewise.sources.documents.pdf.words import HYPHENS
from sourcewise.sources.options import ReadOptions

MOST_PAGES = 10_000
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
_HYPHEN = re.compile(f"[{HYPHENS}]")
_BROKEN_WORD = re.compile(rf"(?<!\S)(\S{{1,60}})[{HYPHENS}][\n ]([a-zß-ÿ]\w*)")
_CONTROL = re.compile("[\x01-\x08\x0e-\x1f]")
_pdfium_is_not_thread_safe = threading.Lock()


def read_pdf(path: Path, options: ReadOptions) -> Extracted:
    """Read a PDF as text, page by page."""
    import pypdfium2

    try:
        with _pdfium_is_not_thread_safe, closing(pypdfium2.PdfDocument(path)) as pdf:
            if len(pdf) > MOST_PAGES:
                raise InputError(f"{path} has {len(pdf):,} pages, past the limit of {MOST_PAGES:,}. Divide it.")
            if pdf.get_formtype() == pypdfium2.raw.FORMTYPE_ACRO_FORM:
                pdf.init_forms()
            sheets, unread = _read_pages(pdf, path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise InputError(f"{path} is encrypted. Save a copy with no password.") from None
        raise InputError(f"{path} is damaged, or is not a PDF. Open it and save it again.") from None
    return _extracted(path, sheets, unread)


def _read_pages(pdf: Any, path: Path) -> tuple[list[Sheet], list[int]]:
    """Return every page, and the numbers of those that show something of which nothing could be read."""
    sheets = []
    scans = {}
    for index in range(len(pdf)):
        sheet, content = read_page(pdf, index)
        sheets.append(sheet)
        if content is not Content.TEXT:
            scans[index] = content
    if not scans:
        return sheets, []
    check_page_count(path, len(scans))
    for index in scans:
        check_pictures(pdf, index, path)
    unread = []
    with progress(f"Reading {path.name} by OCR", len(scans)) as advance:
        for index, content in scans.items():
            picture = rendered(pdf, index)
            look = look_of(picture)
            is_a_cover = look is Look.PHOTOGRAPH and content is Content.STAMPED_PICTURE
            if look is not Look.BLANK and not is_a_cover:
                sheets[index] = _better_of(sheets[index], scanned_sheet(picture), content)
                if not sheets[index].runs:
                    unread.append(index + 1)
            advance()
    return sheets, unread


def _better_of(own: Sheet, scanned: Sheet, content: Content) -> Sheet:
    """Choose between a page's own text, which is exact as far as it goes, and what OCR has read."""
    if content is Content.PARTLY_UNMAPPED and (scanned.doubts or not scanned.runs):
        return own
    own_length = sum(len(run.text) for run in own.runs)
    if content is Content.STAMPED_PICTURE and sum(len(run.text) for run in scanned.runs) <= 1.1 * own_length:
        own.doubts += scanned.doubts
        return own
    scanned.label = own.label
    scanned.aside = own.aside
    return scanned


def read_picture(path: Path, options: ReadOptions) -> Extracted:
    """Read a picture of a page by OCR. A TIFF may hold many pages."""
    from PIL import Image

    sheets = []
    unread = []
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as file:
            count = getattr(file, "n_frames", 1) if file.format == "TIFF" else 1
            check_page_count(path, count)
            for index in range(count):
                file.seek(index)
                check_size(str(path), *file.size)
            with progress(f"Reading {path.name} by OCR", count) as advance:
                for index in range(count):
                    file.seek(index)
                    picture = as_a_grey_page(file)
                    sheets.append(scanned_sheet(picture))
                    if not sheets[-1].runs and look_of(picture) is not Look.BLANK:
                        unread.append(index + 1)
                    advance()
    except Image.DecompressionBombError:
        raise InputError(f"{path} is past the limit of {MOST_PIXELS:,} pixels for OCR. Save it smaller.") from None
    except (OSError, SyntaxError) as error:
        if getattr(error, "errno", None):  # the system's, not Pillow's
            raise
        raise InputError(f"{path} is a damaged picture. Open it and save it again.") from None
    return _extracted(path, sheets, unread)


def _extracted(path: Path, sheets: list[Sheet], unread: list[int]) -> Extracted:
    drop_running_lines(sheets)
    texts = page_texts(sheets)
    if unread and not any(texts):
        raise InputError(f"{path} holds only pictures, in which OCR found no text that it can read.")
    compounds = {word.lower() for text in texts for word in text.split() if "-" in word}
    texts = [_mended(text, compounds) for text in texts]
    pages = []
    start = 0
    for number, (sheet, text) in enumerate(zip(sheets, texts, strict=True), 1):
        if has_unreadable_words(text):
            sheet.doubts.append(UNMAPPED)
        doubts = () if number in unread else tuple(sheet.doubts)
        pages.append(FilePage(start, number, sheet.label, doubts=doubts, is_ocr=sheet.is_ocr))
        start += len(text)
    return Extracted("".join(texts), _warnings(unread), tuple(pages))


def _mended(text: str, compounds: set[str]) -> str:
    """Join the words that are broken at a line's end. One keeps its hyphen if it has others, or has it elsewhere."""

    def whole(word: re.Match[str]) -> str:
        hyphenated = f"{word[1]}-{word[2]}"
        if "-" in word[1] or hyphenated.lower() in compounds:
            return hyphenated
        return word[1] + word[2]

    if not text:
        return ""
    if _HYPHEN.search(text):
        text = _HYPHEN.sub("-", _BROKEN_WORD.sub(whole, text))
    text = _CONTROL.sub("\ufffd", text.translate(_LIGATURES))
    # Characters outside the basic plane arrive as pairs of surrogates.
    return f"{text}\n\n".encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _warnings(unread: list[int]) -> tuple[str, ...]:
    if not unread:
        return ()
    verb = "were" if len(unread) > 1 else "was"
    return (f"{pages_in_words(unread)} {verb} not read: OCR found no text that it can read there.",)
