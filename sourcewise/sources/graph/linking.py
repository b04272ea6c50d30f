"""Finding the entity that a question is about, from the question's own words."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sourcewise.core.text import STOPWORDS, WORD, fold, words
from sourcewise.sources.graph.fuzzy import near_names
from sourcewise.sources.graph.graph import TYPE, VALUE, Graph, Index, Step
from sourcewise.sources.graph.mentions import (
    Mention,
    Vocabulary,
    best_mention,
    exact_mentions,
    near_mention,
    unknown_words,
)
from sourcewise.sources.graph.secrets import safe_label

MASK = "X"
MOST_NAMESAKES_NAMED = 3
MOST_TYPES_NAMED = 2
WHOLE_NUMBER = re.compile(r"\b\d+\b")
_BRACKETED = re.compile(r"\[(?P<name>[^\[\]]+)\](?:\((?P<key>\S+)\))?")
_WORD_BEFORE = re.compile(r"(\w+) $")
_WORD_AFTER = re.compile(r" (\w+)")
_SEQUEL_NUMBER = re.compile(r"\d\d?")


class NearName(NamedTuple):
    """Words of a question that are not a name in the graph, and the names that are like them."""

    written: str
    stored: tuple[str, ...]

    def warnings(self) -> list[str]:
        """Return what to say once the words are taken for a stored name."""
        if len(self.stored) > 1 or _is_inflected(self.written, self.stored[0]):
            return []
        return [f"The graph has no {self.written!r}; it was taken to mean {self.stored[0]!r}."]


class Namesake(NamedTuple):
    """A node that has the linked entity's name, and was passed over."""

    description: str
    steps: frozenset[Step]


@dataclass(frozen=True)
class Link:
    """Where the question names an entity, and the nodes that it names."""

    question: str
    start: int
    end: int
    nodes: tuple[int, ...]
    candidates: tuple[str, ...] = ()
    """If the name fits several entities equally well, a description of each. `nodes` then holds them all."""
    near: NearName | None = None
    """Set if the question may mean something that the graph lacks."""
    unused: tuple[str, ...] = ()
    """The question's other names and numbers."""
    is_sure: bool = True
    """False where the mention may be an everyday word that happens to name something."""
    namesakes: tuple[Namesake, ...] = ()

    @property
    def mention(self) -> str:
        """The entity's name as the question writes it."""
        return _BRACKETED.sub(r"\g<name>", self.question[self.start : self.end])

    @property
    def masked(self) -> str:
        """The question with the entity hidden, so that questions of one pattern look alike."""
        return f"{self.question[: self.start]}{MASK}{self.question[self.end :]}".strip()

    def warnings_after(self, step: Step | None) -> list[str]:
        """Return the link's warnings, given the first relation that was followed, if any.

        A namesake is worth a warning if it has that relation too, or if none was followed.
        """
        warnings = []
        if self.near and self.near.written == self.mention:
            warnings += self.near.warnings()
        rivals = [namesake.description for namesake in self.namesakes if step is None or step in namesake.steps]
        if rivals:
            warnings.append(f"{self.mention!r} could also mean {'; '.join(rivals[:MOST_NAMESAKES_NAMED])}.")
        return warnings


def link(graph: Graph, question: str) -> Link | None:
    """Return the best-named entity in the question, if any. `[name]`, or `[words](node id)`, settles which is meant."""
    bracketed = _bracketed_link(graph, question)
    if bracketed:
        return bracketed

    vocabulary = Vocabulary(graph)
    mentions = exact_mentions(graph, question)
    best = best_mention(mentions, vocabulary)
    unknown = unknown_words(question, mentions, vocabulary)
    if best is None or unknown or not vocabulary.stands_out(best):
        near = near_mention(graph, question, vocabulary, unknown)
        if near and (best is None or best.is_common_word or near.contains(best)):
            return _resolve(graph, near, _unused_names(near, mentions, unknown))
    if best is None or (unknown and best.is_common_word):
        return None  # the question is about a name that the graph lacks, and at most a common word of it matched

    entity = _resolve(graph, best, _unused_names(best, mentions, unknown))
    longer = _longer_name(best, unknown)
    if longer != entity.mention:
        return replace(entity, near=NearName(longer, _labels(graph, entity.nodes)))
    return entity


