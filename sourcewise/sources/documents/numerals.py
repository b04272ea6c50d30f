"""The numbers that an English text spells out, which an answer may give in digits."""

import re
from itertools import groupby

from sourcewise.core.text import NUMBER_WORDS, words

LONGEST_RUN = 20
_IRREGULAR = {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
ORDINALS = {re.sub("y$", "ie", word) + "th": value for word, value in NUMBER_WORDS.items()} | _IRREGULAR
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_VALUES = NUMBER_WORDS | ORDINALS | _SCALES
_AND = re.compile(rf"\b({'|'.join(_SCALES)}) and\b", re.IGNORECASE)


def spelled_numbers(text: str) -> set[str]:
    """Return a text's spelled numbers in digits: 206 for "two hundred and six", and 21 for "twenty-first" or "21st"."""
    found = set(re.findall(r"\b(\d+)(?:st|nd|rd|th)\b", text))
    for is_a_number, run in groupby(words(_AND.sub(r"\1", text)), key=lambda word: word in _VALUES):
        if is_a_number:
            found.add(str(_value(list(run)[:LONGEST_RUN])))
    return found


def _value(run: list[str]) -> int:
    total = 0
    group = 0
    for word in run:
        if word == "hundred":
            group = max(group, 1) * 100
        elif word in _SCALES:
            total += max(group, 1) * _SCALES[word]
            group = 0
        else:
            group += _VALUES[word]
    return total + group
