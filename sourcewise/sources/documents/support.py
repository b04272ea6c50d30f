"""Finding the sentences that bear an answer out. Evidence is cut from the document, so it cannot be made up."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from sourcewise.core.text import NUMBER_WORDS, WORD, words
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.numerals import spelled_numbers
from sourcewise.sources.documents.search import search, telling_terms
from sourcewise.sources.documents.splitting import pieces, sentences

MOST_SENTENCES = 3
LONGEST_SENTENCE_WORDS = 80
PASSAGES_SEARCHED = 8
QUESTION_WEIGHT = 0.5
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|s|ly|y|ies|ied)$")
_UNITS = "|".join(word for word, value in NUMBER_WORDS.items() if 0 < value < 10)
_TENS = "|".join(word for word, value in NUMBER_WORDS.items() if value >= 20)
_SPELLED = re.compile(rf"\b(?:(?:{_TENS})[ -](?:{_UNITS})|(?!one\b)(?:{'|'.join(NUMBER_WORDS)}))\b", re.IGNORECASE)
_VERDICTS = {"yes", "true", "false"}


def terms(text: str) -> set[str]:
    """Return a text's uncommon words without their endings, so that "forged" meets "forges"."""
    return {_ENDING.sub("", term)[:7] if term.isalpha() else term for term in telling_terms(_in_digits(text))}


def answer_terms(answer: str, question: str) -> set[str]:
    """Return the terms that an answer adds to its question; or, where it only picks among the question's, those."""
    own = terms(answer)
    added = own - terms(question)
    return (added or own) - _VERDICTS


def supporting(passages: Sequence[Passage], question: str, answer: str) -> list[Passage]:
    """Return up to three sentences that between them hold the answer's words, the best first. Rare words count more."""
    held: dict[Passage, set[str]] = {}
    for passage in passages:
        for sentence in sentences(passage):
            for piece in pieces(sentence, LONGEST_SENTENCE_WORDS):
                held[piece] = _held_by(piece.text)
    frequency = Counter(term for found in held.values() for term in found)
    asked = terms(question)
    wanted = answer_terms(answer, question) or set(asked)

    def weight(shared: set[str]) -> float:
        return math.fsum(math.log(1 + len(held) / frequency[term]) for term in shared)

    def score(sentence: Passage) -> float:
        return weight(held[sentence] & wanted) + QUESTION_WEIGHT * weight(held[sentence] & asked)

    chosen: list[Passage] = []
    while len(chosen) < MOST_SENTENCES:
        fewest_terms = 2 if chosen else 1  # after the first, one stray word is not worth a sentence
        candidates = [sentence for sentence, found in held.items() if len(found & wanted) >= fewest_terms]
        if not candidates:
            break
        best = max(candidates, key=score)
        chosen.append(best)
        wanted -= held[best]
    return chosen


def supporting_anywhere(documents: Sequence[Document], question: str, answer: str) -> list[Passage]:
    """Search whole documents for the sentences that bear an answer out."""
    return supporting(search(documents, f"{answer} {question}")[:PASSAGES_SEARCHED], question, answer)


def coverage(passages: Sequence[Passage], question: str, answer: str) -> float:
    """Return the share of the answer's own words that these passages hold."""
    wanted = answer_terms(answer, question)
    if not wanted:
        return 1.0
    held = _held_by(" ".join(passage.text for passage in passages))
    return len(wanted & held) / len(wanted)


def lacks_a_figure(passages: Sequence[Passage], question: str, answer: str) -> bool:
    """Tell whether the answer brings in a number that these passages do not have."""
    text = " ".join([question, *(passage.text for passage in passages)])
    missing = _figures(answer) - _figures(text)
    return bool(missing) and not missing <= spelled_numbers(text)


def _held_by(text: str) -> set[str]:
    return terms(text) | spelled_numbers(text)


def _figures(text: str) -> set[str]:
    return set(filter(str.isdecimal, words(_in_digits(text)))) - {"1"}


def _in_digits(text: str) -> str:
    """Write numbers in plain digits, so that "twenty-five" meets 25, and 1,200 or 1.200 meets 1200.

    A lone "one" is too often no number.
    """
    plain = re.sub(r"(?<=\d)[,.](?=\d{3})", "", text)
    return _SPELLED.sub(lambda found: str(sum(NUMBER_WORDS.get(word, 0) for word in words(found[0]))), plain)


def find_quote(passages: Sequence[Passage], quote: str) -> Passage | None:
    """Return where the quoted words stand, in that order; case, punctuation and spacing aside."""
    wanted = words(quote)
    if not wanted:
        return None
    for passage in passages:
        if " ".join(wanted) not in " ".join(words(passage.text)):
            continue
        found = []
        spans = []
        for match in WORD.finditer(passage.text):
            for word in words(match[0]):
                found.append(word)
                spans.append(match)
        for first, word in enumerate(found):
            last = first + len(wanted) - 1
            if word == wanted[0] and found[first : last + 1] == wanted:
                return passage.part(spans[first].start(), spans[last].end())
    return None
