"""One page of a PDF, as runs of words in their places."""

import ctypes
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from statistics import mode
from typing import Any

from sourcewise.core.text import count_words
from sourcewise.sources.documents import pdf_doubts
from sourcewise.sources.documents.pdf_annotations import annotations_of
from sourcewise.sources.documents.pdf_drawings import Drawings
from sourcewise.sources.documents.pdf_layout import Sheet
from sourcewise.sources.documents.pdf_runs import Run, is_bullet, upright

MOST_WORDS_ON_A_SCAN = 12
STEEPEST_ITALIC = 0.45
"""In radians."""
WIDEST_GAP_AFTER_A_BULLET = 3
# PDFium marks a hyphen at a line's end with one of these.
HYPHEN = "\x02\ufffe\xad"
_WORD = re.compile(rf"[^\s{HYPHEN}\0]+[{HYPHEN}]?")
_UNMAPPED = re.compile("[\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_QUARTER = math.pi / 2


def read_page(pdf: Any, at: int) -> tuple[Sheet, bool]:
    """The page, and whether it shows something that could not be read."""
    from pypdfium2 import raw

    with closing(pdf[at]) as page, closing(page.get_textpage()) as text_page:
        codes = (raw.FPDFText_GetUnicode(text_page, index) for index in range(text_page.count_chars()))
        text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
        is_garbled = len(_UNMAPPED.findall(text)) > len(text) / 3
        found = [] if is_garbled else list(_WORD.finditer(text))
        angles = [raw.FPDFText_GetCharAngle(text_page, word.start()) for word in found]
        turns = mode([round(angle / _QUARTER) % 4 for angle in angles] or [0])
        tilts = [abs(math.remainder(angle - turns * _QUARTER, math.tau)) for angle in angles]
        words, aside = _words(text_page, list(zip(found, tilts, strict=True)), turns)

        drawn, (filled, strikes) = Drawings(page, turns), annotations_of(pdf, page, turns)
        doubts = {
            pdf_doubts.STRUCK_IN_PART: drawn.strike_out(words, strikes),
            pdf_doubts.TICKS: drawn.has_a_ticked_box_beside(words),
            pdf_doubts.MIRRORED: bool(words) and words[0].top < words[-1].top and _is_mirrored(text_page, found[0]),
        }
        _, bottom, _, top = upright(page.get_bbox(), turns)
        sheet = Sheet([*_runs(words, drawn), *filled], drawn.rules, bottom, top, pdf.get_page_label(at) or None)
        sheet.aside, sheet.doubts = aside, [doubt for doubt, applies in doubts.items() if applies]
        return sheet, is_garbled or (count_words(text) <= MOST_WORDS_ON_A_SCAN and _shows_more(page, bool(words)))


def _shows_more(page: Any, has_text: bool) -> bool:
    """Whether a picture fills the page, or is all that it has. A scan may bear a stamp or a number as text."""
    from pypdfium2 import raw

    width, height = page.get_size()
    for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = picture.get_bounds()
        if not has_text or (right - left) * (top - bottom) > width * height / 2:
            return True
    return False


def _words(text_page: Any, found: list[tuple[re.Match[str], float]], turns: int) -> tuple[list[Run], str]:
    """The words in the order of their drawing; and, apart from them, a stamp in the margin or a slanting watermark."""
    level = {word: _word_runs(text_page, word, turns) for word, tilt in found if tilt < STEEPEST_ITALIC}
    left = min((runs[0].left for runs in level.values()), default=0)
    right = max((runs[-1].right for runs in level.values()), default=0)
    words, aside = list[Run](), list[str]()
    for word, tilt in found:
        if word in level:
            words += level[word]
            continue
        box = upright(text_page.get_charbox(word.start(), loose=True), turns)
        if abs(tilt - _QUARTER) < STEEPEST_ITALIC and left < box[2] and box[0] < right:  # such as a column's name
            words.append(Run(word[0], box[0], box[1], box[2], box[1] + box[2] - box[0]))
        else:
            aside.append(word[0])
    return list(_printed_once(words)), " ".join(aside)


def _printed_once(words: list[Run]) -> Iterator[Run]:
    """Some programs make text bold by printing it again, a little to one side."""
    seen = defaultdict[str, list[Run]](list)
    for word in words:
        near = min(word.height, word.width) / 4
        if not any(abs(other.top - word.top) < near > abs(other.left - word.left) for other in seen[word.text][-100:]):
            seen[word.text].append(word)
            yield word


def _runs(words: list[Run], drawn: Drawings) -> list[Run]:
    runs: list[Run] = []
    for word in words:
        last = runs[-1] if runs and _is_beside(runs[-1], word) else None
        word.is_ruled_off = drawn.rules_off(word, last.right if last else word.left - word.height / 2)
        if last and not word.is_ruled_off:
            last.text += f" {word.text}"
            last.left, last.right = min(last.left, word.left), max(last.right, word.right)
        else:
            runs.append(word)
    return runs


def _is_beside(run: Run, word: Run) -> bool:
    reach = word.height * (WIDEST_GAP_AFTER_A_BULLET if is_bullet(run.text) else 1)
    return run.shares_line_with(word) and max(word.left - run.right, run.left - word.right) < reach


def _is_mirrored(text_page: Any, word: re.Match[str]) -> bool:
    from pypdfium2 import raw

    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text_page, word.start(), ctypes.byref(matrix))
    return bool(matrix.a * matrix.d < matrix.b * matrix.c)


def _word_runs(text_page: Any, word: re.Match[str], turns: int) -> list[Run]:
    """PDFium takes single digits in neighbouring cells, above or beside one another, for one word."""

    def letter(at: int) -> Run:
        return Run(word.string[at], *upright(text_page.get_charbox(at, loose=True), turns))

    first, last = letter(word.start()), letter(word.end() - 1)
    is_upright = first.bottom >= last.top and abs(first.left - last.left) < first.height
    is_spread = word[0].isdecimal() and last.right - first.left > len(word[0]) * first.height
    if word[0].isascii() and (is_upright or is_spread):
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
