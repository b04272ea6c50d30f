"""Why a PDF page may not have been read as it is printed."""

import re

from sourcewise.sources.documents.html import CELL_BORDER

TICKS = "ticks are drawn in boxes, and which boxes are ticked was not read."
MIRRORED = "the text is mirrored, so its lines may be in reverse order."
COLUMNS = "texts stand side by side, and their lines may have been interleaved."
MERGED = "a table has cells that span rows, so its rows may have been joined or labelled wrongly."
STRUCK_IN_PART = "struck-out text touches other text, and which of it is struck out was not read."
RIGHT_TO_LEFT = "right-to-left lines hold Latin words, figures or columns, whose order may be wrong."
UNMAPPED = "some lines cannot be read, since their font does not say which letters it shows. Run OCR on the file."
_RIGHT_TO_LEFT = re.compile("[\u05d0-\u05ea\u0620-\u064a\ufb1d-\ufdff\ufe70-\ufefc]{2}")
_LEFT_TO_RIGHT = re.compile(rf"[A-Za-z\d]|{re.escape(CELL_BORDER)}")
# Alone, or before a word, such a character is a bullet or a sign in a formula.
_UNREADABLE = re.compile(r"[\w\ue000-\uf8ff\ufffd][\ue000-\uf8ff\ufffd]\S*")


def doubts_in(text: str) -> list[str]:
    """Those that show in a page's text."""
    if text.isascii():
        return []
    is_mixed = any(_RIGHT_TO_LEFT.search(line) and _LEFT_TO_RIGHT.search(line) for line in text.splitlines())
    return [RIGHT_TO_LEFT] * is_mixed + [UNMAPPED] * (len(_UNREADABLE.findall(text)) > 1)
