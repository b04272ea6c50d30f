"""Finding the entity that a question is about, from the question's own words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sourcewise.core.stopwords import STOPWORDS
from sourcewise.core.text import WORD, fold, name_words, words
from sourcewise.sources.graph.fuzzy import near_names
from sourcewise.sources.graph.graph import TYPE, VALUE, Graph, Name, Step
from sourcewise.sources.graph.secrets import safe_label

MASK = "X"
LONGEST_NAME_IN_WORDS = 24
LONGEST_NEAR_NAME_IN_WORDS = 5
MOST_WORDS_SEARCHED = 30
_BRACKETED = re.compile(r"\[([^\[\]]+)\](?:\((\S+)\))?")
_NAME_BEFORE = re.compile(r"\b[A-Z]\w+ $")
_NAME_AFTER = re.compile(r" [A-Z\d]")
_POSSESSIVE = re.compile(r"['’]s$")
_WORD_BEFORE = re.compile(r"(\w+) $")
_WORD_AFTER = re.compile(r" (\w+)")
_SEQUEL_NUMBER = re.compile(r"\d\d?")


class NearName(NamedTuple):
    """Words of a question that are not a name in the graph, and the names that are like them."""

    written: str
    stored: tuple[str, ...]

    def warnings(self) -> list[str]:
        """What to say once the words are taken for a stored name."""
        if len(self.stored) > 1 or _is_inflected(self.written, self.stored[0]):
            return []
        return [f"The graph has no {self.written!r}; it was taken to mean {self.stored[0]!r}."]


@dataclass(frozen=True)
class Link:
    """Where the question names an entity. With `candidates`, the name fits several and `nodes` holds them all."""

    question: str
    start: int
    end: int
    nodes: tuple[int, ...]
    candidates: tuple[str, ...] = ()
    near: NearName | None = None
    """Set if the question may mean something that the graph lacks."""
    unused: tuple[str, ...] = ()
    """The question's other names and numbers."""
    is_sure: bool = True
    """False where the mention may be an everyday word that happens to name something."""
    namesakes: tuple[tuple[str, frozenset[Step]], ...] = ()
    """Other nodes of that name, each described and with its relations."""

    def warnings_after(self, step: Step | None) -> list[str]:
        """A namesake is worth a warning if it has the relation that was followed too, or if none was."""
        rivals = [name for name, steps in self.namesakes if step is None or step in steps][:3]
        warnings = self.near.warnings() if self.near and self.near.written == self.mention else []
        if rivals:
            warnings.append(f"{self.mention!r} could also mean {'; '.join(rivals)}.")
        return warnings

    @property
    def mention(self) -> str:
        return _BRACKETED.sub(r"\1", self.question[self.start : self.end])

    @property
    def masked(self) -> str:
        """The question with the entity hidden, so that questions of one pattern look alike."""
        return f"{self.question[: self.start]}{MASK}{self.question[self.end :]}".strip()


@dataclass(frozen=True)
class _Mention:
    start: int
    end: int
    names: tuple[Name, ...]
    is_exact: bool = True


def link(graph: Graph, question: str) -> Link | None:
    """The best-named entity in the question, if any. `[name]`, or `[words](node id)`, settles which is meant."""
    for bracketed in _BRACKETED.finditer(question):
        if nodes := graph.index.keyed(bracketed[2] or bracketed[1]):
            return Link(question, *bracketed.span(), tuple(nodes))
        if names := graph.index.named([fold(bracketed[1]) or bracketed[1]]):
            return _resolve(graph, question, _Mention(*bracketed.span(), tuple(names)))
    mentions = list(_mentions(graph, question))
    schema_words = {word[:5] for relation in graph.index.relations for word in name_words(relation)}
    best = max(mentions, key=lambda mention: _rank(question, mention, schema_words), default=None)
    unknown = _unknown_names(question, mentions, schema_words)
    is_common_word = best is None or (
        _text(question, best).islower() and all(name.name.islower() for name in best.names)
    )
    if best is None or unknown or not _rank(question, best, schema_words)[1]:
        near = _nearest_mention(graph, question, schema_words, must_hold=unknown)
        if near and (is_common_word or best is None or _holds(near, best)):
            return _resolve(graph, question, near, _unused_names(question, near, mentions, unknown))
    if best is None or (unknown and is_common_word):
        return None  # the question is about a name that the graph lacks, and at most a common word of it matched
    entity = _resolve(graph, question, best, _unused_names(question, best, mentions, unknown))
    longer = _longer_name(question, best, unknown)
    if longer != entity.mention:
        return replace(entity, near=NearName(longer, _labels(graph, entity.nodes)))
    return entity


