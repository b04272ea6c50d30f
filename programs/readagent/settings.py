"""ReadAgent's settings, and how it shares out the window."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field

from sourcewise.core.errors import SetupError
from sourcewise.programs.searching import RankingSettings
from sourcewise.programs.texts import tokens_in, window

SMALLEST_WINDOW = 400
SHORTEST_PAGE_SHARE = 280 / 600
PAGES_AT_ONCE = 3
MOST_PAGES_IN_DOUBT = 8

Expansion = Literal["append", "in_place"]
"""Where an opened page goes: after all the gists, or in the place of its own."""


class ReadAgentSettings(RankingSettings, frozen=True):
    """How a text is cut into pages and gisted, and how pages are looked up."""

    pagination: Literal["auto", "model", "uniform"] = Field(
        "auto", description="Who decides where a page ends. With `auto` it is the model, unless that is small."
    )
    max_words: int = Field(600, ge=20, le=20_000, description="The most words on a page.")
    min_words: int | None = Field(None, ge=1, description="The fewest words on a page: 280 for every 600 by default.")
    gist_style: Literal["summary", "shortened"] = Field("summary", description="A gist's form; the paper shortens.")
    gist_share: float = Field(0.15, gt=0, le=0.6, description="The length asked of a gist, as a share of its page's.")
    task: str = Field("", max_length=400, description="What the gists are for, so that they can drop the rest.")
    merge: bool = Field(False, description="Whether pages of one section are merged when the gists overflow.")
    recent_pages: int = Field(0, ge=0, description="For a history: all but the last so many pages are shortened again.")
    retry_gists: bool = Field(False, description="Whether gists that the model failed to give are asked for again.")
    look_up: Literal["parallel", "sequential", "off"] = Field("parallel", description="How pages are opened.")
    search_hints: bool = Field(True, description="Whether the look-up is told what a search found, unlike the paper's.")
    min_pages: int = Field(1, ge=0, le=1, description="With 0, as in the paper, the model may open no page.")
    max_pages: int | None = Field(None, ge=1, le=20, description="The most pages opened: 3 at once, up to 8 in doubt.")
    sure_above: float = Field(
        0.7, ge=0, le=1, description="More pages are opened until the model is this sure; 0 opens all at once."
    )
    expand: Expansion = Field("append", description="Where an opened page goes in the prompt.")

    @property
    def pages_at_once(self) -> int:
        """Return the most pages that are opened before there is an answer to doubt."""
        return self.max_pages or PAGES_AT_ONCE

    def pages_in_doubt(self, page_count: int) -> int:
        """Return the most pages that are opened while the model is unsure.

        Past half of them, the pages and the gists together would save little on the whole text.
        """
        half = max(page_count // 2, PAGES_AT_ONCE)
        return self.max_pages or min(half, MOST_PAGES_IN_DOUBT)

    @property
    def shortest_page(self) -> int:
        """Return the fewest words on a page."""
        min_words = self.min_words or round(self.max_words * SHORTEST_PAGE_SHARE)
        return min(min_words, self.max_words)


@dataclass(frozen=True)
class TokenLimits:
    """The most tokens in a whole memory, in a page and in a gist.

    The memory and a page, or a section's gists, leave a quarter of the window for the question and the reply.
    """

    memory: int
    page: int
    gist: int

    @classmethod
    def of(cls, settings: ReadAgentSettings) -> Self:
        """Return the limits for the current model, or raise `SetupError` if too little would be left."""
        if settings.within_budget(window()) < SMALLEST_WINDOW:
            raise SetupError(f"ReadAgent needs a window, and a budget, of at least {SMALLEST_WINDOW} tokens.")
        if tokens_in(settings.task) > window() // 4:
            raise SetupError("The task takes more than a quarter of the window. Shorten it.")
        return cls.for_window(window(), settings)

    @classmethod
    def for_window(cls, window_tokens: int, settings: ReadAgentSettings) -> Self:
        """Return the limits for a window of this size."""
        tokens = settings.within_budget(window_tokens)
        return cls(memory=tokens // 2, page=tokens // 4, gist=tokens // 16)
