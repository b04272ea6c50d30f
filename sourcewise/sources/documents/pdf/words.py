"""The words of a PDF page's text, with their places."""

import ctypes
import math
import re
import unicodedata
from collections import defaultdict
from copy import copy
from itertools import pairwise
from statistics import mode
from typing import Any

from sourcewise.sources.documents.html import RAISED
from sourcewise.sources.documents.pdf.directions import RIGHT_TO_LEFT, words_of_letters
from sourcewise.sources.documents.pdf.runs import Run, View, joined

STEEPEST_ITALIC = 0.45
"""In radians."""
QUARTER_TURN = math.pi / 2
# These are in heights of a line.
WIDEST_USUAL_LETTER = 0.6
WIDEST_GAP_IN_A_WORD = 0.4
FEWEST_SLANTING_HEADERS = 3
MOST_WORDS_IN_A_TURNED_HEADER = 8
HYPHENS = "\x02\ufffe\xad"
"""PDFium marks a hyphen at a line's end with one of these."""
LEADER = re.compile(r"[.·]{5,}|…{2,}\.*|(?:[.·] ){4,}[.·](?!\d)")
"""The dots that lead from a label to its figure."""
_WORD = re.compile(rf"[^\s{HYPHENS}\0]+[{HYPHENS}]?")
_SYMBOL_PAGE = 0xF000
"""Where the codes of a font of symbols may be put among the private characters."""
_SYMBOL_FONT = re.compile(rb"Wingdings[ -]?(2?)(?!3)")
_SYMBOLS = {
    b"": dict(zip("üûþýxopqr¨", "✓✗☒☒☒☐☐☐☐☐", strict=True)),
    b"2": dict(zip("PORSTQ£*", "✓✗☒☒☒☒☐☐", strict=True)),
}
_LATER_DIGIT = re.compile(r".\d")


