"""Telling whether an answer that was read off a table or a graph can only have been made up."""

from collections.abc import Iterable

from sourcewise.core.text import NUMBER_WORDS, words
from sourcewise.programs.choices import TRUTH_WORDS


def is_made_up(values: Iterable[str], texts_shown: Iterable[str], question: str) -> bool:
    """Tell whether a value has a word that neither the source nor the question has.

    A count, a total, a yes or a no is worked out, so no source needs to have it.
    """
    known = {*TRUTH_WORDS, *NUMBER_WORDS, *words(question)}
    for text in texts_shown:
        known.update(words(text))
    return any(word not in known and not word.isdigit() for value in values for word in words(value))
