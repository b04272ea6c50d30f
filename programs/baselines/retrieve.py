"""The retrieval baseline: search for passages, and answer from the best of them in the document's own order."""

from contextlib import nullcontext
from typing import Any

from pydantic import Field

from sourcewise.core.answer import Answer
from sourcewise.core.text import fold
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import warn
from sourcewise.lm.module import Module
from sourcewise.lm.stage import Stage
from sourcewise.lm.streaming import without_streaming_the_answer
from sourcewise.programs.base import Program
from sourcewise.programs.documents import TextAnswerer
from sourcewise.programs.searching import RankingSettings, in_turn, ranked
from sourcewise.programs.texts import Reading, counted, first_that_fit, read_whole, source_text, text_of, window
from sourcewise.signatures.documents import NOT_FOUND, SearchAgain
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import passages_of

SMALLEST_DEFAULT_BUDGET = 2000
SHARE_OF_THE_WINDOW = 0.25
MOST_TOKENS_IN_A_WORD = 4


class RetrieveSettings(RankingSettings, frozen=True):
    """The settings of a search, and how often it is tried."""

    searches: int = Field(3, ge=1, le=10, description="The most searches, while the text that was read has no answer.")


class Retriever(Module):
    """Answers from the passages that a search finds, and searches again while they hold no answer."""

    def __init__(self, settings: RetrieveSettings, answer: TextAnswerer) -> None:
        super().__init__()
        self.settings = settings
        self.answer = answer
        self.search_again = Stage(SearchAgain, "document.search_again")

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        """Search, read the best passages that fit, and answer from them."""
        max_tokens = self._token_budget(question, choices)
        whole = read_whole(documents, max_tokens)
        if whole:
            reading = whole.with_steps("Read the whole text, since it fits the budget")
            direct_answer: Answer = self.answer(reading, question, choices)
            return direct_answer

        found = self.search(documents, self.settings.with_options(question, choices, " "), max_tokens)
        further_queries: list[str] = []
        already_read: list[Passage] = []
        steps: list[str] = []
        while True:
            passages = first_that_fit(documents, found, max_tokens)
            if not passages:
                warn("No passage fitted beside the question, so the model saw none of the text.")
            already_read += passages
            words = sum(passage.words for passage in passages)
            steps.append(f"Retrieved {words:,} words from {counted(len(passages), 'place')}")
            reading = Reading(documents, text_of(documents, passages), passages, tuple(steps))

            # What has been streamed cannot be taken back for the answer of a further search.
            with without_streaming_the_answer() if self.settings.searches > 1 else nullcontext():
                answer: Answer = self.answer(reading, question, choices)
            if answer.status == "answered":
                return answer

            query = self._next_query(reading, question, further_queries)
            if not query:
                return answer
            unread = _unread(self._ranked(documents, query, max_tokens), already_read)
            if not unread:
                return answer
            # A third of the budget stays with what was read, which may hold one half of the answer.
            found = in_turn(unread[::2], found, unread[1::2])
            further_queries.append(query)
            steps.append(f"Found no answer there, and searched for {query!r}")

    def search(self, documents: list[Document], query: str, max_tokens: int) -> list[Passage]:
        """Return passages of a size that suits `max_tokens`, the best first."""
        found = self._ranked(documents, query, max_tokens)
        if found:
            return found
        warn("No passage shares a word with the question, so the opening was read.")
        return passages_of(documents, self._passage_words(max_tokens))

    def _ranked(self, documents: list[Document], query: str, max_tokens: int) -> list[Passage]:
        return ranked(documents, query, self.settings, self._passage_words(max_tokens))

    def _token_budget(self, question: str, choices: list[str]) -> int:
        """Return how many tokens to retrieve: the setting `budget`, or a share of the window, if that many fit."""
        available = self.answer.token_budget(question, choices)
        if self.settings.budget is not None:
            return available
        return min(available, max(SMALLEST_DEFAULT_BUDGET, int(window() * SHARE_OF_THE_WINDOW)))

    def _passage_words(self, max_tokens: int) -> int:
        """Return the setting `passage_words`, halved until one passage is sure to fit."""
        words = self.settings.passage_words
        while words > 1 and words * MOST_TOKENS_IN_A_WORD > max_tokens:
            words //= 2
        return words

    def _next_query(self, reading: Reading, question: str, further_queries: list[str]) -> str:
        """Return the model's next search; or nothing, if no more are allowed or it has no new one."""
        searches_made = len(further_queries) + 1
        if searches_made >= self.settings.searches or not reading.passages:
            return ""
        text = source_text(reading.documents, reading.text)
        try:
            query: str = self.search_again(text=text, question=question, searched_already=further_queries).search or ""
        except (*UNUSABLE_REPLY, WindowError):
            return ""
        useless = {fold(earlier) for earlier in [NOT_FOUND, question, *further_queries]}
        return "" if fold(query) in useless else query


def _unread(found: list[Passage], already_read: list[Passage]) -> list[Passage]:
    return [passage for passage in found if not any(read.holds(passage) for read in already_read)]


class Retrieve(Program):
    """The `retrieve` program."""

    name = "retrieve"
    settings_type = RetrieveSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = Retriever(self.settings, TextAnswerer(self.settings))
