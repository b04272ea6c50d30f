"""ReadAgent's look-up: choosing the pages of a gist memory to open for a question."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import dspy

from sourcewise.core.text import first_words, one_line
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import metered, warn
from sourcewise.lm.module import Module
from sourcewise.lm.stage import Stage
from sourcewise.programs.dspy_callers import is_being_optimized
from sourcewise.programs.profile import profile_of
from sourcewise.programs.readagent.memory import Entry, Memory, Page, Section
from sourcewise.programs.readagent.settings import Expansion, ReadAgentSettings
from sourcewise.programs.searching import ranked
from sourcewise.programs.texts import Reading, source_text, text_budget, tokens_in
from sourcewise.signatures.readagent import A_HIT, NO_PAGE, LookUpNextPage, LookUpPages
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.origins import named_files
from sourcewise.sources.documents.support import supporting

WINDOW_WAS_FULL = "The window or the budget was full, so the look-up opened less than it might have."
PASSAGES_CONSIDERED = 10
MOST_HINTS = 3
WORDS_IN_A_HINT = 30
FIRST_PAGES = 2
"""How many pages a search makes up before the first answer, if more can follow."""
PAGES_IN_A_ROUND = 2


@dataclass(frozen=True)
class Query:
    """A question, with the sentences that a search found for it, the best first."""

    question: str
    hits: list[Passage]

    def hints(self, offered: Sequence[Entry]) -> list[str]:
        """Return the best sentence of each of the first few entries that hold a hit."""
        best_sentences: dict[str, str] = {}
        for hit in self.hits:
            for part in offered:
                if any(hit.overlaps(page.passage) for page in part.pages()):
                    best_sentences.setdefault(part.name, first_words(one_line(hit.text), WORDS_IN_A_HINT))
        hints = [A_HIT.format(page=name, sentence=sentence) for name, sentence in best_sentences.items()]
        return hints[:MOST_HINTS]

    def pages_hit(self, pages: Sequence[Page]) -> list[Page]:
        """Return those of the pages that hold a hit, the best first. One with several hits comes several times."""
        found = []
        for hit in self.hits:
            found += [page for page in pages if hit.overlaps(page.passage)]
        return found


@dataclass
class OpenPages:
    """The pages opened so far, which must fit `max_tokens` together with the gists."""

    memory: Memory
    max_tokens: int
    expansion: Expansion
    pages: list[Page] = field(default_factory=list)

    def can_fit(self, page: Page) -> bool:
        """Tell whether one more page would fit."""
        return tokens_in(self.memory.text_with([*self.pages, page], self.expansion)) <= self.max_tokens

    def add(self, page: Page) -> bool:
        """Open the page if it fits, and warn if not. Return whether it was opened."""
        if not self.can_fit(page):
            warn(f"{WINDOW_WAS_FULL} It left out {page.name} of the memory.")
            return False
        self.pages.append(page)
        return True


class PageLookUp(Module):
    """Has the model choose, from the gists, which pages to read in full."""

    def __init__(self, settings: ReadAgentSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        self.parallel = Stage(LookUpPages, f"{place}.look_up")
        self.sequential = Stage(LookUpNextPage, f"{place}.look_up_next")

    def forward(self, memory: Memory, question: str, max_tokens: int, hits: list[Passage] | None = None) -> list[Page]:
        """Return the pages to open for this question. With the gists, they take at most `max_tokens` tokens.

        `hits` is what a search found, if the caller has made one already.
        """
        if hits is None:
            hits = self._search(memory, question)
        query = Query(question, hits)
        opened = OpenPages(memory, max_tokens, self.settings.expand)
        try:
            if self.settings.look_up == "parallel":
                # ReadAgent-P: one call names all the pages.
                for page in self._choose_pages(memory, query):
                    opened.add(page)
            elif self.settings.look_up == "sequential":
                # ReadAgent-S: each call names one page, and sees those that are already open.
                while len(opened.pages) < self.settings.pages_at_once:
                    next_page = self._choose_next_page(memory, query, opened.pages)
                    if next_page is None or not opened.add(next_page):
                        break
        except (*UNUSABLE_REPLY, WindowError) as error:
            warn(f"The look-up stopped early. {error}")

        # Beyond the paper, a search fills in what the model passed over.
        if query.hits:
            self._open_named_files(memory, query, opened)
        chose_no_page = not opened.pages and self.settings.min_pages == 0
        if self._is_filled_by_search(query) and not chose_no_page:
            self._open_search_hits(memory, query, opened)
        return opened.pages

    def readings(self, memory: Memory, question: str, max_tokens: int) -> Iterator[Reading]:
        """Yield the memory with a few pages opened, and then with more each time, until no more can be.

        A model that gives no probabilities cannot say when to stop, so it gets one reading with the pages of `forward`.
        """
        query = Query(question, self._search(memory, question))
        with metered() as meter:
            pages = self(memory, question, max_tokens, hits=query.hits)
        if not meter.certainty.is_known or self.settings.sure_above == 0 or is_being_optimized():
            yield memory.expand(pages, self.settings.expand)
            return

        if self._is_filled_by_search(query):
            # The model's own page and those of named files come first. The search's can wait for doubt.
            pages = pages[: max(FIRST_PAGES, 1 + len(named_files(memory.documents, question)))]
        opened = OpenPages(memory, max_tokens, self.settings.expand, pages)
        while True:
            yield replace(memory.expand(opened.pages, self.settings.expand), can_grow=True)
            if not self._open_more(memory, query, opened):
                return

    def _open_more(self, memory: Memory, query: Query, opened: OpenPages) -> bool:
        """Open a round of further pages. Return whether there was any to open, and room for it."""
        before = len(opened.pages)
        most = min(before + PAGES_IN_A_ROUND, self.settings.pages_in_doubt(len(memory.pages())))
        while len(opened.pages) < most:
            page = self._further_page(memory, query, opened.pages)
            if page is None or not opened.can_fit(page):
                break
            opened.pages.append(page)
        return len(opened.pages) > before

    def _further_page(self, memory: Memory, query: Query, opened: list[Page]) -> Page | None:
        """Return the model's next page, or the search's if that chooses better or the model names none."""
        unread_hits = (page for page in query.pages_hit(memory.pages()) if page not in opened)
        hit = next(unread_hits, None)
        if hit and self._leans_on_search(query):
            return hit
        # The usual pages have been read, so it is no cause for a warning if the window has no room for more.
        with metered(holds_warnings=True), suppress(*UNUSABLE_REPLY, WindowError):
            return self._choose_next_page(memory, query, opened) or hit
        return hit

    def _choose_pages(self, memory: Memory, query: Query) -> list[Page]:
        """Choose from the top level. Where sections were chosen, choose again among their parts, level by level."""
        chosen = self._choose_several(memory, query, within=None)
        while any(isinstance(part, Section) for part in chosen):
            while len(chosen) > 1:
                if self._fits(self.parallel, self._parallel_inputs(memory, query, _parts_of(chosen))):
                    break
                warn(WINDOW_WAS_FULL)
                chosen.pop()
            chosen = self._choose_several(memory, query, within=_parts_of(chosen))
        return [part for part in chosen if isinstance(part, Page)]

    def _choose_several(self, memory: Memory, query: Query, within: Sequence[Entry] | None) -> list[Entry]:
        offered = within or memory.parts
        if len(offered) <= 1:
            return list(offered)
        by_name = {part.name: part for part in offered}
        names = self.parallel(**self._parallel_inputs(memory, query, within)).pages
        return [by_name[name] for name in names if name != NO_PAGE]

    def _choose_next_page(self, memory: Memory, query: Query, opened: list[Page]) -> Page | None:
        """Return one more page to open, going down through sections; or None to stop."""
        within: Sequence[Entry] | None = None
        while True:
            unread = {part.name: part for part in within or memory.parts if not _is_read(part, opened)}
            if not unread:
                return None
            inputs = self._inputs(memory, query, within, opened)
            inputs["candidates"] = [name for name in inputs["candidates"] if name in unread or name == NO_PAGE]
            inputs["already_read"] = ", ".join(page.name for page in opened)
            if opened and not self._fits(self.sequential, inputs):
                warn(WINDOW_WAS_FULL)
                return None
            chosen = unread.get(self.sequential(**inputs).page)
            if not isinstance(chosen, Section):
                return chosen
            within = chosen.parts

    def _parallel_inputs(self, memory: Memory, query: Query, within: Sequence[Entry] | None) -> dict[str, Any]:
        inputs = self._inputs(memory, query, within, opened=[])
        inputs["most_pages"] = 1 if self._leans_on_search(query) else self.settings.pages_at_once
        return inputs

    def _inputs(
        self, memory: Memory, query: Query, within: Sequence[Entry] | None, opened: list[Page]
    ) -> dict[str, Any]:
        """Return the inputs of a call that chooses from the top level, or from the parts `within` some sections.

        The memory always comes first; then the opened pages; then the gists of those parts.
        """
        offered = within or memory.parts
        text = memory.text_with(opened, "append")
        candidates = [part.name for part in offered]
        if within:
            text += f"\n\n{memory.gists(within)}"
        elif len(opened) >= self.settings.min_pages:
            candidates.append(NO_PAGE)
        return {
            "memory": source_text(memory.documents, text),
            "candidates": candidates,
            "question": query.question,
            "a_search_found": query.hints(offered),
        }

    def _fits(self, stage: dspy.Module, inputs: dict[str, Any]) -> bool:
        other_inputs = {name: value for name, value in inputs.items() if name != "memory"}
        return tokens_in(inputs["memory"].text) <= text_budget(stage, other_inputs, self.settings)

    def _search(self, memory: Memory, question: str) -> list[Passage]:
        """Return the sentences that a search finds. A gist drops the very detail that many questions ask for."""
        if not self.settings.search_hints or self.settings.look_up == "off" or len(memory.pages()) < 2:
            return []
        count = PASSAGES_CONSIDERED + len(named_files(memory.documents, question))
        hits = []
        for passage in ranked(memory.documents, question, self.settings, self.settings.passage_words)[:count]:
            sentences = supporting([passage], question, "")
            hits.append(sentences[0] if sentences else passage)
        return hits

    def _leans_on_search(self, query: Query) -> bool:
        """Tell whether the search chooses all pages but the first, after which a small model chooses worse than it."""
        return bool(query.hits) and profile_of(self.parallel).pages_from_search

    def _is_filled_by_search(self, query: Query) -> bool:
        return self.settings.look_up == "parallel" and self._leans_on_search(query)

    def _open_named_files(self, memory: Memory, query: Query, opened: OpenPages) -> None:
        """Open the best page of each file that the question names and the model passed over, even past `max_pages`."""
        files = named_files(memory.documents, query.question)
        for file in files:
            file_pages = [page for page in memory.pages() if page.passage.overlaps(file)]
            if any(page in opened.pages for page in file_pages):
                continue
            best = (query.pages_hit(file_pages) or file_pages)[0]
            # Pages of files that the question does not name make way for it, the last first.
            unnamed = [page for page in opened.pages if not any(map(page.passage.overlaps, files))]
            while unnamed and not opened.can_fit(best):
                opened.pages.remove(unnamed.pop())
            opened.add(best)

    def _open_search_hits(self, memory: Memory, query: Query, opened: OpenPages) -> None:
        for page in query.pages_hit(memory.pages()):
            if len(opened.pages) >= self.settings.pages_at_once:
                return
            if page not in opened.pages and opened.can_fit(page):
                opened.pages.append(page)


def _is_read(part: Entry, opened: list[Page]) -> bool:
    return all(page in opened for page in part.pages())


def _parts_of(chosen: Sequence[Entry]) -> list[Entry]:
    """Return the chosen pages and the parts of the chosen sections, in the documents' order."""
    parts: list[Entry] = []
    for entry in chosen:
        if isinstance(entry, Section):
            parts += entry.parts
        else:
            parts.append(entry)
    return sorted(parts, key=lambda part: next(part.pages()).number)
