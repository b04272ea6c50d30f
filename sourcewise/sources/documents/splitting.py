"""Dividing text at its natural seams. The parts always cover it exactly once and in order."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from sourcewise.core.text import COUNTED_WORD, UNSPACED, one_line
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.outline import SHORTEST_WRAPPED_LINE

LONGEST_WRAPPED_LINE = 130
_CLOSERS = "\"'”’»)\\]」』*_"
_LINE_END = re.compile(r"\n\s*(?=\S)")
_FINISHED = re.compile(rf"[.!?:。！？…][{_CLOSERS}]*$")
# A heading, an item of a list, a speaker's turn or a row of a table.
_OWN_LINE = re.compile(
    r"[#|]|[-*•] |\d{1,3}[.)] |\[?\d\d?:\d\d|[^\W\da-z][\w.'-]*(?: [^\Wa-z][\w.'-]*){0,3}[:：]|.* \| "
)
_SENTENCE_END = re.compile(
    rf"(?<!\b[A-Z])(?<!\b[DMS][rst])(?<!\bMrs)(?<!\bMme)(?<!\bNo)[.!?…][{_CLOSERS}]*\s+(?=[^\sa-z])"
    rf"|[。！？][{_CLOSERS}]*\s*(?=[^\s{_CLOSERS}])"
)
_WRAP_IN_UNSPACED = re.compile(rf"(?<=[{UNSPACED}，。、])\n(?=[{UNSPACED}])")


def paragraphs(passage: Passage) -> list[Passage]:
    """Divide a passage into its paragraphs."""
    return _cut(passage, _paragraph_starts(passage.text))


def sentences(passage: Passage) -> list[Passage]:
    """Divide a passage into its sentences."""
    found = []
    for paragraph in paragraphs(passage):
        starts = [end.end() for end in _SENTENCE_END.finditer(paragraph.text)]
        found += _cut(paragraph, starts)
    return found


def pieces(passage: Passage, most_words: int) -> Iterator[Passage]:
    """Yield a passage's paragraphs; but sentences of one that is too long, and runs of words of a sentence that is."""
    for paragraph in paragraphs(passage):
        parts = [paragraph] if paragraph.words <= most_words else sentences(paragraph)
        for piece in parts:
            starts = [word.start() for word in COUNTED_WORD.finditer(piece.text)]
            yield from _cut(piece, starts[most_words::most_words])


def chunks(passage: Passage, most_words: int) -> Iterator[Passage]:
    """Yield runs of whole pieces, each as long as `most_words` allows."""
    start = passage.start
    words = 0
    for piece in pieces(passage, most_words):
        if words + piece.words > most_words:
            yield Passage(passage.document, start, piece.start)
            start = piece.start
            words = 0
        words += piece.words
    yield Passage(passage.document, start, passage.end)


def longest_fitting(most: int, fits: Callable[[int], bool]) -> int:
    """Return the greatest size up to `most` that fits, or 0. Small sizes are tried first, as they are cheaper."""
    fitting = 0
    tried = 1
    while fitting < most:
        tried = min(most, tried * 4)
        if not fits(tried):
            break
        fitting = tried
    else:
        return fitting
    too_large = tried
    while too_large - fitting > 1:
        middle = (fitting + too_large) // 2
        if fits(middle):
            fitting = middle
        else:
            too_large = middle
    return fitting


def shown(passage: Passage) -> str:
    """Return the text as a model reads it: a paragraph a line, with no hard wraps or padding."""
    lines = (one_line(_WRAP_IN_UNSPACED.sub("", paragraph.text)) for paragraph in paragraphs(passage))
    return "\n".join(filter(None, lines))


def _cut(passage: Passage, starts: Iterable[int]) -> list[Passage]:
    edges = [0, *starts, passage.end - passage.start]
    return [passage.part(start, end) for start, end in pairwise(edges)]


def _paragraph_starts(text: str) -> Iterator[int]:
    """Yield where each paragraph but the first starts: after any line end that does not look like a hard wrap."""
    previous = len(text) - len(text.lstrip())
    for gap in _LINE_END.finditer(text, previous, len(text.rstrip())):
        line = text[previous : gap.start()].rstrip()
        following = text[gap.end() : gap.end() + LONGEST_WRAPPED_LINE]
        previous = gap.end()
        is_full = SHORTEST_WRAPPED_LINE <= len(line.encode(errors="replace")) <= LONGEST_WRAPPED_LINE
        runs_on = following[0].islower() and not _FINISHED.search(line[-8:])
        if gap[0].count("\n") > 1 or _OWN_LINE.match(following) or not (is_full or runs_on):
            yield gap.end()
