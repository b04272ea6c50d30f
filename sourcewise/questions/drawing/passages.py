"""Drawing passages from a document, each with a figure or a name in it as the answer."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from sourcewise.core.sensitive import secrets_in, without_secrets
from sourcewise.core.source import GAP, SourceText
from sourcewise.core.text import STOPWORDS, count_words, fold, one_line, words
from sourcewise.questions.drawing.drafts import Draft, is_a_short_answer, round_robin, spells
from sourcewise.questions.drawing.wording import Wording
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import PASSAGE_WORDS, passages_of, search
from sourcewise.sources.documents.splitting import sentences, shown

SENTENCE_WORDS = range(6, 61)
PASSAGES_ASKED_BACK = 3
# Such as $4,200, 3.5% or 12 million.
_FIGURE = r"[$€£¥]?(?<![\w.,-])\d++(?:[.,:/-]\d++)*+(?![A-Za-z])(?:%| (?:thousand|[mb]illion|trillion|per ?cent)\b)?"
_NAME = r"[A-ZÀ-ÞА-Я](?:['’][A-Z])?\w+"
# The rest of a name or a date, as in "Ludwig van Beethoven" or "May 5, 1821".
_CONTINUATION = rf"(?:[ -](?:(?:van|von|der?|d[aiu]|la|al|bin) )*{_NAME}| {_FIGURE}|(?<=\d), \d{{4}}\b)*"
_NUMBER_IN_UNSPACED_TEXT = r"(?<=[^\x00-\x7f])\d+(?:\.\d+)?"
_ANSWER = re.compile(rf"(?:{_FIGURE}|(?<=[\w,] ){_NAME}){_CONTINUATION}|{_NUMBER_IN_UNSPACED_TEXT}")


class _Fact(NamedTuple):
    sentence: str
    answer: str


def passage_drafts(document: Document, wording: Wording, rng: random.Random) -> Iterator[Draft]:
    """Yield drafts about a document. One fact of every passage comes before a second of any."""
    passages = passages_of([document], PASSAGE_WORDS)
    word_counts = Counter(words(document.text))

    def drafts_of(passage: Passage) -> Iterator[Draft]:
        for fact in _facts(passage, word_counts):
            yield Draft([fact.answer], partial(_worded, wording, passage, fact))

    yield from round_robin([drafts_of(passage) for passage in rng.sample(passages, len(passages))])


def _facts(passage: Passage, word_counts: Counter[str]) -> list[_Fact]:
    """Return each sentence with its rarest figure or name, rarest first: a hero's name answers too many questions."""

    def frequency(answer: str) -> int:
        return min(word_counts[word] for word in words(answer))

    secrets = [one_line(secret) for secret in secrets_in(shown(passage))]
    facts = []
    for span in sentences(passage):
        sentence = one_line(shown(span))
        if count_words(sentence) not in SENTENCE_WORDS or sentence.startswith("#"):
            continue
        if secrets_in(sentence) or any(secret in sentence for secret in secrets):
            continue
        answers = [match[0] for match in _ANSWER.finditer(sentence) if _stands_alone(match)]
        answers = [answer for answer in answers if not any(answer in secret for secret in secrets)]
        if answers:
            facts.append(_Fact(sentence, min(answers, key=frequency)))
    return sorted(facts, key=lambda fact: frequency(fact.answer))


def _stands_alone(match: re.Match[str]) -> bool:
    """Tell whether a figure or name is a whole answer. One after a sentence's first word may be part of its name."""
    answer = match[0]
    before = match.string[: match.start()].strip()
    may_be_cut = answer[0].isupper() and before.isalpha() and fold(before) not in STOPWORDS
    return not may_be_cut and fold(answer) not in STOPWORDS and is_a_short_answer([answer])


def _worded(wording: Wording, passage: Passage, fact: _Fact) -> str | None:
    """Return the model's question, if a search for it finds the passage and the model then finds the answer."""
    name = passage.document.name
    reply = wording.ask_of_passage(
        passage=SourceText(name=name, text=without_secrets(shown(passage))),
        sentence=fact.sentence,
        answer=fact.answer,
        searched=fact.sentence.replace(fact.answer, " "),
    )
    question = one_line(reply.question)
    found = search([passage.document], question)[:PASSAGES_ASKED_BACK]
    if spells(question, fact.answer) or not any(passage.overlaps(hit) for hit in found):
        return None

    found.sort(key=lambda hit: hit.start)
    passages = SourceText(name=name, text=without_secrets(GAP.join(shown(hit) for hit in found)))
    answer = wording.answer_back(passages=passages, question=question, meant=fact.answer).answer
    if not spells(answer, fact.answer):
        return None
    return question