class PageText:
    """A page's characters, as PDFium gives them."""

    def __init__(self, text_page: Any) -> None:
        from pypdfium2 import raw

        self._raw = raw
        self._text_page = text_page  # PDFium closes it once nothing refers to it
        self._handle = text_page.raw
        self._rectangle = raw.FS_RECTF()
        self.text = LEADER.sub(lambda dots: " " * len(dots[0]), self._characters(text_page.count_chars()))
        self._found = list(_WORD.finditer(self.text))
        self._angles = [raw.FPDFText_GetCharAngle(self._handle, word.start()) for word in self._found]
        self.view = self._usual_view()

    def _characters(self, count: int) -> str:
        """Return one character for each of PDFium's. Its text of a whole page is faster, but may leave some out."""
        buffer = (ctypes.c_ushort * (2 * count + 1))()
        written = self._raw.FPDFText_GetText(self._handle, 0, count, buffer) - 1
        text = bytes(buffer)[: 2 * written].decode("utf-16-le", "replace")
        if len(text) == written == count:
            return text
        codes = (self._raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
        return "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)

    def _usual_view(self) -> View:
        if not self._found:
            return View()
        turns = mode(map(_turns, self._angles))
        samples = (self._found[0], self._found[len(self._found) // 2], self._found[-1])
        if not all(self._is_mirrored(word.start()) for word in samples):
            return View(turns)
        matrix = self._matrix(samples[1].start())
        return View(_turns(math.atan2(-matrix.b, matrix.a)), is_mirrored=True)

    def _matrix(self, index: int) -> Any:
        matrix = self._raw.FS_MATRIX()
        self._raw.FPDFText_GetMatrix(self._handle, index, matrix)
        return matrix

    def _is_mirrored(self, index: int) -> bool:
        """Tell whether the text is mirrored.

        A font of bitmaps may be drawn upside down and mirrored back, so the lines must also climb the page.
        """
        matrix = self._matrix(index)
        if matrix.a * matrix.d >= matrix.b * matrix.c:
            return False
        rise = self._letter(self._found[-1].start(), View()).top - self._letter(self._found[0].start(), View()).top
        return bool(matrix.a < 0 or rise > 0)

    def _letter(self, index: int, view: View) -> Run:
        box = self._rectangle
        self._raw.FPDFText_GetLooseCharBox(self._handle, index, box)
        return Run(*view.upright(box.left, box.bottom, box.right, box.top), self.text[index], index)

    def _letters(self, start: int, end: int) -> list[Run]:
        return [self._letter(index, self.view) for index in range(start, end)]

    def at_turns(self, wanted: set[int], view: View) -> "PageText":
        """Return the part of this text that is turned by any of these numbers of quarters, to be read in a view."""
        part = copy(self)
        kept = [index for index, angle in enumerate(self._angles) if _turns(angle) in wanted]
        part._found = [self._found[index] for index in kept]
        part._angles = [self._angles[index] for index in kept]
        part.view = view
        return part

    def turns(self) -> set[int]:
        """Return the numbers of quarters by which its words are turned."""
        return set(map(_turns, set(self._angles)))

    def words(self) -> tuple[list[Run], str]:
        """Return the words in the order of their drawing; and, apart from them, any stamp or watermark."""
        usual = mode(self._angles) if self.view.is_mirrored else self.view.turns * QUARTER_TURN
        level = []
        tilted = []
        for word, angle in zip(self._found, self._angles, strict=True):
            tilt = abs(math.remainder(angle - usual, math.tau))
            if tilt < STEEPEST_ITALIC:
                level.append(word)
            else:
                tilted.append((word, tilt))
        words = _printed_once(self._level_words(level))
        headers, aside = self._tilted_phrases(tilted, words)
        return words + headers, aside

    def _level_words(self, found: list[re.Match[str]]) -> list[Run]:
        if not RIGHT_TO_LEFT.search(self.text):
            return [run for word in found for run in self._word(word)]
        indexes = {index for word in found for index in range(*word.span())}
        letters = []
        for index, character in enumerate(self.text):
            is_printed_space = character == " " and not self._raw.FPDFText_IsGenerated(self._handle, index)
            if index in indexes or is_printed_space:
                letters.append(self._letter(index, self.view))
        return words_of_letters(letters)

    def _word(self, word: re.Match[str]) -> list[Run]:
        """Return the word; or several, where PDFium has taken the marks in neighbouring cells for one."""
        text = word[0]
        first = self._letter(word.start(), self.view)
        if len(text) == 1:
            first.text = self._symbol(word.start())
            return [first]
        last = self._letter(word.end() - 1, self.view)
        width = last.right - first.left
        is_compact = first.top == last.top and 0 < width < WIDEST_USUAL_LETTER * len(text) * first.height
        if is_compact and not _LATER_DIGIT.search(text):
            first.text = text
            first.right = last.right
            return [first]
        groups = [[first]]
        for before, letter in pairwise([first, *self._letters(word.start() + 1, word.end() - 1), last]):
            if _stand_apart(before, letter):
                groups.append([])
            groups[-1].append(letter)
        for group in groups:
            if len(group) == 1:
                group[0].text = self._symbol(group[0].order)
        return [_word_of(group) for group in groups]

    def _symbol(self, index: int) -> str:
        """Return what a lone character shows. A font of symbols gives its ticks and boxes as letters."""
        character = self.text[index]
        code = ord(character)
        if code >= _SYMBOL_PAGE:
            code -= _SYMBOL_PAGE
        if code > 0xFF or character.isdecimal():
            return character
        name = ctypes.create_string_buffer(128)
        self._raw.FPDFText_GetFontInfo(self._handle, index, name, len(name), None)
        font = _SYMBOL_FONT.search(name.value)
        return _SYMBOLS[font[1]].get(chr(code), "•") if font else character

    def _tilted_phrases(self, tilted: list[tuple[re.Match[str], float]], words: list[Run]) -> tuple[list[Run], str]:
        """Return the names of columns that are printed on their side or aslant, and the other tilted text."""
        left = min((word.left for word in words), default=0)
        right = max((word.right for word in words), default=0)
        sideways = []
        slanting = []
        aside = []
        for phrase, tilt in self._phrases(tilted):
            is_short = len(phrase.text.split()) <= MOST_WORDS_IN_A_TURNED_HEADER
            if not (is_short and left < phrase.right and phrase.left < right + phrase.width):
                aside.append(phrase)
            elif abs(tilt - QUARTER_TURN) < STEEPEST_ITALIC:
                sideways.append(phrase)
            else:
                slanting.append(phrase)
        is_a_row = all(phrase.shares_line_with(slanting[0]) for phrase in slanting)
        if is_a_row and len({phrase.text for phrase in slanting}) >= FEWEST_SLANTING_HEADERS:
            sideways += slanting
        else:
            aside += slanting
        aside.sort(key=lambda phrase: phrase.order)
        return sideways, " ".join(phrase.text for phrase in aside)

    def _phrases(self, tilted: list[tuple[re.Match[str], float]]) -> list[tuple[Run, float]]:
        """Join the words that follow one another. A phrase takes the place of its lowest letter."""
        phrases: list[tuple[Run, float]] = []
        end = None
        for word, tilt in tilted:
            first = self._letter(word.start(), self.view)
            last = self._letter(word.end() - 1, self.view)
            lowest = min(first, last, key=lambda letter: letter.bottom)
            size = first.width
            run = Run(lowest.left, lowest.bottom, lowest.right, lowest.bottom + size, word[0], word.start())
            is_in_line = abs(tilt - QUARTER_TURN) > STEEPEST_ITALIC or (end and end.overlap(first) > size / 2)
            if end and is_in_line and math.dist((end.centre, end.middle), (first.centre, first.middle)) < 1.2 * size:
                phrase, _ = phrases.pop()
                text = f"{phrase.text} {run.text}"
                run = min(phrase, run, key=lambda each: each.bottom)
                run.text = text
            phrases.append((run, tilt))
            end = last
        return phrases


def _turns(angle: float) -> int:
    return round(angle / QUARTER_TURN) % 4


def _stand_apart(before: Run, letter: Run) -> bool:
    if -before.overlap(letter) > WIDEST_GAP_IN_A_WORD * max(before.height, letter.height):
        return True
    if letter.top == before.top or letter.text in HYPHENS:
        return False
    is_on_another_line = abs(letter.middle - before.middle) > 0.7 * max(before.height, letter.height)
    # Chinese and Japanese may be written downwards.
    return is_on_another_line and unicodedata.east_asian_width(letter.text) not in "WF"


def _word_of(letters: list[Run]) -> Run:
    """Join the letters. Unmarked, a footnote's number would join the figure before it: $75 with note 1 is not $751."""
    text = letters[0].text
    for index, (before, letter) in enumerate(pairwise(letters), 1):
        is_raised = letter.bottom - before.bottom > before.height / 5 and letter.height < before.height
        if is_raised and any(each.text.isdigit() for each in letters[index : index + 2]):
            text += RAISED
        text += letter.text
    word = joined(letters, text)
    if letters[-1].height > 1.2 * word.height:  # the word starts with a raised mark
        word.bottom = letters[-1].bottom
        word.top = letters[-1].top
    return word


def _printed_once(words: list[Run]) -> list[Run]:
    """Drop the copies of words. Some programs make text bold by printing it again, a little to one side."""
    seen: dict[str, list[Run]] = defaultdict(list)
    kept = []
    for word in words:
        near = min(word.height, word.width) / 4
        alike = seen[word.text]
        if not any(abs(other.top - word.top) < near > abs(other.left - word.left) for other in alike[-100:]):
            alike.append(word)
            kept.append(word)
    return kept
