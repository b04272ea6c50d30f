"""ReadAgent's pagination: dividing a document into pages, at pauses that the model chooses or at the page limit."""

import math
from collections.abc import Iterator
from statistics import median_low
from typing import NamedTuple

from sourcewise.core.text import clip, first_words
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.module import Module
from sourcewise.lm.stage import Stage
from sourcewise.programs.profile import profile_of
from sourcewise.programs.readagent.settings import ReadAgentSettings, TokenLimits
from sourcewise.programs.readagent.storage import stored_reply
from sourcewise.programs.texts import source_text, tokens_in
from sourcewise.signatures.readagent import ChoosePause
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.splitting import pieces, shown

MOST_PAUSES_OFFERED = 5
OPENING_WORDS = 10
LONGEST_OPENING = 70


class Piece(NamedTuple):
    """A paragraph, or a part of a long one, with its size. A page can end only between two pieces."""

    passage: Passage
    words: int
    tokens: int


class Paginator(Module):
    """Cuts documents into pages of between `min_words` and `max_words` words."""

    def __init__(self, settings: ReadAgentSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        self.choose = Stage(ChoosePause, f"{place}.paginate.choose")

    def forward(self, documents: list[Document], limits: TokenLimits) -> Iterator[Passage]:
        """Yield the pages one at a time, so that each is gisted while the server still holds its text."""
        for document in documents:
            pending: list[Piece] = []
            words = 0
            tokens = 0
            for piece in self._pieces(document, limits):
                # When the next piece would overfill the page, end it at a pause, and resume from there.
                while pending and (
                    words + piece.words > self.settings.max_words or tokens + piece.tokens > limits.page
                ):
                    pause = self._choose_pause(pending, piece, limits)
                    yield _joined(pending[:pause])
                    pending = pending[pause:]
                    words = sum(left.words for left in pending)
                    tokens = sum(left.tokens for left in pending)
                pending.append(piece)
                words += piece.words
                tokens += piece.tokens
            # The tail is the last page, with no call.
            yield _joined(pending)

    def _pieces(self, document: Document, limits: TokenLimits) -> Iterator[Piece]:
        """Yield pieces short enough that every page has a pause between its least and its greatest length."""
        most_words = max(self.settings.max_words - self.settings.shortest_page, self.settings.max_words // 4)
        for passage in pieces(document.whole(), most_words):
            yield from _split_to_fit(passage, limits.page // 2)

    def _choose_pause(self, pending: list[Piece], next_piece: Piece, limits: TokenLimits) -> int:
        """Return how many of the pending pieces make the page."""
        pauses = self._possible_pauses(pending, limits)
        if len(pauses) < 2 or self.settings.pagination == "uniform":
            return len(pending)

        text = shown(_joined(pending))
        all_pieces = [*pending, next_piece]
        openings = []
        for number, pause in enumerate(pauses, 1):
            opening = first_words(all_pieces[pause].passage.text, OPENING_WORDS)
            openings.append(f"{number}. {clip(opening, LONGEST_OPENING)}")

        stored = stored_reply(self.choose, [text, openings])
        chosen: int | None = stored.load()
        if chosen is None:
            if self.settings.pagination == "auto" and profile_of(self.choose).pages_by_length:
                return median_low(pauses)
            chosen = self._choose_opening(next_piece.passage.document, text, openings)
            stored.save(chosen)
        return pauses[chosen - 1]

    def _possible_pauses(self, pending: list[Piece], limits: TokenLimits) -> list[int]:
        """Return a few places, as counts of pieces, where the page would be long enough. They end with the last."""
        least_fullness = self.settings.shortest_page / self.settings.max_words
        pauses = []
        words = 0
        tokens = 0
        for count, piece in enumerate(pending, 1):
            words += piece.words
            tokens += piece.tokens
            if max(words / self.settings.max_words, tokens / limits.page) >= least_fullness:
                pauses.append(count)
        if not pauses:
            return []
        stride = math.ceil(len(pauses) / MOST_PAUSES_OFFERED)
        first = (len(pauses) - 1) % stride
        return pauses[first::stride]

    def _choose_opening(self, document: Document, text: str, openings: list[str]) -> int:
        """Return the number of the opening that starts the next page: the last, if the model cannot say."""
        numbers = [str(number) for number in range(1, len(openings) + 1)]
        try:
            return int(self.choose(text=source_text([document], text), openings=openings, numbers=numbers).pause)
        except (*UNUSABLE_REPLY, WindowError):
            return len(openings)


def _joined(run: list[Piece]) -> Passage:
    return Passage(run[0].passage.document, run[0].passage.start, run[-1].passage.end)


def _split_to_fit(passage: Passage, max_tokens: int) -> Iterator[Piece]:
    """Halve the passage until each piece fits. Few words can be many tokens, in another script or a small window."""
    text = passage.text
    tokens = tokens_in(shown(passage)) + 1
    if tokens <= max_tokens or len(text) < 2:
        yield Piece(passage, passage.words, tokens)
        return
    middle = len(text) // 2
    space = text.rfind(" ", len(text) // 4, middle)
    if space >= 0:
        middle = space + 1
    yield from _split_to_fit(passage.part(0, middle), max_tokens)
    yield from _split_to_fit(passage.part(middle, len(text)), max_tokens)
