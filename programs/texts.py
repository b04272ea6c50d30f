"""Putting documents before a model: how much fits, and how it is laid out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import dspy
from pydantic import Field

from sourcewise.core.source import GAP, SourceText
from sourcewise.core.text import clip
from sourcewise.lm.context import QUESTION
from sourcewise.lm.module import token_budget
from sourcewise.lm.providers import count_tokens, resolve_model, window_of
from sourcewise.programs.base import Settings
from sourcewise.programs.profile import profile_of
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.origins import labels_of
from sourcewise.sources.documents.splitting import longest_fitting, pieces, shown

LONGEST_TITLE = 120
LONGEST_SOURCE_NAME = 200
TOKENS_AFTER_THE_TEXT = 4
FEWEST_WORDS_CITED = 25
MOST_WORDS_CITED = 80
WORDS_OF_A_SHORT_ANSWER = 60
WORDS_OF_A_LONG_ANSWER = 200
WINDOW_TOKENS_FOR_A_WORD = 40
WINDOWS_SENT_ON_ESCALATING = 2
"""In windows of the first model. One would not do, since another model's tokens are only estimated, and high."""


class TextSettings(Settings, frozen=True):
    """The settings of every program that answers from documents."""

    budget: int | None = Field(None, ge=0, description="Documents: the most tokens of their text in one prompt.")
    answer_length: Literal["auto", "brief", "full"] = Field("auto", description="Documents: the length of an answer.")
    answer_words: int | None = Field(None, ge=1, le=300, description="Documents: where a local model's answer ends.")
    show_options: bool = Field(True, description="Documents: whether the model sees the choices as it reads.")
    quotes: bool = Field(False, description="Documents: whether one more call asks the model for its evidence.")

    def within_budget(self, tokens: int) -> int:
        """Return this many tokens, or the budget if that is less."""
        return tokens if self.budget is None else min(tokens, self.budget)

    def with_options(self, question: str, choices: Sequence[str], separator: str = "\n") -> str:
        """Return the question as a reader sees it: followed by its choices, if those are shown."""
        return separator.join([question, *choices]) if self.show_options else question


@dataclass(frozen=True)
class Reading:
    """What a reader returns: the text that a model is to be shown of some documents."""

    documents: Sequence[Document]
    text: str
    passages: Sequence[Passage]
    """The parts of `text` that are in the author's words, and not gists."""
    steps: tuple[str, ...] = ()
    """How the text was chosen, for the answer's `steps`."""
    pages_opened: int = 0
    """How many pages of a gist memory it holds in full."""
    can_grow: bool = False
    """Whether its reader may offer more of the text, if this leaves the model unsure."""

    def with_steps(self, *steps: str) -> "Reading":
        """Return a copy with these steps after its own."""
        return replace(self, steps=(*self.steps, *steps))


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 page" and "1,200 pages"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def window() -> int:
    """Return the current model's context window, in tokens."""
    return window_of(resolve_model())


def tokens_in(text: str) -> int:
    """Count the text's tokens for the current model."""
    return count_tokens(resolve_model(), text)


def cut_to(text: str, max_tokens: int) -> str:
    """Return as much of the text's start as fits in `max_tokens` tokens."""
    if tokens_in(text) <= max_tokens:
        return text
    length = longest_fitting(len(text), lambda size: tokens_in(text[:size]) <= max_tokens)
    return text[:length]