def other_link(graph: Graph, first: Link) -> Link | None:
    """Return the best-named entity besides the first, if the question surely names one."""
    question = first.question
    blank = " " * len(question[first.start : first.end])
    other = link(graph, question[: first.start] + blank + question[first.end :])
    if other is None or not other.is_sure:
        return None
    return replace(other, question=question, unused=(first.mention,))


def plain_names(graph: Graph, entity: Link) -> list[str]:
    """Return the question's lower-case words that name a node, as "active" may. Most are only everyday words."""
    mentions = exact_mentions(graph, entity.masked)
    return list(dict.fromkeys(mention.text for mention in mentions if mention.text.islower()))


def nodes_named(graph: Graph, name: str) -> tuple[int, ...]:
    """Return the nodes with this name, or else with the one most like it. A label counts before an alias."""
    folded = fold(name)
    matches = graph.index.named([folded or name]) or near_names(graph.index, folded)
    nodes = list(dict.fromkeys(match.node for match in matches))
    labelled = [node for node in nodes if fold(graph.index.label(node)) == folded]
    return tuple(labelled or nodes)


def near_name(graph: Graph, name: str) -> NearName | None:
    """Return the names that `nodes_named` would take this one for, unless the graph has the name itself."""
    if graph.index.named([fold(name) or name]):
        return None
    nodes = nodes_named(graph, name)
    if not nodes:
        return None
    return NearName(name, _labels(graph, nodes))


def _bracketed_link(graph: Graph, question: str) -> Link | None:
    for match in _BRACKETED.finditer(question):
        nodes = graph.index.keyed(match["key"] or match["name"])
        if nodes:
            return Link(question, match.start(), match.end(), tuple(nodes))
        names = graph.index.named([fold(match["name"]) or match["name"]])
        if names:
            return _resolve(graph, Mention(question, match.start(), match.end(), tuple(names)))
    return None


def _labels(graph: Graph, nodes: Sequence[int]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(safe_label(graph.index, node) for node in nodes))


def _longer_name(mention: Mention, unknown: list[str]) -> str:
    """Return the mention with a word beside it that may make it another name, as in "South Sudan" or "Alien 3"."""
    start = mention.start
    end = mention.end
    before = _WORD_BEFORE.search(mention.question, 0, start)
    if before and before[1] in unknown:
        start = before.start()
    after = _WORD_AFTER.match(mention.question, end)
    if after and (after[1] in unknown or _SEQUEL_NUMBER.fullmatch(after[1])):
        end = after.end()
    return mention.question[start:end]


def _is_inflected(text: str, label: str) -> bool:
    """Return whether `text` is only a shorter form of the label, as "Beatle" is of "The Beatles"."""
    text_words = set(words(text)) - STOPWORDS
    label_words = set(words(label)) - STOPWORDS
    return label_words in (text_words, {f"{word}s" for word in text_words})


def _unused_names(topic: Mention, mentions: list[Mention], unknown: list[str]) -> list[str]:
    """Return the other entities and numbers, and a word that may be part of the name, as in "Alien Nation"."""
    question = topic.question
    beside = WORD.findall(question[: topic.start])[-1:] + WORD.findall(question[topic.end :])[:1]
    names = [word for word in unknown if word in beside]

    others = [mention for mention in mentions if mention.end <= topic.start or topic.end <= mention.start]
    for mention in others:
        is_inside_another = any(other != mention and other.contains(mention) for other in others)
        if mention.is_capitalised and not is_inside_another:
            names.append(mention.text)

    for number in WHOLE_NUMBER.finditer(question):
        if not topic.start <= number.start() < topic.end:
            names.append(number[0])
    return list(dict.fromkeys(names))