def other_link(graph: Graph, first: Link) -> Link | None:
    """The best-named entity besides the first, if the question surely names one."""
    question = first.question
    other = link(graph, f"{question[: first.start]}{' ' * (first.end - first.start)}{question[first.end :]}")
    return replace(other, question=question, unused=(first.mention,)) if other and other.is_sure else None


def plain_names(graph: Graph, entity: Link) -> list[str]:
    """The question's lower-case words that name a node, as "active" may. Most are only everyday words."""
    texts = (_text(entity.masked, each) for each in _mentions(graph, entity.masked))
    return list(dict.fromkeys(filter(str.islower, texts)))


def nodes_named(graph: Graph, name: str) -> tuple[int, ...]:
    """The nodes with this name, or else with the one most like it."""
    names = graph.index.named([fold(name) or name]) or near_names(graph.index, fold(name))
    nodes = list(dict.fromkeys(each.node for each in names))
    return tuple([node for node in nodes if fold(graph.index.label(node)) == fold(name)] or nodes)


def near_name(graph: Graph, name: str) -> NearName | None:
    """The names that `nodes_named` would take this one for, unless the graph has the name itself."""
    if graph.index.named([fold(name) or name]):
        return None
    nodes = nodes_named(graph, name)
    return NearName(name, _labels(graph, nodes)) if nodes else None


def _labels(graph: Graph, nodes: Sequence[int]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(safe_label(graph.index, node) for node in nodes))


def _longer_name(question: str, mention: _Mention, unknown: list[str]) -> str:
    """The mention with a word beside it that may make it another name, as in "South Sudan" or "Alien 3"."""
    start = mention.start
    end = mention.end
    before = _WORD_BEFORE.search(question, 0, start)
    if before and before[1] in unknown:
        start = before.start()
    after = _WORD_AFTER.match(question, end)
    if after and (after[1] in unknown or _SEQUEL_NUMBER.fullmatch(after[1])):
        end = after.end()
    return question[start:end]


def _is_inflected(text: str, label: str) -> bool:
    """Whether `text` is only a shorter form of the label, as "Beatle" is of "The Beatles"."""
    own, theirs = (set(words(each)) - STOPWORDS for each in (text, label))
    return own == theirs or {f"{word}s" for word in own} == theirs


def _text(question: str, mention: _Mention) -> str:
    return question[mention.start : mention.end]


def _nearest_mention(graph: Graph, question: str, schema_words: set[str], must_hold: list[str]) -> _Mention | None:
    """The longest run of words that is a misspelt or partial name."""
    found = list(WORD.finditer(question))[:MOST_WORDS_SEARCHED]
    telling = [word for word in found if fold(word[0]) not in STOPWORDS and fold(word[0])[:5] not in schema_words]
    spans = [
        (first.start(), last.end())
        for first in telling
        for last in telling
        if 0 <= found.index(last) - found.index(first) < LONGEST_NEAR_NAME_IN_WORDS
    ]
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        # "Michael Jordan" must not become Michael Mann by losing the word that tells them apart.
        cuts_a_name = _NAME_BEFORE.search(question[1:start]) or _NAME_AFTER.match(question[end:])
        if cuts_a_name or (must_hold and not any(word in question[start:end] for word in must_hold)):
            continue
        if names := near_names(graph.index, fold(question[start:end])):
            return _Mention(start, end, tuple(names), is_exact=False)
    return None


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
            mention = _with_punctuation(question, _Mention(start, end, tuple(named)))
            if not _is_filler(question, mention):
                yield mention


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
    text = _text(question, mention)
    as_stored = any(name.name == text for name in mention.names)
    return (
        bool(fold(text))
        and STOPWORDS.issuperset(words(text))
        and not (as_stored and _is_capitalised(question, mention))
    )


