"""A gist memory: pages with their gists and, where those are too many, sections with gists of gists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sourcewise.core.source import GAP
from sourcewise.programs.texts import in_order, numbered, title, with_labels
from sourcewise.sources.documents.document import Document, Passage


@dataclass(frozen=True)
class Page:
    number: int
    passage: Passage
    gist: str
    is_stand_in: bool
    """The model gave no usable gist, so this one is the opening words."""

    @property
    def name(self) -> str:
        return f"page {self.number}"

    def pages(self) -> Iterator["Page"]:
        yield self

    def opened(self) -> list[Passage]:
        """The page's text, after the headings and the table's header that it stands under."""
        return in_order([self.passage.document], with_labels([self.passage]))


@dataclass(frozen=True)
class Section:
    parts: tuple["Page | Section", ...]
    gist: str
    is_stand_in: bool

    @property
    def name(self) -> str:
        pages = list(self.pages())
        return f"pages {pages[0].number}-{pages[-1].number}"

    def pages(self) -> Iterator[Page]:
        for part in self.parts:
            yield from part.pages()


Entry = Page | Section


def _in_full(pages: Sequence[Page]) -> list[tuple[Entry, str]]:
    texts = iter(numbered([passage for page in pages for passage in page.opened()]))
    return [(page, GAP.join(next(texts) for _ in page.opened())) for page in pages]


def documents_in(part: Entry) -> list[Document]:
    return list({id(page.passage.document): page.passage.document for page in part.pages()}.values())


@dataclass(frozen=True)
class Memory:
    documents: Sequence[Document]
    parts: Sequence[Entry]

    def pages(self) -> list[Page]:
        return [page for part in self.parts for page in part.pages()]

    def stand_ins(self, parts: Sequence[Entry] | None = None) -> int:
        parts = self.parts if parts is None else parts
        return sum(
            part.is_stand_in + (self.stand_ins(part.parts) if isinstance(part, Section) else 0) for part in parts
        )

    def gists(self, parts: Sequence[Entry] | None = None) -> str:
        return self._text([(part, part.gist) for part in (self.parts if parts is None else parts)])

    def with_appended(self, opened: Sequence[Page]) -> str:
        """The gists stay a prefix, which a server need not read again."""
        return "\n\n".join(filter(None, [self.gists(), self._text(_in_full(opened))]))

    def with_in_place(self, opened: Sequence[Page]) -> str:
        """As in the paper, a page replaces its gist. One from within a section follows that section's."""
        entries, in_full = list[tuple[Entry, str]](), dict(_in_full(opened))
        for part in self.parts:
            entries += [] if part in opened else [(part, part.gist)]
            entries += [(page, in_full[page]) for page in part.pages() if page in opened]
        return self._text(entries)

    def _text(self, entries: Sequence[tuple[Entry, str]]) -> str:
        lines, last = [], None
        for part, text in entries:
            documents = documents_in(part)
            lines.append(
                f"{title(*documents) if len(self.documents) > 1 and documents != last else ''}<{part.name}>\n{text}"
            )
            last = documents
        return "\n".join(lines)

    def to_json(self) -> list[Any]:
        places = {id(document): at for at, document in enumerate(self.documents)}

        def stored(part: Entry) -> dict[str, Any]:
            gist = {"gist": part.gist, "is_stand_in": part.is_stand_in}
            if isinstance(part, Section):
                return {**gist, "parts": list(map(stored, part.parts))}
            span = [places[id(part.passage.document)], part.passage.start, part.passage.end]
            return {**gist, "number": part.number, "span": span}

        return list(map(stored, self.parts))

    @classmethod
    def from_json(cls, documents: Sequence[Document], stored: list[Any]) -> "Memory":
        def restored(part: dict[str, Any]) -> Entry:
            if "parts" in part:
                return Section(tuple(map(restored, part["parts"])), part["gist"], part["is_stand_in"])
            at, start, end = part["span"]
            return Page(part["number"], Passage(documents[at], start, end), part["gist"], part["is_stand_in"])

        return cls(documents, list(map(restored, stored)))
