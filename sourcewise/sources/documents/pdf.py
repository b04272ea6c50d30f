"""PDF files, through PDFium."""

import math
import re
import threading
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path
from statistics import mode
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.text import count_words
from sourcewise.sources.documents.document import Extracted, FilePage
from sourcewise.sources.documents.pdf_layout import Sheet, drop_running_lines, page_text
from sourcewise.sources.documents.pdf_runs import Run
from sourcewise.sources.options import ReadOptions

MOST_PAGES = 10_000
MOST_WORDS_ON_A_SCAN = 12
PAGES_NAMED = 12
MOST_PATHS_ON_A_PAGE = 3000
THICKEST_RULE = 4
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
# PDFium marks a hyphen at a line's end with one of these.
_HYPHEN = "\x02\ufffe\xad"
_WORD = re.compile(rf"[^\s{_HYPHEN}\0]+[{_HYPHEN}]?")
_BROKEN_WORD = re.compile(rf"(?<!\S)(\S{{1,60}})[{_HYPHEN}][\n ]([a-zß-ÿ]\w*)")
_UNMAPPED = re.compile("[\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_pdfium_is_not_thread_safe = threading.Lock()


def read_pdf(path: Path, options: ReadOptions) -> Extracted:
    import pypdfium2

    try:
        with _pdfium_is_not_thread_safe, closing(pypdfium2.PdfDocument(path)) as pdf:
            if len(pdf) > MOST_PAGES:
                raise InputError(f"{path} has {len(pdf):,} pages, past the limit of {MOST_PAGES:,}. Divide it.")
            read = [_read_page(pdf, at) for at in range(len(pdf))]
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
        pages.append(FilePage(start, number, sheet.label))
        start += len(text)
    return Extracted("".join(texts), _warnings(unread), tuple(pages))


def _read_page(pdf: Any, at: int) -> tuple[Sheet, bool]:
    """The page, and whether it shows something that could not be read."""
    from pypdfium2 import raw

    with closing(pdf[at]) as page, closing(page.get_textpage()) as text_page:
        codes = (raw.FPDFText_GetUnicode(text_page, index) for index in range(text_page.count_chars()))
        text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
        is_garbled = len(_UNMAPPED.findall(text)) > len(text) / 3
        angles = [raw.FPDFText_GetCharAngle(text_page, word.start()) for word in _WORD.finditer(text)]
        turns = mode([round(angle / (math.pi / 2)) % 4 for angle in angles] or [0])
        runs = [] if is_garbled else _runs(text_page, text, turns)
        _, bottom, _, top = _upright(page.get_bbox(), turns)
        is_unread = is_garbled or (count_words(text) <= MOST_WORDS_ON_A_SCAN and _shows_more(page, bool(runs)))
        return Sheet(runs, _rules(page, turns), bottom, top, pdf.get_page_label(at) or None), is_unread


def _shows_more(page: Any, has_text: bool) -> bool:
    """Whether a picture fills the page, or is all that it has. A scan may bear a stamp or a number as text."""
    from pypdfium2 import raw

    width, height = page.get_size()
    for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = picture.get_bounds()
        if not has_text or (right - left) * (top - bottom) > width * height / 2:
            return True
    return False


def _rules(page: Any, turns: int) -> list[Run]:
    from pypdfium2 import raw

    paths = islice(page.get_objects(filter=[raw.FPDF_PAGEOBJ_PATH], max_depth=1), MOST_PATHS_ON_A_PAGE)
    drawn = (Run("", *_upright(path.get_bounds(), turns)) for path in paths)
    return [rule for rule in drawn if rule.height < THICKEST_RULE < rule.right - rule.left]


def _runs(text_page: Any, text: str, turns: int) -> list[Run]:
    runs: list[Run] = []
    for run in (run for word in _WORD.finditer(text) for run in _word_runs(text_page, word, turns)):
        last = runs[-1] if runs else None
        if last and last.shares_line_with(run) and max(run.left - last.right, last.left - run.right) < run.height:
            last.text += f" {run.text}"
            last.left, last.right = min(last.left, run.left), max(last.right, run.right)
        else:
            runs.append(run)
    return runs


def _word_runs(text_page: Any, word: re.Match[str], turns: int) -> list[Run]:
    """PDFium takes single digits above one another for a vertical word, which outside CJK they hardly ever are."""

    def letter(at: int) -> Run:
        return Run(word.string[at], *_upright(text_page.get_charbox(at, loose=True), turns))

    first, last = letter(word.start()), letter(word.end() - 1)
    if word[0].isascii() and first.bottom >= last.top and abs(first.left - last.left) < first.height:
        return list(map(letter, range(*word.span())))
    text = word[0]
    if any(map(str.isdigit, text[1:])):
        text = _with_superscripts(list(map(letter, range(*word.span()))))
    return [Run(text, min(first.left, last.left), first.bottom, max(first.right, last.right), first.top)]


def _with_superscripts(letters: list[Run]) -> str:
    """Unmarked, a footnote's number would join the figure before it: $75 with note 1 would read $751."""
    text = letters[0].text
    for at, (before, letter) in enumerate(pairwise(letters), 1):
        is_raised = letter.bottom - before.bottom > before.height / 5 and letter.height < before.height
        text += "^" * (is_raised and any(each.text.isdigit() for each in letters[at : at + 2])) + letter.text
    return text


def _upright(box: tuple[float, float, float, float], turns: int) -> tuple[float, float, float, float]:
    """The box as it lies once text that was turned clockwise by so many quarters is turned back."""
    for _ in range(turns):
        left, bottom, right, top = box
        box = (-top, left, -bottom, right)
    return box


def _mended(text: str, compounds: set[str]) -> str:
    """A word broken at a line's end keeps its hyphen if it has others, or has it elsewhere in the document."""

    def whole(word: re.Match[str]) -> str:
        hyphenated = f"{word[1]}-{word[2]}"
        return hyphenated if "-" in word[1] or hyphenated.lower() in compounds else word[1] + word[2]

    text = re.sub(f"[{_HYPHEN}]", "-", _BROKEN_WORD.sub(whole, text)).translate(_LIGATURES)
    # Characters outside the basic plane arrive as pairs of surrogates.
    return f"{text}\n\n".encode("utf-16", "surrogatepass").decode("utf-16", "replace") if text else ""


def _warnings(unread: list[int]) -> tuple[str, ...]:
    if not unread:
        return ()
    more = f" and {len(unread) - PAGES_NAMED:,} more" if len(unread) > PAGES_NAMED else ""
    named = ", ".join(map(str, unread[:PAGES_NAMED])) + more
    pages = f"Pages {named} were" if len(unread) > 1 else f"Page {named} was"
    return (f"{pages} not read: a scan or picture has no text to extract. Run OCR on the file to include it.",)
