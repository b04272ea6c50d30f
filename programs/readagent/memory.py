"""A gist memory: pages with their gists and, where those are too many, sections with gists of gists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sourcewise.core.source import GAP
from sourcewise.lm.metering import warn
from sourcewise.programs.readagent.settings import Expansion
from sourcewise.programs.texts import Reading, counted, in_order, numbered, title, with_labels
from sourcewise.sources.documents.document import Document, Passage


@dataclass(frozen=True)
class Page:
    """A stretch of one document, with its gist."""

    number: int
    passage: Passage
    gist: str
    is_stand_in: bool
    """Whether the model gave no usable gist, so that this one is the page's opening words."""

    @property
    def name(self) -> str:
        """Return what the model calls this page."""
        return f"page {self.number}"

    def pages(self) -> Iterator["Page"]:
        """Yield this page, as a section yields its own."""
        yield self

    def full_text(self) -> list[Passage]:
        """Return the page's passage, after the headings and the table's header that it stands under."""
        return in_order([self.passage.document], with_labels([self.passage]))


@dataclass(frozen=True)
class Section:
    """A run of pages, or of smaller sections, with one gist of their gists."""

    parts: tuple["Page | Section", ...]
    gist: str
    is_stand_in: bool

    @property
    def name(self) -> str:
        """Return what the model calls this section."""
        pages = list(self.pages())
        return f"pages {pages[0].number}-{pages[-1].number}"

    def pages(self) -> Iterator[Page]:
        """Yield the section's pages, in order."""
        for part in self.parts:
            yield from part.pages()


Entry = Page | Section


@dataclass(frozen=True)
class Memory:
    """The gists of some documents, in order. `parts` is the top level, which every prompt shows."""

    documents: Sequence[Document]
    parts: Sequence[Entry]

    def pages(self) -> list[Page]:
        """Return every page, in order."""
        return [page for part in self.parts for page in part.pages()]

    def gists(self, parts: Sequence[Entry] | None = None) -> str:
        """Return the gists of these parts, or of the top level, each tagged with its name."""
        if parts is None:
            parts = self.parts
        return self._tagged([(part, part.gist) for part in parts])

    def expand(self, opened: Sequence[Page], expansion: Expansion) -> Reading:
        """Return the memory with these pages opened, to answer from."""
        passages = [passage for page in opened for passage in page.full_text()]
        pages = self.pages()
        # A page that is only a heading may be read as another's label.
        pages_read = [page for page in pages if any(passage.holds(page.passage) for passage in passages)]

        recalled = f"Recalled the gists of {counted(len(pages), 'page')}"
        looked_up = "Looked up no page"
        if opened:
            looked_up = f"Looked up {', '.join(page.name for page in opened)} of the memory"
        text = self.text_with(opened, expansion)
        return Reading(self.documents, text, passages, steps=(recalled, looked_up), pages_opened=len(pages_read))

    def text_with(self, opened: Sequence[Page], expansion: Expansion) -> str:
        """Return the gists, and the full text of the opened pages.

        In place, as in the paper, a page replaces its gist; one from within a section follows that section's gist.
        Appended, the pages leave the gists as a prefix, which a server need not read again.
        """
        full_texts = _full_texts(opened)
        if expansion == "append":
            blocks = [self.gists(), self._tagged(full_texts)]
            return "\n\n".join(block for block in blocks if block)

        text_of_page = dict(full_texts)
        entries: list[tuple[Entry, str]] = []
        for part in self.parts:
            if part not in opened:
                entries.append((part, part.gist))
            entries += [(page, text_of_page[page]) for page in part.pages() if page in opened]
        return self._tagged(entries)

    def count_stand_ins(self) -> int:
        """Return how many pages and sections have their opening words in place of a gist."""
        return _count_stand_ins(self.parts)

    def warn_of_stand_ins(self) -> None:
        """Warn if the model failed to give some of the gists."""
        count = self.count_stand_ins()
        if count:
            warn(
                f"The model gave no usable gist of {count:,} page(s) or section(s), so their opening words stand "
                "in. --set retry_gists=true asks for them again."
            )

    def to_json(self) -> list[Any]:
        """Return the memory as JSON data. A page is stored as its span, without its text."""
        positions = {id(document): position for position, document in enumerate(self.documents)}
        return [_entry_to_json(part, positions) for part in self.parts]

    @classmethod
    def from_json(cls, documents: Sequence[Document], stored: list[Any]) -> "Memory":
        """Return the memory of these documents that `to_json` stored."""
        return cls(documents, [_entry_from_json(part, documents) for part in stored])

    def _tagged(self, entries: Sequence[tuple[Entry, str]]) -> str:
        """Put each text under its entry's name, and name each file where it starts if there are several."""
        lines = []
        previous_documents = None
        for part, text in entries:
            documents = documents_in(part)
            heading = ""
            if len(self.documents) > 1 and documents != previous_documents:
                heading = title(*documents)
            lines.append(f"{heading}<{part.name}>\n{text}")
            previous_documents = documents
        return "\n".join(lines)


def documents_in(part: Entry) -> list[Document]:
    """Return the documents that a page or a section is from, in order."""
    by_id = {id(page.passage.document): page.passage.document for page in part.pages()}
    return list(by_id.values())


def _full_texts(pages: Sequence[Page]) -> list[tuple[Entry, str]]:
    """Return each page with its text. The numbers that the model cites run on from one page to the next."""
    passages_by_page = [page.full_text() for page in pages]
    texts = numbered([passage for passages in passages_by_page for passage in passages])
    entries: list[tuple[Entry, str]] = []
    start = 0
    for page, passages in zip(pages, passages_by_page, strict=True):
        end = start + len(passages)
        entries.append((page, GAP.join(texts[start:end])))
        start = end
    return entries


def _count_stand_ins(parts: Sequence[Entry]) -> int:
    count = 0
    for part in parts:
        if part.is_stand_in:
            count += 1
        if isinstance(part, Section):
            count += _count_stand_ins(part.parts)
    return count


def _entry_to_json(part: Entry, positions: dict[int, int]) -> dict[str, Any]:
    stored: dict[str, Any] = {"gist": part.gist, "is_stand_in": part.is_stand_in}
    if isinstance(part, Section):
        stored["parts"] = [_entry_to_json(inner, positions) for inner in part.parts]
    else:
        stored["number"] = part.number
        stored["span"] = [positions[id(part.passage.document)], part.passage.start, part.passage.end]
    return stored


def _entry_from_json(stored: dict[str, Any], documents: Sequence[Document]) -> Entry:
    if "parts" in stored:
        parts = tuple(_entry_from_json(part, documents) for part in stored["parts"])
        return Section(parts, stored["gist"], stored["is_stand_in"])
    position, start, end = stored["span"]
    return Page(stored["number"], Passage(documents[position], start, end), stored["gist"], stored["is_stand_in"])
