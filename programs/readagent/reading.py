"""Reading documents into a memory that fits the window, however long they are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import dspy

from sourcewise.core.progress import progress
from sourcewise.core.text import clip, one_line
from sourcewise.core.threads import as_finished
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.metering import warn
from sourcewise.lm.providers import earlier_selves, resolve_model, threads_for
from sourcewise.lm.stage import Stage, apart_from_any_question
from sourcewise.programs.readagent.gisting import Gister
from sourcewise.programs.readagent.keeping import is_kept, kept, kept_once, maker
from sourcewise.programs.readagent.memory import Memory, Page, Part, Section, documents_in
from sourcewise.programs.readagent.pagination import Paginator
from sourcewise.programs.readagent.settings import ReadAgentSettings, Room
from sourcewise.programs.texts import source_text, tokens_in, window
from sourcewise.signatures.readagent import StartsSection
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.splitting import shown

MOST_PARTS_IN_A_SECTION = 8
SECTION_GIST_SHARE = 0.25
EDGE_CHARACTERS = 300
_SHAPING = ("pagination", "max_words", "shortest_page", "gist_share", "task", "merge", "recent_pages")

Job = TypeVar("Job")
Result = TypeVar("Result")


class Memoriser(dspy.Module):
    def __init__(self, settings: ReadAgentSettings) -> None:
        super().__init__()
        self.settings = settings
        self.paginate = Paginator(settings)
        self.gist = Gister(settings)
        self.starts_section = Stage(StartsSection)

    def forward(self, documents: list[Document]) -> Memory:
        room = Room.of(self.settings)
        # A memory that an earlier release made with this model, on another engine or in a smaller window, still serves.
        earlier = (
            self._recipe(documents, Room.within(tokens, self.settings), model)
            for model, tokens in earlier_selves(resolve_model())
            if tokens <= window()
        )
        recipe = self._recipe(documents, room)
        if not is_kept(recipe):
            recipe = next(filter(is_kept, earlier), recipe)

        def has_gaps(stored: list[Any]) -> bool:
            return self.settings.retry_gists and Memory.from_json(documents, stored).stand_ins() > 0

        with apart_from_any_question():
            stored = kept_once(recipe, lambda: self._read(documents, room).to_json(), unless=has_gaps)
        memory = Memory.from_json(documents, stored)
        if stand_ins := memory.stand_ins():
            warn(
                f"The model gave no usable gist of {stand_ins:,} page(s) or section(s), so their opening words stand "
                "in. --set retry_gists=true asks for them again."
            )
        return memory

    def _recipe(self, documents: list[Document], room: Room, model: str = "") -> list[Any]:
        return [
            maker(self.paginate.choose, self.gist.shorten, self.starts_section, model=model),
            [getattr(self.settings, name) for name in _SHAPING],
            vars(room),
            [(document.id, document.name if len(documents) > 1 else "") for document in documents],
        ]

    def _read(self, documents: list[Document], room: Room) -> Memory:
        def overflows(parts: Sequence[Part]) -> bool:
            return tokens_in(Memory(documents, parts).gists()) > room.memory

        pages = self._pages(documents, room)
        if self.settings.merge and overflows(pages):
            pages = self._merged(documents, pages, room)
        older: Sequence[Part] = pages[: -self.settings.recent_pages or None]
        recent = pages[len(older) :]
        if self.settings.recent_pages:
            older = self._folded(documents, older, room)
        while overflows([*older, *recent]):
            if len(older) > 1:
                older = self._folded(documents, older, room)
            else:
                moved = (len(recent) + 1) // 2
                older, recent = self._folded(documents, [*older, *recent[:moved]], room), recent[moved:]
        return Memory(documents, [*older, *recent])

    def _pages(self, documents: list[Document], room: Room) -> list[Page]:
        passages = (page for document in documents for page in self.paginate(document, room))
        title = f"Reading {clip(source_text(documents, '').name, 40)}, in words"
        return self._gisted(passages, room, title, sum(document.words for document in documents))

    def _gisted(self, passages: Iterable[Passage], room: Room, title: str, words: int) -> list[Page]:
        with progress(title, words) as advance:

            def page(numbered: tuple[int, Passage]) -> Page:
                gist = self.gist(shown(numbered[1]), room)
                advance(numbered[1].words)
                return Page(*numbered, *gist)

            return _concurrently(page, enumerate(passages, 1))

    def _merged(self, documents: list[Document], pages: list[Page], room: Room) -> list[Page]:
        """The paper's remedy: join the pages that start no new section, and gist the longer pages afresh."""
        starts = _concurrently(lambda at: self._starts_section(pages[at - 1], pages[at], room), range(1, len(pages)))
        passages = [pages[0].passage]
        for page, is_start in zip(pages[1:], starts, strict=True):
            longer = Passage(page.passage.document, passages[-1].start, page.passage.end)
            if is_start or tokens_in(shown(longer)) > room.page:
                passages.append(page.passage)
            else:
                passages[-1] = longer
        words = sum(document.words for document in documents)
        return self._gisted(passages, room, "Gisting merged pages, in words", words)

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

        return bool(kept([maker(self.starts_section), edges], ask))

    def _folded(self, documents: list[Document], parts: Sequence[Part], room: Room) -> list[Part]:
        """One level up: each run of gists gets a gist of its own."""
        groups = list(_groups(Memory(documents, parts), room))
        with progress("Shortening the gists", len(groups)) as advance:

            def section(group: list[Part]) -> Part:
                text = "\n".join(part.gist for part in group)
                folded = Section(tuple(group), *self.gist(text, room, SECTION_GIST_SHARE)) if group[1:] else group[0]
                advance()
                return folded

            return _concurrently(section, groups)


def _groups(memory: Memory, room: Room) -> Iterator[list[Part]]:
    """Groups fill from the start, so that appended text changes only the last. Files join once each is one part."""
    group: list[Part] = []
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


def _concurrently(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    done = dict(as_finished(lambda job: (job[0], work(job[1])), enumerate(jobs), threads_for(resolve_model())))
    return [done[at] for at in range(len(done))]
