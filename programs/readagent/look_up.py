"""Choosing the pages of a gist memory to open for a question."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import dspy

from sourcewise.core.text import first_words, one_line
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import Part, runs_on_a_small_model
from sourcewise.lm.stage import Stage
from sourcewise.programs.readagent.memory import Entry, Memory, Page, Section
from sourcewise.programs.readagent.settings import ReadAgentSettings
from sourcewise.programs.searching import ranked
from sourcewise.programs.texts import Reading, room_in, source_text, tokens_in
from sourcewise.signatures.readagent import A_HIT, NO_PAGE, LookUpNextPage, LookUpPages
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.origins import named_files
from sourcewise.sources.documents.support import supporting

FULL = "The window or the budget was full, so the look-up opened less than it might have."
PASSAGES_CONSIDERED = 10
MOST_HINTS = 3
WORDS_IN_A_HINT = 30


class Query(NamedTuple):
    """A question, with the sentences that a search found for it, the best first."""

    question: str
    hits: list[Passage]

    def hints(self, offered: Sequence[Entry]) -> list[str]:
        """The best sentence of each of the first few entries that have one."""
        best: dict[str, str] = {}
        for hit in self.hits:
            for part in offered:
                if any(hit.overlaps(page.passage) for page in part.pages()):
                    best.setdefault(part.name, first_words(one_line(hit.text), WORDS_IN_A_HINT))
        return [A_HIT.format(page=name, sentence=sentence) for name, sentence in best.items()][:MOST_HINTS]


class PageLookUp(Part):
    def __init__(self, settings: ReadAgentSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        self.parallel = Stage(LookUpPages, f"{place}.look_up")
        self.sequential = Stage(LookUpNextPage, f"{place}.look_up_next")

    def forward(self, memory: Memory, question: str, room: int) -> tuple[Reading, list[str]]:
        """The memory with the pages opened for this question, in at most `room` tokens; and the steps taken."""
        opened, query = list[Page](), Query(question, self._hits(memory, question))
        try:
            if self.settings.look_up == "parallel":
                for page in self._descend(memory, query, self._choose_several(memory, query, memory.parts)):
                    self._open(memory, opened, page, room)
            elif self.settings.look_up == "sequential":
                while len(opened) < self.settings.max_pages and (chosen := self._choose_next(memory, query, opened)):
                    if not self._open(memory, opened, chosen, room):
                        break
        except (*UNUSABLE_REPLY, WindowError) as error:
            warn(f"The look-up stopped early. {error}")
        self._open_named_files(memory, query, opened, room)
        if self.settings.look_up == "parallel" and (opened or self.settings.min_pages) and self._leans_on_search(query):
            self._open_what_was_found(memory, query, opened, room)
        count = len(memory.pages())
        steps = [
            f"Recalled the gists of {count:,} page{'s' * (count != 1)}",
            f"Looked up {', '.join(page.name for page in opened)} of the memory" if opened else "Looked up no page",
        ]
        passages = [passage for page in opened for passage in page.opened()]
        return Reading(memory.documents, self._expanded(memory, opened), passages), steps

    def _hits(self, memory: Memory, question: str) -> list[Passage]:
        """A gist drops the very detail that many questions ask for, and a search does not."""
        if not self.settings.search_hints or self.settings.look_up == "off" or len(memory.pages()) < 2:
            return []
        most = PASSAGES_CONSIDERED + len(named_files(memory.documents, question))
        found = ranked(memory.documents, question, self.settings, self.settings.passage_words)[:most]
        return [next(iter(supporting([passage], question, "")), passage) for passage in found]

    def _leans_on_search(self, query: Query) -> bool:
        """After its first page, a small model chooses worse than a search does."""
        return bool(query.hits) and runs_on_a_small_model(self.parallel)

    def _open_named_files(self, memory: Memory, query: Query, opened: list[Page], room: int) -> None:
        """Open the best page of each file that the question names and the model passed over, even past `max_pages`."""
        files = named_files(memory.documents, query.question) if query.hits else []
        for file in files:
            own = [page for page in memory.pages() if page.passage.overlaps(file)]
            if any(page in opened for page in own):
                continue
            best = next((page for hit in query.hits for page in own if page.passage.overlaps(hit)), own[0])
            others = [page for page in opened if not any(page.passage.overlaps(each) for each in files)]
            while others and not self._has_room(memory, opened, best, room):
                opened.remove(others.pop())
            self._open(memory, opened, best, room)

    def _open_what_was_found(self, memory: Memory, query: Query, opened: list[Page], room: int) -> None:
        pages = memory.pages()
        for page in (page for hit in query.hits for page in pages if hit.overlaps(page.passage)):
            if (
                len(opened) < self.settings.max_pages
                and page not in opened
                and self._has_room(memory, opened, page, room)
            ):
                opened.append(page)

    def _descend(self, memory: Memory, query: Query, chosen: list[Entry]) -> list[Page]:
        """Where sections were chosen, choose again among their parts, level by level."""
        while any(isinstance(part, Section) for part in chosen):
            while len(chosen) > 1 and not self._fits(self.parallel, self._several(memory, query, _parts_of(chosen))):
                warn(FULL)
                chosen = chosen[:-1]
            chosen = self._choose_several(memory, query, _parts_of(chosen))
        return [part for part in chosen if isinstance(part, Page)]

    def _choose_several(self, memory: Memory, query: Query, offered: Sequence[Entry]) -> list[Entry]:
        by_name = {part.name: part for part in offered}
        names = self.parallel(**self._several(memory, query, offered)).pages if len(offered) > 1 else by_name
        return [by_name[name] for name in names if name != NO_PAGE]

    def _several(self, memory: Memory, query: Query, offered: Sequence[Entry]) -> dict[str, Any]:
        most_pages = 1 if self._leans_on_search(query) else self.settings.max_pages
        return {**self._offer(memory, query, offered, []), "most_pages": most_pages}

    def _choose_next(self, memory: Memory, query: Query, opened: list[Page]) -> Page | None:
        offered, read = memory.parts, ", ".join(page.name for page in opened)
        while unread := {part.name: part for part in offered if any(page not in opened for page in part.pages())}:
            inputs = {**self._offer(memory, query, offered, opened), "already_read": read}
            inputs["candidates"] = [name for name in inputs["candidates"] if name in unread or name == NO_PAGE]
            if opened and not self._fits(self.sequential, inputs):
                warn(FULL)
                break
            chosen = unread.get(self.sequential(**inputs).page)
            if not isinstance(chosen, Section):
                return chosen
            offered = chosen.parts
        return None

    def _offer(self, memory: Memory, query: Query, offered: Sequence[Entry], opened: list[Page]) -> dict[str, Any]:
        """The memory always comes first; then the opened pages; then, within a section, the gists of its parts."""
        is_top = offered is memory.parts
        text = memory.with_appended(opened) + ("" if is_top else f"\n\n{memory.gists(offered)}")
        may_stop = is_top and len(opened) >= self.settings.min_pages
        candidates = [*(part.name for part in offered), *([NO_PAGE] if may_stop else [])]
        asked = {"question": query.question, "a_search_found": query.hints(offered)}
        return {"memory": source_text(memory.documents, text), "candidates": candidates, **asked}

    def _fits(self, stage: dspy.Module, inputs: dict[str, Any]) -> bool:
        return tokens_in(inputs["memory"].text) <= room_in(
            stage, {name: value for name, value in inputs.items() if name != "memory"}, self.settings
        )

    def _has_room(self, memory: Memory, opened: list[Page], page: Page, room: int) -> bool:
        return tokens_in(self._expanded(memory, [*opened, page])) <= room

    def _open(self, memory: Memory, opened: list[Page], page: Page, room: int) -> bool:
        if not self._has_room(memory, opened, page, room):
            warn(f"{FULL} It left out {page.name} of the memory.")
            return False
        opened.append(page)
        return True

    def _expanded(self, memory: Memory, opened: list[Page]) -> str:
        return memory.with_appended(opened) if self.settings.expand == "append" else memory.with_in_place(opened)


def _parts_of(chosen: Sequence[Entry]) -> list[Entry]:
    parts = [each for part in chosen for each in (part.parts if isinstance(part, Section) else [part])]
    return sorted(parts, key=lambda part: next(part.pages()).number)