def _resolve(graph: Graph, mention: Mention, unused: Sequence[str] = ()) -> Link:
    """Link a mention to those of its nodes that the rest of the question fits best."""
    index = graph.index
    text = mention.text.strip("[]")
    as_stored = [name for name in mention.names if name.name == text]
    # People type names in lower case too, so only capitals say which of two spellings is meant.
    names = as_stored if as_stored and not text.islower() else list(mention.names)
    descriptions = _descriptions(index, [name.node for name in names])
    nodes = _best_fitting(index, mention, descriptions, {name.folded for name in names})

    candidates: tuple[str, ...] = ()
    namesakes = []
    if _are_one_entity(index, nodes):
        for node, description in descriptions.items():
            if fold(description) != fold(descriptions[nodes[0]]):
                namesakes.append(Namesake(description, frozenset(index.steps_at(node))))
    else:
        candidates = _candidates(index, nodes, descriptions)
    return Link(
        mention.question,
        mention.start,
        mention.end,
        tuple(nodes),
        candidates=candidates,
        near=None if mention.is_exact else NearName(text, _labels(graph, nodes)),
        unused=tuple(unused),
        is_sure=bool(as_stored) or mention.is_capitalised or mention.text.startswith("["),
        namesakes=tuple(namesakes),
    )


def _descriptions(index: Index, nodes: list[int]) -> dict[int, str]:
    """Describe each node by its label, with its types if it has namesakes. Plain values give way to entities."""
    nodes = list(dict.fromkeys(nodes))
    entities = [node for node in nodes if index.node(node).kind != VALUE]
    nodes = entities or nodes
    if len(nodes) == 1:
        return {nodes[0]: index.label(nodes[0])}
    return {node: _label_with_types(index, node) for node in nodes}


def _label_with_types(index: Index, node: int) -> str:
    label = index.label(node)
    types = [index.label(other) for other in index.neighbours(node, TYPE)]
    unnamed_types = [name for name in types if fold(name) not in fold(label)]
    if not unnamed_types:
        return label
    return f"{label} ({', '.join(unnamed_types[:MOST_TYPES_NAMED])})"


def _best_fitting(index: Index, mention: Mention, descriptions: dict[int, str], folded_names: set[str]) -> list[int]:
    """Return the nodes whose descriptions share most words with the question. A label counts before an alias."""
    question = mention.question
    labelled = {node for node in descriptions if fold(index.label(node)) in folded_names}
    if labelled:
        # "Which albums did The Beatles release?" is not about "The Beatles (album)", but "the album The Beatles" is.
        context = [*words(question[: mention.start])[-1:], *words(mention.text), *words(question[mention.end :])[:2]]
    else:
        context = words(question)
    context_words = set(context) - STOPWORDS

    fit = {}
    for node, description in descriptions.items():
        fit[node] = (len(context_words.intersection(words(description))), node in labelled)
    best = max(fit.values())
    return [node for node in descriptions if fit[node] == best]


def _are_one_entity(index: Index, nodes: list[int]) -> bool:
    """Return whether the nodes count as one. Those with only a name, and the same one but for case, do."""
    identities = {index.node(node).key or fold(index.label(node)) for node in nodes}
    return len(identities) == 1


def _candidates(index: Index, nodes: list[int], descriptions: dict[int, str]) -> tuple[str, ...]:
    """Return a description of each node, with its id where nothing else tells it apart."""
    counts = Counter(descriptions[node] for node in nodes)
    candidates = []
    for node in nodes:
        description = descriptions[node]
        if counts[description] > 1:
            description += f" [{index.node(node).key}]"
        candidates.append(description)
    return tuple(sorted(candidates))
