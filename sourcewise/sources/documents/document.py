"""The handle of a document, and stretches of its text."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field

from sourcewise.core.evidence import Evidence, PassageEvidence
from sourcewise.core.source import Source
from sourcewise.core.text import count_words

PAGES_NAMED = 12


class FilePage(NamedTuple):
    """Where a page or a slide starts in the text. `number` counts the file's from 1; `label` is the printed one."""

    start: int
    number: int
    label: str | None
    is_slide: bool = False
    doubts: tuple[str, ...] = ()
    """Why it may not have been read as it is printed."""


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
        warnings = [*self.warnings, *_doubts(self.pages)]
        return {
            **super().describe(),
            "warnings": warnings,
            "words": self.words,
            **pages,
            **({"text": self.text} if dump else {}),
        }

    def warnings_for(self, evidence: Sequence[Evidence]) -> list[str]:
        """A doubt about a page goes with the answers that cite it, and with those that cite nothing."""
        cited = [each for each in evidence if isinstance(each, PassageEvidence) and each.source == self.name]
        ends = [*(page.start for page in self.pages[1:]), len(self.text)]
        pages = [
            page
            for page, end in zip(self.pages, ends, strict=False)
            if page.doubts and (not evidence or any(each.start < end and page.start < each.end for each in cited))
        ]
        return [*self.warnings, *_doubts(pages)]

    def __hash__(self) -> int:
        return hash(self.id)


def pages_in_words(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - PAGES_NAMED:,} more" if len(numbers) > PAGES_NAMED else ""
    return f"Page{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:PAGES_NAMED]))}{more}"


def _doubts(pages: Sequence[FilePage]) -> list[str]:
    causes = dict.fromkeys(doubt for page in pages for doubt in page.doubts)
    return [f"{pages_in_words([page.number for page in pages if cause in page.doubts])}: {cause}" for cause in causes]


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
        page = document.pages[at - 1] if at else None
        place = (page.number, page.label, page.number if page.is_slide else None) if page else ()
        return PassageEvidence(document.name, text.strip(), start, start + len(text.strip()), *place)
