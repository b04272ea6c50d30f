"""ReadAgent's merging: making the gists fit the window, however long the documents are."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sourcewise.core.progress import progress
from sourcewise.core.text import one_line
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.module import Module
from sourcewise.lm.providers import concurrently
from sourcewise.lm.stage import Stage
from sourcewise.programs.readagent.gisting import Gister
from sourcewise.programs.readagent.memory import Entry, Memory, Page, Section, documents_in
from sourcewise.programs.readagent.settings import ReadAgentSettings, TokenLimits
from sourcewise.programs.readagent.storage import stored_reply
from sourcewise.programs.texts import tokens_in
from sourcewise.signatures.readagent import StartsSection
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.splitting import shown

MOST_PARTS_IN_A_SECTION = 8
SECTION_GIST_SHARE = 0.25
EDGE_CHARACTERS = 300


class PageMerger(Module):
    """Joins gisted pages, or groups them into sections, until the memory fits the window."""

    def __init__(self, settings: ReadAgentSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        self.starts_section = Stage(StartsSection, f"{place}.starts_section")

    def forward(self, documents: list[Document], pages: list[Page], limits: TokenLimits, gister: Gister) -> Memory:
        """Return a memory of these pages whose gists take at most `limits.memory` tokens."""
        # The paper's remedy: join the pages that start no new section, and gist them again.
        if self.settings.merge and _overflows(documents, pages, limits):
            pages = gister.pages(documents, self._join_pages(pages, limits), limits)

        # Iterative gisting: in a history, all but the recent pages are shortened again.
        older: Sequence[Entry] = pages
        recent: list[Page] = []
        if self.settings.recent_pages:
            recent = pages[-self.settings.recent_pages :]
            older = _gist_sections(documents, pages[: -self.settings.recent_pages], limits, gister)

        # Beyond the paper, gists of gists make any length fit. The recent pages are the last to lose their own.
        while _overflows(documents, [*older, *recent], limits):
            if len(older) <= 1:
                half = (len(recent) + 1) // 2
                older = [*older, *recent[:half]]
                recent = recent[half:]
            older = _gist_sections(documents, older, limits, gister)
        return Memory(documents, [*older, *recent])

    def _join_pages(self, pages: list[Page], limits: TokenLimits) -> list[Passage]:
        """Return the pages' passages, each joined to the one before unless it starts a section or would not fit."""
        starts = concurrently(lambda pair: self._starts_section(pair[0], pair[1], limits), pairwise(pages))
        passages = [pages[0].passage]
        for page, is_start in zip(pages[1:], starts, strict=True):
            joined = Passage(page.passage.document, passages[-1].start, page.passage.end)
            if is_start or tokens_in(shown(joined)) > limits.page:
                passages.append(page.passage)
            else:
                passages[-1] = joined
        return passages

    def _starts_section(self, previous: Page, page: Page, limits: TokenLimits) -> bool:
        if previous.passage.document is not page.passage.document:
            return True
        length = min(EDGE_CHARACTERS, limits.page // 4)
        edges = {
            "end_of_first_page": one_line(previous.passage.text)[-length:],
            "start_of_second_page": one_line(page.passage.text)[:length],
        }
        stored = stored_reply(self.starts_section, [edges])
        starts = stored.load()
        if starts is None:
            try:
                starts = bool(self.starts_section(**edges).starts)
            except UNUSABLE_REPLY:
                starts = True
            stored.save(starts)
        return bool(starts)


def _overflows(documents: list[Document], parts: Sequence[Entry], limits: TokenLimits) -> bool:
    return tokens_in(Memory(documents, parts).gists()) > limits.memory


def _gist_sections(
    documents: list[Document], parts: Sequence[Entry], limits: TokenLimits, gister: Gister
) -> list[Entry]:
    """Return the next level up, in which each run of these parts is a section with a gist of their gists."""
    groups = list(_groups(Memory(documents, parts), limits))
    with progress("Shortening the gists", len(groups)) as advance:

        def make_section(group: list[Entry]) -> Entry:
            entry = group[0]
            if len(group) > 1:
                shortened = gister("\n".join(part.gist for part in group), limits, SECTION_GIST_SHARE)
                entry = Section(tuple(group), shortened.gist, shortened.is_stand_in)
            advance()
            return entry

        return concurrently(make_section, groups)


def _groups(memory: Memory, limits: TokenLimits) -> Iterator[list[Entry]]:
    """Yield the runs of parts that become sections.

    They fill from the start, so that appended text changes only the last. Files join only once each is one part.
    """
    keeps_files_apart = any(documents_in(first) == documents_in(second) for first, second in pairwise(memory.parts))
    group: list[Entry] = []
    for part in memory.parts:
        is_too_long = len(group) > 1 and tokens_in(memory.gists([*group, part])) > limits.page
        starts_a_file = keeps_files_apart and bool(group) and documents_in(group[-1]) != documents_in(part)
        if is_too_long or starts_a_file or len(group) == MOST_PARTS_IN_A_SECTION:
            yield group
            group = []
        group.append(part)
    if group:
        yield group
