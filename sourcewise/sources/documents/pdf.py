"""PDF files, through PDFium."""

import re
import threading
from contextlib import closing
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.sources.documents.document import Extracted, FilePage, pages_in_words
from sourcewise.sources.documents.pdf_doubts import doubts_in
from sourcewise.sources.documents.pdf_layout import drop_running_lines, page_text
from sourcewise.sources.documents.pdf_page import HYPHEN, read_page
from sourcewise.sources.options import ReadOptions

MOST_PAGES = 10_000
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
_BROKEN_WORD = re.compile(rf"(?<!\S)(\S{{1,60}})[{HYPHEN}][\n ]([a-zß-ÿ]\w*)")
_CONTROL = re.compile("[\x01-\x08\x0e-\x1f]")
_pdfium_is_not_thread_safe = threading.Lock()


def read_pdf(path: Path, options: ReadOptions) -> Extracted:
    import pypdfium2

    try:
        with _pdfium_is_not_thread_safe, closing(pypdfium2.PdfDocument(path)) as pdf:
            if len(pdf) > MOST_PAGES:
                raise InputError(f"{path} has {len(pdf):,} pages, past the limit of {MOST_PAGES:,}. Divide it.")
            if pdf.get_formtype() == pypdfium2.raw.FORMTYPE_ACRO_FORM:
                pdf.init_forms()
            read = [read_page(pdf, at) for at in range(len(pdf))]
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower() or "security" in str(error).lower():
            raise InputError(f"{path} is encrypted. Save a copy with no password.") from None
        raise InputError(f"{path} is damaged, or is not a PDF. Open it and save it again.") from None
    sheets = [sheet for sheet, _ in read]
    drop_running_lines(sheets)
    texts = list(map(page_text, sheets))
    compounds = {word.lower() for text in texts for word in text.split() if "-" in word}
    texts = [_mended(text, compounds) for text in texts]
    unread = [number for number, (_, is_unread) in enumerate(read, 1) if is_unread]
    if unread and not any(text for number, text in enumerate(texts, 1) if number not in unread):
        raise InputError(f"{path} holds scans or pictures, and no text. Run OCR on it first, such as with ocrmypdf.")
    pages, start = [], 0
    for number, (sheet, text) in enumerate(zip(sheets, texts, strict=True), 1):
        pages.append(FilePage(start, number, sheet.label, doubts=(*sheet.doubts, *doubts_in(text))))
        start += len(text)
    return Extracted("".join(texts), _warnings(unread), tuple(pages))


def _mended(text: str, compounds: set[str]) -> str:
    """A word broken at a line's end keeps its hyphen if it has others, or has it elsewhere in the document."""

    def whole(word: re.Match[str]) -> str:
        hyphenated = f"{word[1]}-{word[2]}"
        return hyphenated if "-" in word[1] or hyphenated.lower() in compounds else word[1] + word[2]

    text = re.sub(f"[{HYPHEN}]", "-", _BROKEN_WORD.sub(whole, text)).translate(_LIGATURES)
    text = _CONTROL.sub("\ufffd", text)
    # Characters outside the basic plane arrive as pairs of surrogates.
    return f"{text}\n\n".encode("utf-16", "surrogatepass").decode("utf-16", "replace") if text else ""


def _warnings(unread: list[int]) -> tuple[str, ...]:
    cause = "not read: a scan or picture has no text to extract. Run OCR on the file to include it."
    return (f"{pages_in_words(unread)} {'were' if unread[1:] else 'was'} {cause}",) if unread else ()
