"""ReadAgent's gisting: shortening one page, or the gists of one section."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from sourcewise.core.progress import progress
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, count_words, first_words, one_line, words
from sourcewise.lm.context import CALL_OPTIONS
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.module import Module, stage_in
from sourcewise.lm.providers import concurrently
from sourcewise.lm.stage import Stage, retry_config
from sourcewise.programs.readagent.memory import Page
from sourcewise.programs.readagent.settings import ReadAgentSettings, TokenLimits
from sourcewise.programs.readagent.storage import stored_reply
from sourcewise.programs.texts import cut_to, source_text, tokens_in
from sourcewise.signatures.readagent import Gist, ShortenPage
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.splitting import shown

SHORTEST_GIST_WORDS = 20
TOKENS_IN_A_WORD = 2.5
MOST_DEMOS = 2
"""Every page gets the same demonstrations, and pays for them, so there are few."""


class Shortened(NamedTuple):
    """A gist. It is a stand-in, made of the text's opening words, if the model gave no usable one."""

    gist: str
    is_stand_in: bool


class Gister(Module):
    """Shortens a text to its gist."""

    def __init__(self, settings: ReadAgentSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        signature = ShortenPage if settings.gist_style == "shortened" else Gist
        self.shorten = Stage(
            signature,
            f"{place}.gist.shorten",
            shows=("excerpt", "most_words"),
            matches=(),
            k=min(settings.demos, MOST_DEMOS),
        )

    def forward(self, text: str, limits: TokenLimits, share: float | None = None) -> Shortened:
        """Return a gist that is no longer than `text` or than `limits.gist`, whatever the model says.

        `share` is the length to ask for, as a share of the text's. By default it is the setting `gist_share`.
        """
        wanted_words = max(count_words(text) * (share or self.settings.gist_share), SHORTEST_GIST_WORDS)
        most_words = round(min(wanted_words, limits.gist / TOKENS_IN_A_WORD))
        if count_words(text) <= most_words and tokens_in(text) <= limits.gist:
            return Shortened(one_line(text), is_stand_in=False)

        stored = stored_reply(self.shorten, [self.settings.task, most_words, text])
        gist = stored.load()
        if gist is None or (gist == "" and self.settings.retry_gists):
            gist = self._write_gist(text, most_words)
            stored.save(gist)
        if not gist:
            return Shortened(cut_to(first_words(text, most_words), limits.gist), is_stand_in=True)
        return Shortened(cut_to(gist, limits.gist), is_stand_in=False)

    def pages(self, documents: list[Document], passages: Iterable[Passage], limits: TokenLimits) -> list[Page]:
        """Return each of the documents' passages as a numbered page with its gist."""
        title = f"Reading {clip(source_text(documents, '').name, 40)}, in words"
        with progress(title, sum(document.words for document in documents)) as advance:

            def make_page(numbered: tuple[int, Passage]) -> Page:
                number, passage = numbered
                shortened = self(shown(passage), limits)
                advance(passage.words)
                return Page(number, passage, shortened.gist, shortened.is_stand_in)

            return concurrently(make_page, enumerate(passages, 1))

    def _write_gist(self, text: str, most_words: int) -> str:
        """Return the model's gist, or nothing if two attempts give no usable one."""
        # Where the page comes first and demonstrations last, a small model summarises the last demonstration.
        has_demos = bool(stage_in(self.shorten).nearest())
        inputs = {
            "text": SourceText(name=first_words(text, 8), text="" if has_demos else text),
            "excerpt": text if has_demos else "",
            "keep_what_helps_with": self.settings.task,
            "most_words": most_words,
        }
        for options in ({}, retry_config()):
            with suppress(*UNUSABLE_REPLY), CALL_OPTIONS.update(bypass_cache=self.settings.retry_gists):
                gist = self.shorten(**inputs, **options).gist
                if count_words(gist) < count_words(text) and not _repeats_itself(gist, text):
                    return one_line(gist)
        return ""


def _repeats_itself(gist: str, text: str) -> bool:
    """Tell whether the gist is stuck on a phrase that the page does not repeat, as a small model's can be."""
    pairs = list(pairwise(words(gist)))
    is_repetitive = len(set(pairs)) < len(pairs) / 2
    return is_repetitive and " ".join(words(gist)) not in " ".join(words(text))
