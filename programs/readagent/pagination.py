"""Dividing a document into pages, at pauses that the model chooses or at the page limit."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from sourcewise.core.text import clip, first_words
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.parts import Part
from sourcewise.lm.stage import Stage
from sourcewise.programs.readagent.settings import ReadAgentSettings, Room
from sourcewise.programs.readagent.storage import stored_reply
from sourcewise.programs.texts import source_text, tokens_in
from sourcewise.signatures.readagent import ChoosePause
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.splitting import pieces, shown

MOST_PAUSES_OFFERED = 5
OPENING_WORDS = 10
LONGEST_OPENING = 70


class Piece(NamedTuple):
    passage: Passage
    words: int
    tokens: int


class Paginator(Part):
    def __init__(self, settings: ReadAgentSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        self.choose = Stage(ChoosePause, f"{place}.paginate.choose")

    def forward(self, documents: list[Document], room: Room) -> Iterator[Passage]:
        """Pages are made as they are asked for, so that each is gisted while the server still holds its text."""
        for document in documents:
            yield from self._pages(document, room)

    def _pages(self, document: Document, room: Room) -> Iterator[Passage]:
        ahead: list[Piece] = []
        words = tokens = 0
        for piece in self._pieces(document, room):
            while ahead and (words + piece.words > self.settings.max_words or tokens + piece.tokens > room.page):
                taken = self._pause(ahead, piece, room)
                yield _joined(ahead[:taken])
                ahead = ahead[taken:]
                words, tokens = sum(each.words for each in ahead), sum(each.tokens for each in ahead)
            ahead.append(piece)
            words, tokens = words + piece.words, tokens + piece.tokens
        yield _joined(ahead)

    def _pieces(self, document: Document, room: Room) -> Iterator[Piece]:
        """None is so long that a page could find no pause between its least and greatest length."""
        longest = max(self.settings.max_words - self.settings.shortest_page, self.settings.max_words // 4)
        for piece in pieces(document.whole(), longest):
            yield from _within(piece, room.page // 2)

    def _pause(self, ahead: list[Piece], following: Piece, room: Room) -> int:
        """How many of the pieces make the page."""
        least = self.settings.shortest_page / self.settings.max_words
        words, tokens = accumulate(each.words for each in ahead), accumulate(each.tokens for each in ahead)
        fullness = (max(w / self.settings.max_words, t / room.page) for w, t in zip(words, tokens, strict=True))
        pauses = [count for count, share in enumerate(fullness, 1) if share >= least]
        pauses = pauses[:: -max(1, -(-len(pauses) // MOST_PAUSES_OFFERED))][::-1]
        if len(pauses) < 2 or self.settings.pagination == "uniform":
            return len(ahead)
        text, starts = shown(_joined(ahead)), [[*ahead, following][count].passage.text for count in pauses]
        openings = [
            f"{at}. {clip(first_words(each, OPENING_WORDS), LONGEST_OPENING)}" for at, each in enumerate(starts, 1)
        ]

        def ask() -> int:
            numbers = [str(at) for at in range(1, len(pauses) + 1)]
            source = source_text([following.passage.document], text)
            try:
                return int(self.choose(text=source, openings=openings, numbers=numbers).pause)
            except (*UNUSABLE_REPLY, WindowError):
                return len(pauses)

        return int(pauses[stored_reply(self.choose, [text, openings], ask) - 1])


def _joined(run: list[Piece]) -> Passage:
    return Passage(run[0].passage.document, run[0].passage.start, run[-1].passage.end)


def _within(passage: Passage, most_tokens: int) -> Iterator[Piece]:
    """Few words can be many tokens, in another script or a small window."""
    tokens, text = tokens_in(shown(passage)) + 1, passage.text
    if tokens <= most_tokens or len(text) < 2:
        yield Piece(passage, passage.words, tokens)
        return
    middle = text.rfind(" ", len(text) // 4, len(text) // 2) + 1 or len(text) // 2
    yield from _within(passage.part(0, middle), most_tokens)
    yield from _within(passage.part(middle, len(text)), most_tokens)