def _rank(question: str, mention: _Mention, schema_words: set[str]) -> tuple[bool, bool, int, int]:
    text = _text(question, mention)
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


def _unused_names(question: str, best: _Mention, mentions: list[_Mention], unknown: list[str]) -> list[str]:
    """Other entities and numbers, and a capitalised word that may be part of the name, as in "Alien Nation"."""
    numbers = [found[0] for found in re.finditer(r"\b\d+\b", question) if not best.start <= found.start() < best.end]
    beside = [*WORD.findall(question[: best.start])[-1:], *WORD.findall(question[best.end :])[:1]]
    apart = [each for each in mentions if each.end <= best.start or best.end <= each.start]
    outermost = (each for each in apart if not any(other != each and _holds(other, each) for other in apart))
    others = [_text(question, each) for each in outermost if _is_capitalised(question, each)]
    return list(dict.fromkeys([*(word for word in unknown if word in beside), *others, *numbers]))


def _holds(outer: _Mention, inner: _Mention) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def _resolve(graph: Graph, question: str, mention: _Mention, unused: Sequence[str] = ()) -> Link:
    """Of the nodes that go by the mentioned name, keep those that the rest of the question fits best."""
    index, text = graph.index, _text(question, mention).strip("[]")
    # People type names in lower case too, so only capitals say which of two spellings is meant.
    names = [name for name in mention.names if name.name == text and not text.islower()] or list(mention.names)
    nodes = list(dict.fromkeys(name.node for name in names))
    nodes = [node for node in nodes if index.node(node).kind != VALUE] or nodes
    matched = {name.folded for name in names}
    has_exact_label = any(fold(index.label(node)) in matched for node in nodes)
    # "Which albums did The Beatles release?" is not about "The Beatles (album)", but "the album The Beatles" is.
    beside = [*words(question[: mention.start])[-1:], *words(text), *words(question[mention.end :])[:2]]
    asked = set(beside if has_exact_label else words(question)) - STOPWORDS
    namesakes = nodes
    described = {node: _description(graph, node) if len(nodes) > 1 else index.label(node) for node in nodes}
    fits = {
        node: (len(asked.intersection(words(description))), fold(index.label(node)) in matched)
        for node, description in described.items()
    }
    nodes = [node for node in nodes if fits[node] == max(fits.values())]
    # Nodes that have only a name, and the same one but for case, are taken together.
    is_one = len({index.node(node).key or fold(index.label(node)) for node in nodes}) == 1
    repeated = Counter(described[node] for node in nodes)
    candidates = [described[node] + f" [{index.node(node).key}]" * (repeated[described[node]] > 1) for node in nodes]
    apart = (node for node in namesakes if is_one and fold(described[node]) != fold(described[nodes[0]]))
    others = tuple((described[node], frozenset(index.steps_at(node))) for node in apart)
    near = None if mention.is_exact else NearName(text, _labels(graph, nodes))
    as_stored = any(name.name == text for name in mention.names)
    is_sure = as_stored or _is_capitalised(question, mention) or question[mention.start] == "["
    rivals = () if is_one else tuple(sorted(candidates))
    return Link(question, mention.start, mention.end, tuple(nodes), rivals, near, tuple(unused), is_sure, others)


def _description(graph: Graph, node: int) -> str:
    """A node's label, with its type if that tells it from its namesakes."""
    label = graph.index.label(node)
    types = [graph.index.label(other) for other in graph.index.neighbours(node, TYPE)]
    new = [name for name in types if fold(name) not in fold(label)]
    return f"{label} ({', '.join(new[:2])})" if new else label
