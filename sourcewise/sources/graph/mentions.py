"""Finding the places where a question's words name nodes of a graph, exactly or nearly."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sourcewise.core.text import STOPWORDS, WORD, fold, name_words, words
from sourcewise.sources.graph.fuzzy import near_names
from sourcewise.sources.graph.graph import Graph, Name

LONGEST_NAME_IN_WORDS = 24
LONGEST_NEAR_NAME_IN_WORDS = 5
MOST_WORDS_SEARCHED = 30
STEM_LENGTH = 5
STORED_SPELLING_BONUS = 4
"""How many characters of length a mention gains in rank by being spelled just as it is stored."""
_NAME_BEFORE = re.compile(r"\b[A-Z]\w+ $")
_NAME_AFTER = re.compile(r" [A-Z\d]")
_POSSESSIVE = re.compile(r"['’]s$")
_SYMBOLS = re.compile(r"(?<!\S)[^\w\s?]+(?![^\s?])")

Span = tuple[int, int]


@dataclass(frozen=True)
class Mention:
    """A part of a question, and the names in the graph that it fits."""

    question: str
    start: int
    end: int
    names: tuple[Name, ...]
    is_exact: bool = True

    @property
    def text(self) -> str:
        return self.question[self.start : self.end]

    @property
    def is_as_stored(self) -> bool:
        """Whether it is spelled just as one of the names is, capitals and all."""
        return any(name.name == self.text for name in self.names)

    @property
    def is_capitalised(self) -> bool:
        """Whether it has capitals that the start of the question does not explain."""
        return any(letter.isupper() for letter in self.question[max(self.start, 1) : self.end])

    @property
    def is_proper(self) -> bool:
        """Whether it is written as a proper name."""
        return self.is_capitalised or (self.is_as_stored and not self.text.islower() and not self.text.isdigit())

    @property
    def is_common_word(self) -> bool:
        """Whether both the question and the graph write it in lower case."""
        return self.text.islower() and all(name.name.islower() for name in self.names)

    def contains(self, other: "Mention") -> bool:
        """Return whether `other` lies within this mention."""
        return self.start <= other.start and other.end <= self.end


class Vocabulary:
    """The words of a graph's relations. "Director" may name a node too, but in a question it usually asks for one."""

    def __init__(self, graph: Graph) -> None:
        self._stems = {word[:STEM_LENGTH] for relation in graph.index.relations for word in name_words(relation)}

    def is_distinctive(self, folded_word: str) -> bool:
        """Return whether a word is neither a stop word nor like a word of a relation."""
        return folded_word not in STOPWORDS and folded_word[:STEM_LENGTH] not in self._stems

    def stands_out(self, mention: Mention) -> bool:
        """Return whether a mention is a proper name, or has a distinctive word."""
        return mention.is_proper or any(map(self.is_distinctive, words(mention.text)))


def exact_mentions(graph: Graph, question: str) -> list[Mention]:
    """Return every run of the question's words that is a name in the graph, whatever its case."""
    spans = _spans_by_wording(question)
    names_by_wording = defaultdict(list)
    for name in graph.index.named(spans):
        names_by_wording[name.folded].append(name)

    mentions = []
    for wording, names in names_by_wording.items():
        for start, end in spans[wording]:
            mention = _with_punctuation(Mention(question, start, end, tuple(names)))
            if not _is_filler(mention):
                mentions.append(mention)
    return mentions


def best_mention(mentions: list[Mention], vocabulary: Vocabulary) -> Mention | None:
    """Return the mention most likely to be the topic: a proper name, else a distinctive one, else the longest."""

    def rank(mention: Mention) -> tuple[bool, bool, int, int]:
        length = len(mention.text)
        if mention.is_as_stored:
            length += STORED_SPELLING_BONUS
        return mention.is_proper, vocabulary.stands_out(mention), length, mention.start

    return max(mentions, key=rank, default=None)


def unknown_words(question: str, mentions: list[Mention], vocabulary: Vocabulary) -> list[str]:
    """Return the capitalised words that belong to no mention."""
    unknown = []
    for match in list(WORD.finditer(question))[1:]:
        word = match[0]
        is_mentioned = any(mention.start <= match.start() < mention.end for mention in mentions)
        if word[0].isupper() and vocabulary.is_distinctive(fold(word)) and not is_mentioned:
            unknown.append(word)
    return unknown


def near_mention(graph: Graph, question: str, vocabulary: Vocabulary, unknown: list[str]) -> Mention | None:
    """Return the longest run of words that is a misspelt or partial name. It must hold one of `unknown`, if any."""
    spans = _distinctive_spans(question, vocabulary)
    for start, end in sorted(spans, key=lambda span: span[1] - span[0], reverse=True):
        text = question[start:end]
        # "Michael Jordan" must not become Michael Mann by losing the word that tells them apart.
        if _NAME_BEFORE.search(question[1:start]) or _NAME_AFTER.match(question[end:]):
            continue
        if unknown and not any(word in text for word in unknown):
            continue
        names = near_names(graph.index, fold(text))
        if names:
            return Mention(question, start, end, tuple(names), is_exact=False)
    return None


def _spans_by_wording(question: str) -> dict[str, list[Span]]:
    """Return the places that could hold a name, by their folded text. Each is tried without a possessive too."""
    matches = list(WORD.finditer(question))
    spans = defaultdict(list)
    for position, first in enumerate(matches):
        for last in matches[position : position + LONGEST_NAME_IN_WORDS]:
            without_possessive = last.start() + len(_POSSESSIVE.sub("", last[0]))
            for end in {last.end(), without_possessive}:
                spans[fold(question[first.start() : end])].append((first.start(), end))
    for symbols in _SYMBOLS.finditer(question):
        spans[symbols[0]].append(symbols.span())
    return spans


def _distinctive_spans(question: str, vocabulary: Vocabulary) -> Iterator[Span]:
    """Yield each short run of words that starts and ends with a distinctive one."""
    matches = list(WORD.finditer(question))[:MOST_WORDS_SEARCHED]
    positions = [position for position, match in enumerate(matches) if vocabulary.is_distinctive(fold(match[0]))]
    for first in positions:
        for last in positions:
            if 0 <= last - first < LONGEST_NEAR_NAME_IN_WORDS:
                yield matches[first].start(), matches[last].end()


def _with_punctuation(mention: Mention) -> Mention:
    """Widen a mention to a name that the question spells in full, such as `C++` or `Airplane!`."""
    for name in sorted(mention.names, key=lambda name: len(name.name), reverse=True):
        for match in re.finditer(re.escape(name.name), mention.question, re.IGNORECASE):
            if match.start() <= mention.start and mention.end <= match.end():
                spelled = tuple(other for other in mention.names if other.name.lower() == name.name.lower())
                return Mention(mention.question, match.start(), match.end(), spelled)
    return mention


def _is_filler(mention: Mention) -> bool:
    """Return whether a mention has only stop words, and is not written as a title, as "The Who" is."""
    if mention.is_as_stored and mention.is_capitalised:
        return False
    return bool(fold(mention.text)) and STOPWORDS.issuperset(words(mention.text))
