"""Why a PDF page may not have been read as it is printed."""

import re

STRUCK_IN_PART = "struck-out text touches other text, and which of it is struck out was not read."
UNMAPPED = "some words cannot be read, since their font does not say which letters it shows."
ILLEGIBLE = "some words cannot be read by OCR, which knows print in Latin, Greek, Chinese and Japanese letters."
# Alone, or before a word, such a character is a bullet or a sign in a formula.
_UNREADABLE = re.compile(r"[\w\ue000-\uf8ff\ufffd][\ue000-\uf8ff\ufffd]\S*")


def has_unreadable_words(text: str) -> bool:
    """Tell whether a text has several words with characters that stand for no letter."""
    return not text.isascii() and len(_UNREADABLE.findall(text)) > 1
