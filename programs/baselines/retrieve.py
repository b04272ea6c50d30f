"""The retrieval baseline: search for passages, and answer from the best of them in the document's own order."""

from contextlib import suppress
from typing import Any

from pydantic import Field

from sourcewise.core.answer import Answer
from sourcewise.core.text import fold
from sourcewise.lm.context import STREAMED_ANSWER
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import Part
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import Program
from sourcewise.programs.documents import TextAnswerer
from sourcewise.programs.searching import RankingSettings, in_turn, ranked
from sourcewise.programs.texts import Reading, first_that_fit, read_whole, source_text, text_of, window
from sourcewise.signatures.documents import NOT_FOUND, SearchAgain
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import passages_of

SMALLEST_DEFAULT_BUDGET = 2000
SHARE_OF_THE_WINDOW = 0.25
MOST_TOKENS_IN_A_WORD = 4


class RetrieveSettings(RankingSettings, frozen=True):
    searches: int = Field(3, ge=1, le=10, description="The most searches, while the text that was read has no answer.")


class Retriever(Part):
    def __init__(self, settings: RetrieveSettings, answer: TextAnswerer) -> None:
        super().__init__()
        self.settings = settings
        self.answer = answer
        self.search_again = Stage(SearchAgain, "document.search_again")

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        last = self.answer.last_step(question, choices)
        room, query = self._budget(last.room), " ".join([question, *(choices if self.settings.show_options else ())])
        if whole := read_whole(documents, room):
            return last.answer(whole, ["Read the whole text, since it fits the budget"])
        found, queries, seen, steps = self.search(documents, query, room), list[str](), list[Passage](), list[str]()
        while True:
            kept = first_that_fit(documents, found, room)
            if not kept:
                warn("No passage fitted beside the question, so the model saw none of the text.")
            reading, seen = Reading(documents, text_of(documents, kept), kept), [*seen, *kept]
            steps.append(_described(reading))
            # What has been streamed cannot be taken back for the answer of a further search.
            with STREAMED_ANSWER.set_to(STREAMED_ANSWER.get() if self.settings.searches == 1 else None):
                answer = last.answer(reading, list(steps))
            if answer.status == "answered" or not (query := self._next_query(reading, question, queries)):
                return answer
            new = [each for each in self._ranked(documents, query, room) if not any(old.holds(each) for old in seen)]
            if not new:
                return answer
            # A third of the room stays with what was read, which may hold one half of the answer.
            found = in_turn(new[::2], found, new[1::2])
            queries.append(query)
            steps.append(f"Found no answer there, and searched for {query!r}")

    def search(self, documents: list[Document], query: str, room: int) -> list[Passage]:
        """Passages of a size that suits the room, the best first."""
        if not (found := self._ranked(documents, query, room)):
            warn("No passage shares a word with the question, so the opening was read.")
        return found or passages_of(documents, self._passage_words(room))

    def _ranked(self, documents: list[Document], query: str, room: int) -> list[Passage]:
        return ranked(documents, query, self.settings, self._passage_words(room))

    def _budget(self, room: int) -> int:
        by_default = max(SMALLEST_DEFAULT_BUDGET, int(window() * SHARE_OF_THE_WINDOW))
        return min(room, by_default) if self.settings.budget is None else room

    def _passage_words(self, room: int) -> int:
        words = self.settings.passage_words
        while words > 1 and words * MOST_TOKENS_IN_A_WORD > room:
            words //= 2
        return words

    def _next_query(self, reading: Reading, question: str, queries: list[str]) -> str:
        if len(queries) + 1 < self.settings.searches and reading.passages:
            with suppress(*UNUSABLE_REPLY, WindowError):
                text = source_text(reading.documents, reading.text)
                query: str = self.search_again(text=text, question=question, searched_already=queries).search or ""
                return "" if fold(query) in map(fold, [NOT_FOUND, question, *queries]) else query
        return ""


def _described(reading: Reading) -> str:
    words, places = sum(passage.words for passage in reading.passages), len(reading.passages)
    return f"Retrieved {words:,} words from {places:,} place{'s' * (places != 1)}"


class Retrieve(Program):
    name = "retrieve"
    settings_type = RetrieveSettings
    default_optimizer = "labels"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = Retriever(self.settings, TextAnswerer(self.settings))
