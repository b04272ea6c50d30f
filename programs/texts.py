"""Putting documents before a model: how much fits, and how it is laid out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

import dspy
from pydantic import Field

from sourcewise.core.source import GAP, SourceText
from sourcewise.core.text import clip
from sourcewise.lm.parts import spare_tokens
from sourcewise.lm.providers import resolve_model
from sourcewise.lm.tokens import count_tokens, is_small, window_of
from sourcewise.programs.base import Settings
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.origins import labels_of
from sourcewise.sources.documents.splitting import longest_fitting, pieces, shown

LONGEST_TITLE = 120
TOKENS_AFTER_THE_TEXT = 4
FEWEST_WORDS_CITED, MOST_WORDS_CITED = 25, 80
WORDS_OF_A_SHORT_ANSWER, WORDS_OF_A_LONG_ANSWER = 60, 200
WINDOW_TOKENS_FOR_A_WORD = 40


class TextSettings(Settings, frozen=True):
    budget: int | None = Field(None, ge=0, description="Documents: the most tokens of their text in one prompt.")
    answer_length: Literal["auto", "brief", "full"] = Field("auto", description="Documents: the length of an answer.")
    answer_words: int | None = Field(None, ge=1, le=300, description="Documents: where a local model's answer ends.")
    show_options: bool = Field(True, description="Documents: whether the model sees the choices as it reads.")
    quotes: bool = Field(False, description="Documents: whether one more call asks the model for its evidence.")


@dataclass(frozen=True)
class Reading:
    """What a model is shown of some documents. `passages` are the parts of `text` that are in the author's words."""

    documents: Sequence[Document]
    text: str
    passages: Sequence[Passage]


def tokens_in(text: str) -> int:
    return count_tokens(resolve_model(), text)


def cut_to(text: str, most_tokens: int) -> str:
    if tokens_in(text) <= most_tokens:
        return text
    return text[: longest_fitting(len(text), lambda length: tokens_in(text[:length]) <= most_tokens)]


def window() -> int:
    return window_of(resolve_model())


def answer_words(settings: TextSettings, length: str | None = None) -> int:
    """The room that is kept for an answer. In a small window the text needs it more."""
    may_be_long = (length or settings.answer_length) == "auto"
    longest = min(WORDS_OF_A_LONG_ANSWER, window() // WINDOW_TOKENS_FOR_A_WORD) * may_be_long
    return settings.answer_words or max(longest, WORDS_OF_A_SHORT_ANSWER)


def room_in(stage: dspy.Module, inputs: dict[str, Any], settings: TextSettings) -> int:
    """How many tokens of text a call can take beside its other inputs, within the budget."""
    spare = spare_tokens(stage, **inputs) - TOKENS_AFTER_THE_TEXT
    return spare if settings.budget is None else min(spare, settings.budget)


def title(first: Document, *others: Document) -> str:
    """The line that names a file to the model. A long path loses its start, since its end tells files apart."""
    name = first.name if len(first.name) <= LONGEST_TITLE else f"…{first.name[-LONGEST_TITLE:]}"
    more = f" and {len(others):,} more" if others else ""
    return f"# {name}{more}\n"


def source_text(documents: Sequence[Document], text: str) -> SourceText:
    return SourceText(name=clip(", ".join(document.name for document in documents), 200), text=text)


def in_order(documents: Sequence[Document], passages: Sequence[Passage]) -> list[Passage]:
    """The passages as they stand in the documents, with neighbours joined."""
    places = {id(document): at for at, document in enumerate(documents)}
    joined: list[Passage] = []
    for passage in sorted(passages, key=lambda each: (places[id(each.document)], each.start)):
        if joined and joined[-1].document is passage.document and joined[-1].end >= passage.start:
            passage = Passage(passage.document, joined[-1].start, max(passage.end, joined.pop().end))
        joined.append(passage)
    return joined


def citable(passages: Sequence[Passage]) -> list[Passage]:
    """The parts that `numbered` numbers, from 1. A small model is not asked to cite, so it has none."""
    return [] if is_small(resolve_model()) else [part for passage in passages for part in _parts(passage)]


def numbered(passages: Sequence[Passage]) -> list[str]:
    """Each passage as the model reads it, with a number before each part that it can cite."""
    if is_small(resolve_model()):
        return list(map(shown, passages))
    numbers = count(1)
    return ["\n".join(f"[#{next(numbers)}] {shown(part)}" for part in _parts(passage)) for passage in passages]


def _parts(passage: Passage) -> Iterator[Passage]:
    """Paragraphs, or the sentences of a long one. Short ones are joined, since each number costs tokens."""
    start, words = passage.start, 0
    for piece in pieces(passage, MOST_WORDS_CITED):
        words += piece.words
        if words >= FEWEST_WORDS_CITED or piece.end == passage.end:
            yield Passage(passage.document, start, piece.end)
            start, words = piece.end, 0


def text_of(documents: Sequence[Document], passages: Sequence[Passage]) -> str:
    parts, last, ordered = [], None, in_order(documents, passages)
    for passage, text in zip(ordered, numbered(ordered), strict=True):
        heading = f"\n\n{title(passage.document)}" if len(documents) > 1 else ""
        parts += [GAP if passage.document is last else heading, text]
        last = passage.document
    return "".join(parts).lstrip()


def read_whole(documents: Sequence[Document], most_tokens: int) -> Reading | None:
    """All of the documents, or None if that is too many tokens."""
    if sum(document.words for document in documents) > most_tokens:
        return None
    wholes = [document.whole() for document in documents]
    text = text_of(documents, wholes)
    return Reading(documents, text, wholes) if tokens_in(text) <= most_tokens else None


def first_that_fit(documents: Sequence[Document], passages: Sequence[Passage], most_tokens: int) -> list[Passage]:
    """As many of the first passages as fit, each with its headings and its table's header, in the documents' order."""

    def fit(kept: Sequence[Passage]) -> bool:
        return tokens_in(text_of(documents, kept)) <= most_tokens

    most = longest_fitting(len(passages), lambda size: fit(with_labels(passages[:size])))
    if most:
        return in_order(documents, with_labels(passages[:most]))
    # Where not even one has room for its labels, the text itself matters more.
    most = longest_fitting(len(passages), lambda size: fit(passages[:size]))
    return in_order(documents, passages[:most])


def with_labels(passages: Sequence[Passage]) -> list[Passage]:
    return [part for passage in passages for part in (*labels_of(passage), passage)]
