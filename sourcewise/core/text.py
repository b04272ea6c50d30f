"""Words: finding and counting them, comparing them without regard to case or accents, and showing text safely."""

import re
import unicodedata
from itertools import islice

_COMMONEST = """
a about after all also an and any are as at be been before both but by can could did do does each find for from get give
had has have he her him his how i if in into is it its list many me more most much my name no not of on one or other our
s same she show so some tell than that the their them then there these they this those to up us was we were what whats
when where which who whom whose why will with would you your
"""
STOPWORDS = frozenset(_COMMONEST.split())
"""English words that are too common to identify anything."""

_SMALL = """
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
nineteen
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
}

UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
"""Chinese and Japanese characters: those scripts have no spaces, so each character counts as a word."""

_LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f])"
WORD = re.compile(rf"[{UNSPACED}]|{_LETTER}+(?:['’]{_LETTER}+)*")
COUNTED_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]{{1,40}}")
"""What a length in words counts. A long run with no space counts as several, so that any text can be divided."""

WARNING = "Warning:"
"""Starts each note of a run that is a reason to doubt its score. Stored runs hold it, so it must not change."""

_ASCII_WORD = re.compile(r"[a-z0-9]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PLURAL = re.compile(r"(?<=\w\w)ies$|(?<=ss|ch|sh)es$|(?<=\w\w[^s])s$")
_SINGULAR = re.compile(r"(?<!men)(?<!sk)(?<![cg]p)us$|(?<![ak]p)(?<!tax)is$")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKUP = str.maketrans({"<": "&lt;", "|": "\\|", "[": "\\[", "`": "\\`", "*": "\\*", "~": "\\~", "\\": "\\\\"})
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")
_DROPPED = re.compile("[\u0300-\u036f'’]")


def words(text: str) -> list[str]:
    """Return the words of `text`, in lower case, with no accents or apostrophes."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower().replace("'", ""))
    return [_DROPPED.sub("", unicodedata.normalize("NFKD", word)).casefold() for word in WORD.findall(text)]


def count_words(text: str) -> int:
    """Return the length of a text in words."""
    return len(COUNTED_WORD.findall(text))


def first_words(text: str, count: int) -> str:
    """Return the first `count` words of a text, on one line."""
    end = max((word.end() for word in islice(COUNTED_WORD.finditer(text), count)), default=0)
    return one_line(text[:end])


def fold(text: str) -> str:
    """Return one spelling for all texts that differ only in case, accents, punctuation or spacing."""
    return " ".join(words(text))


def spelled_words(name: str) -> list[str]:
    """Return the words of a name such as `Song_releaseYears`."""
    return words(_CAMEL_HUMP.sub(" ", name))


def name_words(name: str) -> list[str]:
    """Return the words of a name, without plural endings."""
    return [_PLURAL.sub(_singular_ending, word) for word in spelled_words(name)]


def _singular_ending(plural: re.Match[str]) -> str:
    return "y" if plural[0] == "ies" else ""


def singular_name(name: str) -> str:
    """Return a name as a question words it. Words like "status" and "analysis" are singular already."""
    singular = []
    for word in spelled_words(name):
        if not _SINGULAR.search(word):
            word = _PLURAL.sub(_singular_ending, word)
        singular.append(word)
    return " ".join(singular) or name


def stems(text: str) -> set[str]:
    """Return the first letters of each uncommon word, so that "directed_by", "directedBy" and "director" meet."""
    return {word.removesuffix("s")[:4] for word in spelled_words(text) if word not in STOPWORDS}


def one_line(text: str) -> str:
    """Return the text with a single space for each run of white space."""
    return " ".join(text.split())


def printable(text: str) -> str:
    """Return the text without the control characters that a terminal would obey."""
    return _UNPRINTABLE.sub("\ufffd", text)


def as_markdown(text: str) -> str:
    """Return Markdown that shows `text`, and loads or links to nothing."""
    return printable(one_line(text)).translate(_MARKUP)


def well_formed(text: str) -> str:
    """Return the text without the halves of surrogate pairs that JSON can carry, and UTF-8 cannot."""
    return _HALF_A_PAIR.sub("\ufffd", text)


def clip(text: str, length: int) -> str:
    """Shorten a text to `length` characters, of which the last is then an ellipsis."""
    return text if len(text) <= length else f"{text[: length - 1]}…"
