"""The retrieval baseline: search for passages, and answer from the best of them in the document's own order."""

from typing import Any, Literal

from pydantic import Field

from sourcewise.core.answer import Answer
from sourcewise.lm.embedders import most_similar
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import Part
from sourcewise.programs.base import Program
from sourcewise.programs.documents import TextAnswerer
from sourcewise.programs.texts import Reading, TextSettings, first_that_fit, text_of
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import PASSAGE_WORDS, passages_of, search
from sourcewise.sources.documents.splitting import shown

DEFAULT_BUDGET = 2000
MOST_TOKENS_IN_A_WORD = 4


class RetrieveSettings(TextSettings, frozen=True):
    search: Literal["bm25", "embeddings"] = Field("bm25", description="How passages are found.")
    passage_words: int = Field(PASSAGE_WORDS, ge=10, le=3000, description="The most words in a passage.")


class Retriever(Part):
    def __init__(self, settings: RetrieveSettings, answer: TextAnswerer) -> None:
        super().__init__()
        self.settings = settings
        self.answer = answer

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        last = self.answer.last_step(question, choices)
        reading = self.read(documents, question, choices, last.room)
        words = sum(passage.words for passage in reading.passages)
        steps = [f"Retrieved {words:,} words from {len(reading.passages):,} place{'s' * (len(reading.passages) != 1)}"]
        if not reading.passages:
            warn("No passage fitted beside the question, so the model saw none of the text.")
        return last.answer(reading, steps)

    def read(self, documents: list[Document], question: str, choices: list[str], room: int) -> Reading:
        room = min(room, DEFAULT_BUDGET) if self.settings.budget is None else room
        query = " ".join([question, *(choices if self.settings.show_options else ())])
        passage_words = self.settings.passage_words
        while passage_words > 1 and passage_words * MOST_TOKENS_IN_A_WORD > room:
            passage_words //= 2
        kept = first_that_fit(documents, self._ranked(documents, query, passage_words), room)
        return Reading(documents, text_of(documents, kept), kept)

    def _ranked(self, documents: list[Document], query: str, passage_words: int) -> list[Passage]:
        if self.settings.search == "bm25":
            if not (found := search(documents, query, passage_words)):
                warn("No passage shares a word with the question, so the opening was read.")
            return found or passages_of(documents, passage_words)
        passages = passages_of(documents, passage_words)
        return [passages[at] for at in most_similar([shown(passage) for passage in passages], query)]


class Retrieve(Program):
    name = "retrieve"
    settings_type = RetrieveSettings
    default_optimizer = "labels"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = Retriever(self.settings, TextAnswerer(self.settings))
