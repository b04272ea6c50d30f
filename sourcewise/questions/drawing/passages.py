"""Drawing passages from a document, each with a figure or a name in it as the answer."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from sourcewise.core.sensitive import secrets_in, without_secrets
from sourcewise.core.source import GAP, SourceText
from sourcewise.core.stopwords import STOPWORDS
from sourcewise.core.text import count_words, fold, one_line, words
from sourcewise.questions.drawing.drafts import Draft, is_a_short_answer, spells
from sourcewise.questions.drawing.wording import Wording
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import PASSAGE_WORDS, passages_of, search
from sourcewise.sources.documents.splitting import sentences, shown

SENTENCE_WORDS = range(6, 61)
PASSAGES_ASKED_BACK = 3
_FIGURE = r"[$€£¥]?(?<![\w.,-])\d++(?:[.,:/-]\d++)*+(?![A-Za-z])(?:%| (?:thousand|[mb]illion|trillion|per ?cent)\b)?"
_NAME = r"[A-ZÀ-ÞА-Я](?:['’][A-Z])?\w+"
_MORE = rf"(?:[ -](?:(?:van|von|der?|d[aiu]|la|al|bin) )*{_NAME}| {_FIGURE}|(?<=\d), \d{{4}}\b)*"
_FACT = re.compile(rf"(?:{_FIGURE}|(?<=[\w,] ){_NAME}){_MORE}|(?<=[^\x00-\x7f])\d+(?:\.\d+)?")


def passage_drafts(document: Document, wording: Wording, chance: random.Random) -> Iterator[Draft]:
    """One fact of every passage comes before a second of any."""
    passages, frequency = passages_of([document], PASSAGE_WORDS), Counter(words(document.text))
    waiting: list[tuple[Passage, list[tuple[str, str]] | None]]
    waiting = [(passage, None) for passage in chance.sample(passages, len(passages))]
    for passage, left in waiting:
        facts = _facts(passage, frequency) if left is None else left
        if facts:
            sentence, answer = facts[0]
            yield Draft([answer], partial(_worded, wording, passage, sentence, answer))
            waiting.append((passage, facts[1:]))


def _facts(passage: Passage, frequency: Counter[str]) -> list[tuple[str, str]]:
    """Each sentence with its rarest figure or name, the rarest first: a hero's name answers too many questions."""

    def rarity(fact: str) -> int:
        return min(frequency[word] for word in words(fact))

    found = []
    secrets = [one_line(secret) for secret in secrets_in(shown(passage))]
    for sentence in (one_line(shown(each)) for each in sentences(passage)):
        if secrets_in(sentence) or any(secret in sentence for secret in secrets):
            continue
        facts = [each[0] for each in _FACT.finditer(sentence) if _stands_alone(each)]
        facts = [fact for fact in facts if not any(fact in secret for secret in secrets)]
        if facts and count_words(sentence) in SENTENCE_WORDS and not sentence.startswith("#"):
            found.append((sentence, min(facts, key=rarity)))
    return sorted(found, key=lambda pair: rarity(pair[1]))


def _stands_alone(fact: re.Match[str]) -> bool:
    """A name after a sentence's first word may be the rest of that word's name."""
    before = fact.string[: fact.start()].strip()
    may_be_cut = fact[0][0].isupper() and before.isalpha() and fold(before) not in STOPWORDS
    return not may_be_cut and fold(fact[0]) not in STOPWORDS and is_a_short_answer([fact[0]])


def _worded(wording: Wording, passage: Passage, sentence: str, answer: str) -> str | None:
    """The question must find its passage in the whole document, and the answer among the passages that it finds."""
    name = passage.document.name
    text = SourceText(name=name, text=without_secrets(shown(passage)))
    blanked = " ".join(sentence.split(answer))
    question = one_line(
        wording.ask_of_passage(passage=text, sentence=sentence, answer=answer, searched=blanked).question
    )
    found = search([passage.document], question)[:PASSAGES_ASKED_BACK]
    if spells(question, answer) or not any(map(passage.overlaps, found)):
        return None
    found.sort(key=lambda each: each.start)
    passages = SourceText(name=name, text=without_secrets(GAP.join(map(shown, found))))
    answered = wording.answer_back(passages=passages, question=question, meant=answer).answer
    return question if spells(answered, answer) else None
