"""The handle of a document, and stretches of its text."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field

from sourcewise.core.evidence import PassageEvidence
from sourcewise.core.source import Source
from sourcewise.core.text import count_words


class FilePage(NamedTuple):
    """Where a page of a PDF starts in the text. `number` counts the file's pages from 1; `label` is the printed one."""

    start: int
    number: int
    label: str | None


class Extracted(NamedTuple):
    """What a reader makes of a file. A blank line ends a paragraph."""

    text: str
    warnings: tuple[str, ...] = ()
    pages: tuple[FilePage, ...] = ()
    encoding: str | None = None


class Document(Source, frozen=True):
    kind: Literal["document"] = "document"
    text: str = Field(exclude=True, repr=False)
    words: int = Field(exclude=True, repr=False)
    pages: tuple[FilePage, ...] = Field(default=(), exclude=True, repr=False)

    def whole(self) -> "Passage":
        return Passage(self, 0, len(self.text))

    def describe(self, *, dump: bool = False) -> dict[str, Any]:
        pages = {"pages": len(self.pages)} if self.pages else {}
        return {**super().describe(), "words": self.words, **pages, **({"text": self.text} if dump else {})}

    def __hash__(self) -> int:
        return hash(self.id)


@dataclass(frozen=True)
class Passage:
    """The characters of a document from `start` up to `end`."""

    document: Document
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]

    @property
    def words(self) -> int:
        return count_words(self.text)

    def part(self, start: int, end: int) -> "Passage":
        """A stretch of this passage, by offsets into its own text."""
        return Passage(self.document, self.start + start, self.start + end)

    def overlaps(self, other: "Passage") -> bool:
        return self.document.id == other.document.id and self.start < other.end and other.start < self.end

    def evidence(self) -> PassageEvidence:
        document, text = self.document, self.text
        start = self.start + len(text) - len(text.lstrip())
        at = bisect_right(document.pages, start, key=lambda page: page.start)
        _, number, label = document.pages[at - 1] if at else (0, None, None)
        return PassageEvidence(document.name, text.strip(), start, start + len(text.strip()), number, label)
