"""Making the gists fit the window, however long the documents are."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sourcewise.core.progress import progress
from sourcewise.core.text import one_line
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.parts import Part
from sourcewise.lm.providers import concurrently
from sourcewise.lm.stage import Stage
from sourcewise.programs.readagent.gisting import Gister
from sourcewise.programs.readagent.memory import Entry, Memory, Page, Section, documents_in
from sourcewise.programs.readagent.settings import ReadAgentSettings, Room
from sourcewise.programs.readagent.storage import stored_reply
from sourcewise.programs.texts import tokens_in
from sourcewise.signatures.readagent import StartsSection
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.splitting import shown

MOST_PARTS_IN_A_SECTION = 8
SECTION_GIST_SHARE = 0.25
EDGE_CHARACTERS = 300


class SectionMaker(Part):
    def __init__(self, settings: ReadAgentSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        self.starts_section = Stage(StartsSection, f"{place}.starts_section")

    def forward(self, documents: list[Document], pages: list[Page], room: Room, gist: Gister) -> Memory:
        def overflows(parts: Sequence[Entry]) -> bool:
            return tokens_in(Memory(documents, parts).gists()) > room.memory

        if self.settings.merge and overflows(pages):
            pages = gist.pages(documents, self._merged(pages, room), room)
        older: Sequence[Entry] = pages[: -self.settings.recent_pages or None]
        recent = pages[len(older) :]
        if self.settings.recent_pages:
            older = _folded(Memory(documents, older), room, gist)
        while overflows([*older, *recent]):
            if len(older) > 1:
                older = _folded(Memory(documents, older), room, gist)
            else:
                moved = (len(recent) + 1) // 2
                older, recent = _folded(Memory(documents, [*older, *recent[:moved]]), room, gist), recent[moved:]
        return Memory(documents, [*older, *recent])

    def _merged(self, pages: list[Page], room: Room) -> list[Passage]:
        """The paper's remedy: join the pages that start no new section, to be gisted again."""
        starts = concurrently(lambda at: self._starts_section(pages[at - 1], pages[at], room), range(1, len(pages)))
        passages = [pages[0].passage]
        for page, is_start in zip(pages[1:], starts, strict=True):
            longer = Passage(page.passage.document, passages[-1].start, page.passage.end)
            if is_start or tokens_in(shown(longer)) > room.page:
                passages.append(page.passage)
            else:
                passages[-1] = longer
        return passages

    def _starts_section(self, before: Page, page: Page, room: Room) -> bool:
        if before.passage.document is not page.passage.document:
            return True
        length = min(EDGE_CHARACTERS, room.page // 4)
        edges = {
            "end_of_first_page": one_line(before.passage.text)[-length:],
            "start_of_second_page": one_line(page.passage.text)[:length],
        }

        def ask() -> bool:
            try:
                return bool(self.starts_section(**edges).starts)
            except UNUSABLE_REPLY:
                return True

        return bool(stored_reply(self.starts_section, [edges], ask))


def _folded(memory: Memory, room: Room, gist: Gister) -> list[Entry]:
    """One level up: each run of gists gets a gist of its own."""
    groups = list(_groups(memory, room))
    with progress("Shortening the gists", len(groups)) as advance:

        def section(group: list[Entry]) -> Entry:
            text = "\n".join(part.gist for part in group)
            folded = Section(tuple(group), *gist(text, room, SECTION_GIST_SHARE)) if group[1:] else group[0]
            advance()
            return folded

        return concurrently(section, groups)


def _groups(memory: Memory, room: Room) -> Iterator[list[Entry]]:
    """Groups fill from the start, so that appended text changes only the last. Files join once each is one part."""
    group: list[Entry] = []
    by_file = any(documents_in(one) == documents_in(other) for one, other in pairwise(memory.parts))
    for part in memory.parts:
        is_full = len(group) > 1 and tokens_in(memory.gists([*group, part])) > room.page
        is_apart = by_file and bool(group) and documents_in(group[-1]) != documents_in(part)
        if is_full or is_apart or len(group) == MOST_PARTS_IN_A_SECTION:
            yield group
            group = []
        group.append(part)
    if group:
        yield group
