"""Shortening one page, or the gists of one section."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from sourcewise.core.progress import progress
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, count_words, first_words, one_line, words
from sourcewise.lm.context import BYPASS_CACHE
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.parts import Part, stage_in
from sourcewise.lm.providers import concurrently
from sourcewise.lm.stage import Stage, retry_config
from sourcewise.programs.readagent.memory import Page
from sourcewise.programs.readagent.settings import ReadAgentSettings, Room
from sourcewise.programs.readagent.storage import stored_reply
from sourcewise.programs.texts import cut_to, source_text, tokens_in
from sourcewise.signatures.readagent import Gist, ShortenPage
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.splitting import shown

SHORTEST_GIST_WORDS = 20
TOKENS_IN_A_WORD = 2.5


class Shortened(NamedTuple):
    gist: str
    is_stand_in: bool


class Gister(Part):
    def __init__(self, settings: ReadAgentSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        # Every page gets the same demonstrations, and pays for them, so there are few.
        signature = ShortenPage if settings.gist_style == "shortened" else Gist
        self.shorten = Stage(
            signature, f"{place}.gist.shorten", shows=("excerpt", "most_words"), matches=(), k=min(settings.demos, 2)
        )

    def forward(self, text: str, room: Room, share: float | None = None) -> Shortened:
        """A gist that is shorter than `text`, and within the room for one, whatever the model says."""
        wanted = max(count_words(text) * (share or self.settings.gist_share), SHORTEST_GIST_WORDS)
        most_words = round(min(wanted, room.gist / TOKENS_IN_A_WORD))
        if count_words(text) <= most_words and tokens_in(text) <= room.gist:
            return Shortened(one_line(text), False)
        gist = stored_reply(
            self.shorten,
            [self.settings.task, most_words, text],
            lambda: self._ask(text, most_words),
            unless=lambda gist: self.settings.retry_gists and not gist,
        )
        return Shortened(cut_to(gist or first_words(text, most_words), room.gist), not gist)

    def pages(self, documents: list[Document], passages: Iterable[Passage], room: Room) -> list[Page]:
        """Each of the documents' passages as a numbered page with its gist."""
        title = f"Reading {clip(source_text(documents, '').name, 40)}, in words"
        with progress(title, sum(document.words for document in documents)) as advance:

            def page(numbered: tuple[int, Passage]) -> Page:
                gist = self(shown(numbered[1]), room)
                advance(numbered[1].words)
                return Page(*numbered, *gist)

            return concurrently(page, enumerate(passages, 1))

    def _ask(self, text: str, most_words: int) -> str:
        # Where the page comes first and demonstrations last, a small model summarises the last demonstration.
        source, excerpt = ("", text) if stage_in(self.shorten).nearest() else (text, "")
        inputs = {
            "text": SourceText(name=first_words(text, 8), text=source),
            "excerpt": excerpt,
            "keep_what_helps_with": self.settings.task,
            "most_words": most_words,
        }
        for options in ({}, retry_config()):
            with suppress(*UNUSABLE_REPLY), BYPASS_CACHE.set_to(self.settings.retry_gists):
                gist = self.shorten(**inputs, **options).gist
                if count_words(gist) < count_words(text) and not _goes_in_circles(gist, text):
                    return one_line(gist)
        return ""


def _goes_in_circles(gist: str, text: str) -> bool:
    """A small model can get stuck on a phrase that the page does not repeat."""
    pairs = list(pairwise(words(gist)))
    return len(set(pairs)) < len(pairs) / 2 and " ".join(words(gist)) not in " ".join(words(text))
