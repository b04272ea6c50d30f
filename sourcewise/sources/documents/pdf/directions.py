"""Putting right-to-left text in the order in which it is read. Only the letters' places can be trusted for that."""

import re
import unicodedata
from itertools import groupby

from sourcewise.sources.documents.pdf.runs import Run, joined, lines_of_runs

NARROWEST_SPACE = 0.15
"""Of a line's height."""
RIGHT_TO_LEFT = re.compile("[\u0590-\u05ff\u0610-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# Signs between digits or Latin letters, as in 1,204.50, are read with them.
_LEFT_TO_RIGHT_STRETCH = re.compile(r"L+(?:N+L+)*")
_LAM = "ل"
_ALEFS = "اأإآ"


def is_right_to_left(text: str) -> bool:
    """Tell whether most of the letters are of a script that is read from the right."""
    return 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def words_of_letters(letters: list[Run]) -> list[Run]:
    """Return the words that these letters and spaces make where they stand."""
    words = []
    for line in lines_of_runs(_glyphs(letters)):
        groups: list[list[Run]] = [[]]
        for glyph in sorted(line, key=lambda glyph: glyph.centre):
            is_apart = bool(groups[-1]) and glyph.left - groups[-1][-1].right > NARROWEST_SPACE * glyph.height
            if is_apart or glyph.text.isspace():
                groups.append([])
            if not glyph.text.isspace():
                groups[-1].append(glyph)
        words += [joined(group, _spelling(group)) for group in groups if group]
    return words


def _glyphs(letters: list[Run]) -> list[Run]:
    """Put each vowel mark with its letter, and the letters of a ligature together."""
    glyphs: list[Run] = []
    marks = []
    for letter in letters:
        if unicodedata.combining(letter.text):
            marks.append(letter)
        elif glyphs and (letter.left, letter.right, letter.top) == (glyphs[-1].left, glyphs[-1].right, glyphs[-1].top):
            # PDFium reverses a ligature's letters along with the line.
            is_in_order = glyphs[-1].text == _LAM and letter.text in _ALEFS
            if RIGHT_TO_LEFT.match(letter.text) and not is_in_order:
                glyphs[-1].text = letter.text + glyphs[-1].text
            else:
                glyphs[-1].text += letter.text
        else:
            glyphs.append(letter)
    bases = [glyph for glyph in glyphs if not glyph.text.isspace()]
    if not bases:
        return marks
    for mark in marks:
        base = min(bases, key=lambda glyph: abs(glyph.centre - mark.centre) + abs(glyph.middle - mark.middle))
        base.text += mark.text
    return glyphs


def _spelling(glyphs: list[Run]) -> str:
    """Return the text of a word whose glyphs are given from left to right."""
    texts = [glyph.text for glyph in glyphs]
    if not RIGHT_TO_LEFT.search("".join(texts)):
        return "".join(texts)
    return "".join(_from_the_right(texts, "".join(map(_direction, texts))))


def _direction(text: str) -> str:
    """Return R for right to left, L for left to right, and N for a sign that goes with its neighbours."""
    if RIGHT_TO_LEFT.search(text):
        return "R"
    return "L" if any(map(str.isalnum, text)) else "N"


def _from_the_right(texts: list[str], directions: str) -> list[str]:
    """Reverse the texts, apart from each stretch that is read from left to right."""
    ordered = list(texts)
    for stretch in _LEFT_TO_RIGHT_STRETCH.finditer(directions):
        ordered[stretch.start() : stretch.end()] = reversed(texts[stretch.start() : stretch.end()])
    return ordered[::-1]


def in_reading_order(words: list[str], on_a_right_to_left_page: bool) -> list[str]:
    """Return a run's words, which are given from left to right, as they are read."""
    text = " ".join(words)
    if not RIGHT_TO_LEFT.search(text):
        return words
    if on_a_right_to_left_page or is_right_to_left(text):
        return _from_the_right([_stop_last(word) for word in words], _word_directions(words))
    ordered: list[str] = []
    for direction, group in groupby(words, _direction):
        stretch = list(group)
        if direction == "R":
            stretch.reverse()
        ordered += stretch
    return ordered


def _word_directions(words: list[str]) -> str:
    """Decide each word's direction.

    A number is read from the left only as part of a Latin phrase: two numbers alone follow the line.
    """
    directions = ""
    for word in words:
        direction = _direction(word)
        is_lone_number = direction == "L" and not any(map(str.isalpha, word)) and not directions.endswith("L")
        directions += "R" if is_lone_number else direction
    return directions


def _stop_last(word: str) -> str:
    """Move a stop to the end of its word.

    In a right-to-left line, the stop after a Latin word or a number is printed on its left.
    """
    if word[0] in ".,:;!?،؛؟" and _direction(word) == "L":
        return word[1:] + word[0]
    return word
