"""Drawing passages from a document, each with a figure or a name in it as the answer."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from sourcewise.core.source import GAP, SourceText
from sourcewise.core.stopwords import STOPWORDS
from sourcewise.core.text import count_words, fold, one_line, words
from sourcewise.experiments.data.drawing.drafts import Draft, is_a_short_answer, spells
from sourcewise.experiments.data.drawing.wording import Wording
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import PASSAGE_WORDS, passages_of, search
from sourcewise.sources.documents.splitting import sentences, shown

SENTENCE_WORDS = range(6, 61)
PASSAGES_ASKED_BACK = 3
_FIGURE = r"[$€£¥]?(?<![\w.,-])\d+(?:[.,:/-]\d+)*%?"
_NAME = r"(?<=[\w,] )[A-ZÀ-ÞА-Я]\w+(?:[ -][A-ZÀ-ÞА-Я]\w+)*"
_FACT = re.compile(rf"{_FIGURE}(?![A-Za-z])|{_NAME}|(?<=[^\x00-\x7f])\d+(?:\.\d+)?")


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
    for sentence in (one_line(shown(each)) for each in sentences(passage)):
        facts = [each for each in _FACT.findall(sentence) if fold(each) not in STOPWORDS and is_a_short_answer([each])]
        if facts and count_words(sentence) in SENTENCE_WORDS:
            found.append((sentence, min(facts, key=rarity)))
    return sorted(found, key=lambda pair: rarity(pair[1]))


def _worded(wording: Wording, passage: Passage, sentence: str, answer: str) -> str | None:
    """The question must find its passage in the whole document, and the answer among the passages that it finds."""
    name, blanked = passage.document.name, " ".join(sentence.split(answer))
    inputs = {"sentence": sentence, "answer": answer, "searched": blanked}
    question = one_line(wording.ask_of_passage(passage=SourceText(name=name, text=shown(passage)), **inputs).question)
    found = search([passage.document], question)[:PASSAGES_ASKED_BACK]
    if spells(question, answer) or not any(map(passage.overlaps, found)):
        return None
    passages = SourceText(name=name, text=GAP.join(map(shown, sorted(found, key=lambda each: each.start))))
    return (
        question
        if spells(wording.answer_back(passages=passages, question=question, meant=answer).answer, answer)
        else None
    )
