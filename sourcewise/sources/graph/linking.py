"""Finding the entity that a question is about, from the question's own words."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sourcewise.core.stopwords import STOPWORDS
from sourcewise.core.text import WORD, fold, words
from sourcewise.sources.graph.graph import Graph, Name

MASK = "X"
LONGEST_NAME_IN_WORDS = 24
_BRACKETED = re.compile(r"\[([^\[\]]+)\]")
_POSSESSIVE = re.compile(r"['’]s$")


@dataclass(frozen=True)
class Link:
    """Where the question names an entity. With `candidates`, the name fits several and `nodes` holds them all."""

    question: str
    start: int
    end: int
    nodes: tuple[int, ...]
    candidates: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def mention(self) -> str:
        return self.question[self.start : self.end].strip("[]")

    @property
    def masked(self) -> str:
        """The question with the entity hidden, so that questions of one pattern look alike."""
        return f"{self.question[: self.start]}{MASK}{self.question[self.end :]}".strip()


@dataclass(frozen=True)
class _Mention:
    start: int
    end: int
    names: tuple[Name, ...]


def link(graph: Graph, question: str) -> Link | None:
    """The best-named entity in the question, if any. A name in [brackets] is taken as the entity."""
    for bracketed in _BRACKETED.finditer(question):
        if names := graph.index.named([fold(bracketed[1]) or bracketed[1]]):
            return _resolve(graph, question, _Mention(*bracketed.span(), tuple(names)))
    mentions = [mention for mention in _mentions(graph, question) if not _is_filler(question, mention)]
    if not mentions:
        return None
    schema_words = {word[:5] for relation in graph.index.relations for word in words(relation)}
    best = max(mentions, key=lambda mention: _rank(question, mention, schema_words))
    unknown = _unknown_names(question, mentions, schema_words)
    if unknown and question[best.start : best.end].islower() and all(name.name.islower() for name in best.names):
        return None  # the question is about a name that the graph lacks, and only a common word of it matched
    return _resolve(graph, question, best, _unused_names(question, best, schema_words))


def _mentions(graph: Graph, question: str) -> Iterator[_Mention]:
    found = list(WORD.finditer(question))
    spans = defaultdict(list)
    for first, opening in enumerate(found):
        for closing in found[first : first + LONGEST_NAME_IN_WORDS]:
            for end in {closing.end(), closing.start() + len(_POSSESSIVE.sub("", closing[0]))}:
                spans[fold(question[opening.start() : end])].append((opening.start(), end))
    for symbol in re.finditer(r"(?<!\S)[^\w\s?]+(?![^\s?])", question):
        spans[symbol[0]].append(symbol.span())
    names = defaultdict(list)
    for name in graph.index.named(spans):
        names[name.folded].append(name)
    for folded, named in names.items():
        for start, end in spans[folded]:
            yield _with_punctuation(question, _Mention(start, end, tuple(named)))


def _with_punctuation(question: str, mention: _Mention) -> _Mention:
    """Widen a mention to a name that the question spells in full, such as `C++` or `Airplane!`."""
    for name in sorted(mention.names, key=lambda name: -len(name.name)):
        for match in re.finditer(re.escape(name.name), question, re.IGNORECASE):
            if match.start() <= mention.start and mention.end <= match.end():
                spelled = tuple(other for other in mention.names if other.name.lower() == name.name.lower())
                return _Mention(*match.span(), spelled)
    return mention


def _is_capitalised(question: str, mention: _Mention) -> bool:
    """Whether the mention has capitals that the start of the question does not explain."""
    return any(letter.isupper() for letter in question[max(mention.start, 1) : mention.end])


def _is_filler(question: str, mention: _Mention) -> bool:
    text = question[mention.start : mention.end]
    as_stored = any(name.name == text for name in mention.names)
    return (
        bool(fold(text))
        and STOPWORDS.issuperset(words(text))
        and not (as_stored and _is_capitalised(question, mention))
    )


def _rank(question: str, mention: _Mention, schema_words: set[str]) -> tuple[bool, bool, int, int]:
    text = question[mention.start : mention.end]
    as_stored = any(name.name == text for name in mention.names)
    proper = _is_capitalised(question, mention) or (as_stored and not text.islower() and not text.isdigit())
    # "Director" or "genre" may be entities too, but in a question they usually ask for a relation.
    distinctive = any(word[:5] not in schema_words and word not in STOPWORDS for word in words(text))
    return proper, proper or distinctive, len(text) + 4 * as_stored, mention.start


def _unknown_names(question: str, mentions: list[_Mention], schema_words: set[str]) -> list[str]:
    """Capitalised words that belong to no entity."""
    return [
        word[0]
        for word in list(WORD.finditer(question))[1:]
        if word[0][0].isupper()
        and fold(word[0]) not in STOPWORDS
        and fold(word[0])[:5] not in schema_words
        and not any(mention.start <= word.start() < mention.end for mention in mentions)
    ]


def _unused_names(question: str, best: _Mention, schema_words: set[str]) -> list[str]:
    """Names and numbers beside the entity's, as in "Alien 3" where the graph has only Alien."""
    numbers = [found[0] for found in re.finditer(r"\b\d+\b", question) if not best.start <= found.start() < best.end]
    return [*_unknown_names(question, [best], schema_words), *numbers]


def _resolve(graph: Graph, question: str, mention: _Mention, unused: Sequence[str] = ()) -> Link:
    text = question[mention.start : mention.end].strip("[]")
    # People type names in lower case too, so only capitals say which of two spellings is meant.
    names = [name for name in mention.names if name.name == text and not text.islower()] or list(mention.names)
    labels = {name.node: graph.index.label(name.node) for name in names}
    labels = {node: label for node, label in labels.items() if fold(label) == fold(text)} or labels
    asked = set(words(question)) - STOPWORDS
    most_shared = max(len(asked.intersection(words(label))) for label in labels.values())
    labels = {node: label for node, label in labels.items() if len(asked.intersection(words(label))) == most_shared}
    candidates = tuple(sorted(labels.values())) if len(set(map(fold, labels.values()))) > 1 else ()
    ignored = (f"The question was taken to be about {text!r}; {' '.join(unused)!r} was not looked up.",)
    return Link(question, mention.start, mention.end, tuple(labels), candidates, ignored if unused else ())
