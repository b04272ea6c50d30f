"""Whether a program read the part of a document that holds the answer."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import Any

from sourcewise.core.text import NUMBER_WORDS, STOPWORDS, WORD, words
from sourcewise.scoring.examples import gold_of
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import search
from sourcewise.sources.documents.splitting import sentences
from sourcewise.sources.documents.support import (
    MOST_SENTENCES,
    PASSAGES_SEARCHED,
    answer_terms,
    coverage,
    find_quote,
    supporting_anywhere,
    terms,
)
from sourcewise.sources.opening import open_sources

LEAST_COVERAGE = 0.6
LEAST_SHARE_OF_THE_QUESTION = 0.5
TERMS_THAT_ARE_NO_ACCIDENT = 3
DIGITS_THAT_ARE_NO_ACCIDENT = 3
LONGEST_NUMBER_WORD = 12
_NUMBER_WORD = "|".join([*NUMBER_WORDS, "hundred", "thousand", "million", "billion"])
_NUMBER_BEFORE = re.compile(rf"(\d[.,:/]|\b({_NUMBER_WORD})[ -])\Z", re.IGNORECASE)
_NUMBER_AFTER = re.compile(rf"[.,:/]\d| ?[¼½¾]|[ -]({_NUMBER_WORD}|and a (half|quarter))\b", re.IGNORECASE)


def documents_of(example: Any) -> list[Document]:
    """Return those of a question's sources that are documents."""
    return [source for source in open_sources(example["source"]) if isinstance(source, Document)]


def gold_passages(example: Any) -> list[Passage]:
    """Return the example's own spans; else the sentences that state a gold answer word for word, if any do."""
    documents = documents_of(example)
    if example.get("spans"):
        return [Passage(documents[0], start, end) for start, end in example["spans"]]
    for answer in gold_of(example):
        passages = stating(documents, example["question"], answer)
        if passages:
            return passages
    return []


def stating(documents: list[Document], question: str, answer: str) -> list[Passage]:
    """Return the sentences that have the answer word for word, and that are about what the question asks.

    An answer's words turn up by chance, and a small number most of all. So the less that they tell, the more of the
    question's own words must stand beside them.
    """
    own_terms = answer_terms(answer, question)
    if not documents or not own_terms:
        return []
    asked = terms(question) - terms(answer)
    found = {}
    for sentence, context in _sentences_quoting(documents, question, answer):
        found[sentence] = (_share_held(asked, sentence), _share_held(asked, context))
    if not found:
        return []

    best = max(found.values(), key=sum)
    in_the_sentence, nearby = best
    if _tells_little(own_terms):
        is_sure = in_the_sentence > LEAST_SHARE_OF_THE_QUESTION
    else:
        is_the_only_place = len(found) == 1 and (nearby > 0 or len(own_terms) >= TERMS_THAT_ARE_NO_ACCIDENT)
        is_sure = is_the_only_place or nearby >= LEAST_SHARE_OF_THE_QUESTION
    passages = [sentence for sentence, shares in found.items() if shares == best]
    return passages if is_sure and len(passages) <= MOST_SENTENCES else []


def holding(documents: list[Document], question: str, answer: str) -> list[Passage]:
    """Return sentences to show beside an answer in a demonstration. They may put it in other words."""
    stated = stating(documents, question, answer)
    if stated or not documents or _tells_little(answer_terms(answer, question)):
        return stated
    passages = supporting_anywhere(documents, question, answer)
    if coverage(passages, question, answer) < LEAST_COVERAGE:
        return []
    return passages


def look_up_recall(example: Any, prediction: Any, trace: Any = None) -> float | None:
    """Return the share of the gold passages that were at least partly read, or None if none is known."""
    read = prediction.get("read")
    if read is None:
        return None
    gold = gold_passages(example)
    if not gold:
        return None
    return sum(was_read(passage, read) for passage in gold) / len(gold)


def was_read(passage: Passage, read: list[dict[str, Any]]) -> bool:
    """Return whether any span that was read overlaps the passage."""
    name = passage.document.name
    return any(span["source"] == name and span["start"] < passage.end and passage.start < span["end"] for span in read)


def was_read_whole(documents: list[Document], read: list[dict[str, Any]]) -> bool:
    """Return whether the spans that were read leave out no word of the documents."""
    for document in documents:
        position = 0
        spans = sorted((span["start"], span["end"]) for span in read if span["source"] == document.name)
        for start, end in [*spans, (len(document.text), 0)]:
            if WORD.search(document.text, position, start):
                return False
            position = max(position, end)
    return True


def _tells_little(own_terms: set[str]) -> bool:
    """Tell whether an answer adds nothing to its question but a small number, or nothing at all."""
    return all(term.isdecimal() and len(term) < DIGITS_THAT_ARE_NO_ACCIDENT for term in own_terms)


def _sentences_quoting(documents: list[Document], question: str, answer: str) -> Iterator[tuple[Passage, Passage]]:
    """Yield each sentence that a search finds with the answer's words in order, and it with its neighbours."""
    wanted = " ".join(dropwhile(STOPWORDS.__contains__, words(answer))) or answer
    for passage in search(documents, f"{answer} {question}")[:PASSAGES_SEARCHED]:
        parts = sentences(passage)
        for position, sentence in enumerate(parts):
            quote = find_quote([sentence], wanted)
            if quote and not _is_part_of_a_number(quote):
                first = parts[max(position - 1, 0)]
                last = parts[min(position + 1, len(parts) - 1)]
                yield sentence, Passage(sentence.document, first.start, last.end)


def _is_part_of_a_number(quote: Passage) -> bool:
    """Tell whether the text goes on with the quote's number, as 6.5, 1,006 and "six and a half" do with six."""
    if not all(term.isdecimal() for term in terms(quote.text)):
        return False
    text = quote.document.text
    before = text[max(quote.start - LONGEST_NUMBER_WORD, 0) : quote.start]
    return bool(_NUMBER_BEFORE.search(before) or _NUMBER_AFTER.match(text, quote.end))


def _share_held(wanted: set[str], passage: Passage) -> float:
    return len(wanted & terms(passage.text)) / max(len(wanted), 1)