def answer_words(settings: TextSettings, length: str | None = None) -> int:
    """Return the most words of an answer of this `length`. In a small window the text needs the space more."""
    if settings.answer_words:
        return settings.answer_words
    if (length or settings.answer_length) != "auto":
        return WORDS_OF_A_SHORT_ANSWER
    affordable = min(WORDS_OF_A_LONG_ANSWER, window() // WINDOW_TOKENS_FOR_A_WORD)
    return max(affordable, WORDS_OF_A_SHORT_ANSWER)


def text_budget(stage: dspy.Module, inputs: dict[str, Any], settings: TextSettings) -> int:
    """Return how many tokens of text a call of this stage can take beside these inputs.

    A model that one question is escalated to gets what that question needs, and not all that its window would hold.
    """
    tokens = token_budget(stage, **inputs) - TOKENS_AFTER_THE_TEXT
    first_model = QUESTION.get().first_model
    if first_model:
        tokens = min(tokens, WINDOWS_SENT_ON_ESCALATING * window_of(first_model))
    return settings.within_budget(tokens)


def title(first: Document, *others: Document) -> str:
    """Return the line that names a file to the model. A long path loses its start, since its end tells files apart."""
    name = first.name
    if len(name) > LONGEST_TITLE:
        name = f"…{name[-LONGEST_TITLE:]}"
    if others:
        name += f" and {len(others):,} more"
    return f"# {name}\n"


def source_text(documents: Sequence[Document], text: str) -> SourceText:
    """Return text from these documents as a stage's source, which comes first in its prompt."""
    names = ", ".join(document.name for document in documents)
    return SourceText(name=clip(names, LONGEST_SOURCE_NAME), text=text)


def in_order(documents: Sequence[Document], passages: Sequence[Passage]) -> list[Passage]:
    """Return the passages as they stand in the documents, with those that touch joined."""
    positions = {id(document): position for position, document in enumerate(documents)}
    joined: list[Passage] = []
    for passage in sorted(passages, key=lambda passage: (positions[id(passage.document)], passage.start)):
        previous = joined[-1] if joined else None
        if previous is not None and previous.document is passage.document and previous.end >= passage.start:
            joined[-1] = Passage(passage.document, previous.start, max(previous.end, passage.end))
        else:
            joined.append(passage)
    return joined


def with_labels(passages: Sequence[Passage]) -> list[Passage]:
    """Return each passage after the headings and the table's header that it stands under."""
    labelled: list[Passage] = []
    for passage in passages:
        labelled += [*labels_of(passage), passage]
    return labelled


def numbered(passages: Sequence[Passage]) -> list[str]:
    """Return each passage as the model reads it, with a number before each part that it can cite."""
    if not _asks_for_citations():
        return [shown(passage) for passage in passages]
    texts = []
    number = 0
    for passage in passages:
        lines = []
        for part in _citable_parts(passage):
            number += 1
            lines.append(f"[#{number}] {shown(part)}")
        texts.append("\n".join(lines))
    return texts


def citable(passages: Sequence[Passage]) -> list[Passage]:
    """Return the parts that `numbered` numbers, from 1."""
    if not _asks_for_citations():
        return []
    return [part for passage in passages for part in _citable_parts(passage)]


def text_of(documents: Sequence[Document], passages: Sequence[Passage]) -> str:
    """Return the passages as one text, in order, with each gap marked and each of several files named."""
    ordered = in_order(documents, passages)
    parts = []
    previous_document = None
    for passage, text in zip(ordered, numbered(ordered), strict=True):
        if passage.document is previous_document:
            parts.append(GAP)
        elif len(documents) > 1:
            parts.append(f"\n\n{title(passage.document)}")
        parts.append(text)
        previous_document = passage.document
    return "".join(parts).lstrip()


def read_whole(documents: Sequence[Document], max_tokens: int) -> Reading | None:
    """Return all of the documents, or None if that is too many tokens."""
    if sum(document.words for document in documents) > max_tokens:
        return None
    wholes = [document.whole() for document in documents]
    text = text_of(documents, wholes)
    if tokens_in(text) > max_tokens:
        return None
    return Reading(documents, text, wholes)


def first_that_fit(documents: Sequence[Document], passages: Sequence[Passage], max_tokens: int) -> list[Passage]:
    """Return as many of the first passages as fit, each with its labels, in the documents' order."""

    def fit(kept: Sequence[Passage]) -> bool:
        return tokens_in(text_of(documents, kept)) <= max_tokens

    count = longest_fitting(len(passages), lambda size: fit(with_labels(passages[:size])))
    if count:
        return in_order(documents, with_labels(passages[:count]))
    # Where not even one fits with its labels, the text itself matters more.
    count = longest_fitting(len(passages), lambda size: fit(passages[:size]))
    return in_order(documents, passages[:count])


def _asks_for_citations() -> bool:
    return not profile_of().evidence_by_code


def _citable_parts(passage: Passage) -> Iterator[Passage]:
    """Yield paragraphs, or the sentences of a long one. Short ones are joined, since each number costs tokens."""
    start = passage.start
    words = 0
    for piece in pieces(passage, MOST_WORDS_CITED):
        words += piece.words
        if words >= FEWEST_WORDS_CITED or piece.end == passage.end:
            yield Passage(passage.document, start, piece.end)
            start = piece.end
            words = 0
