"""The handle of a document, and stretches of its text."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from pydantic import Field

from sourcewise.core.evidence import Evidence, PassageEvidence
from sourcewise.core.source import Source
from sourcewise.core.text import count_words
from sourcewise.sources.documents.outline import Label

PAGES_NAMED = 12


class FilePage(NamedTuple):
    """Where a page or a slide starts in the text. `number` counts the file's from 1; `label` is the printed one."""

    start: int
    number: int
    label: str | None
    is_slide: bool = False
    doubts: tuple[str, ...] = ()
    """Why it may not have been read as it is printed."""
    is_ocr: bool = False
    """Whether its text was read from a picture."""


class Attachment(NamedTuple):
    """Where an attached file stands in a mail's text, and where its pages do."""

    name: str
    start: int
    end: int
    pages: tuple[FilePage, ...] = ()


class Extracted(NamedTuple):
    """What a reader makes of a file. A blank line ends a paragraph."""

    text: str
    warnings: tuple[str, ...] = ()
    pages: tuple[FilePage, ...] = ()
    encoding: str | None = None
    labels: tuple[Label, ...] | None = None
    """Its headings and table headers. None leaves them to be found in the text."""
    attachments: tuple[Attachment, ...] = ()
    minor_warnings: tuple[str, ...] = ()
    """Those that may explain why nothing is found, and do not put a cited answer in doubt."""


class Document(Source, frozen=True):
    """The handle of a document: its text, and where its pages, headings and attachments stand in it."""

    kind: Literal["document"] = "document"
    text: str = Field(exclude=True, repr=False)
    words: int = Field(exclude=True, repr=False)
    pages: tuple[FilePage, ...] = Field(default=(), exclude=True, repr=False)
    labels: tuple[Label, ...] | None = Field(default=None, exclude=True, repr=False)
    attachments: tuple[Attachment, ...] = Field(default=(), exclude=True, repr=False)
    minor_warnings: tuple[str, ...] = Field(default=(), exclude=True, repr=False)
    """Those of `warnings` that an answer with evidence does without."""

    def whole(self) -> "Passage":
        """Return all of the text as one passage."""
        return Passage(self, 0, len(self.text))

    def describe(self, *, dump: bool = False) -> dict[str, Any]:
        described = {**super().describe(), "warnings": self.warnings_for([]), "words": self.words}
        if self.pages:
            described["pages"] = len(self.pages)
        ocr_pages = [page.number for page in self.pages if page.is_ocr]
        if ocr_pages:
            described["ocr_pages"] = ocr_pages
        if self.attachments:
            described["attachments"] = [attachment.name for attachment in self.attachments]
        if dump:
            described["text"] = self.text
        return described

    def warnings_for(self, evidence: Sequence[Evidence]) -> list[str]:
        """Return the warnings that bear on an answer with this evidence.

        A doubt about a page goes with the answers that cite it, and with those that cite nothing.
        """
        cited: list[Passage] | None
        if evidence:
            own = [each for each in evidence if isinstance(each, PassageEvidence) and each.source == self.name]
            cited = [Passage(self, each.start, each.end) for each in own]
            warnings = [warning for warning in self.warnings if warning not in self.minor_warnings]
        else:
            cited = None
            warnings = list(self.warnings)
        warnings += _doubts(self.pages, len(self.text), cited)
        for attachment in self.attachments:
            warnings += [f"{attachment.name}: {doubt}" for doubt in _doubts(attachment.pages, attachment.end, cited)]
        return warnings

    def __hash__(self) -> int:
        return hash(self.id)


def pages_in_words(numbers: Sequence[int]) -> str:
    """Name some pages, as in "Pages 1, 2 and 30 more"."""
    noun = "Pages" if len(numbers) > 1 else "Page"
    named = ", ".join(map(str, numbers[:PAGES_NAMED]))
    if len(numbers) > PAGES_NAMED:
        return f"{noun} {named} and {len(numbers) - PAGES_NAMED:,} more"
    return f"{noun} {named}"


def _doubts(pages: Sequence[FilePage], last_end: int, cited: Sequence["Passage"] | None) -> list[str]:
    """Return each doubt about the cited pages, or about any if `cited` is None, with their numbers."""
    numbers = defaultdict[str, list[int]](list)
    ends = [*(page.start for page in pages[1:]), last_end]
    for page, end in zip(pages, ends, strict=False):
        if page.doubts and (cited is None or any(each.start < end and page.start < each.end for each in cited)):
            for doubt in page.doubts:
                numbers[doubt].append(page.number)
    return [f"{pages_in_words(doubtful)}: {doubt}" for doubt, doubtful in numbers.items()]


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
        """Return a stretch of this passage, by offsets into its own text."""
        return Passage(self.document, self.start + start, self.start + end)

    def overlaps(self, other: "Passage") -> bool:
        return self.start < other.end and other.start < self.end and self._shares_a_file_with(other)

    def holds(self, other: "Passage") -> bool:
        return self.start <= other.start and other.end <= self.end and self._shares_a_file_with(other)

    def _shares_a_file_with(self, other: "Passage") -> bool:
        """Compare names too. Two files may have the same text, and so the same id."""
        return self.document.id == other.document.id and self.document.name == other.document.name

    def evidence(self) -> PassageEvidence:
        """Return the passage as evidence: trimmed, and with its page and attachment."""
        text = self.text.strip()
        start = self.end - len(self.text.lstrip())
        evidence = PassageEvidence(self.document.name, text, start, start + len(text))
        pages = self.document.pages
        for attachment in self.document.attachments:
            if attachment.start <= start < attachment.end:
                pages = attachment.pages
                evidence = replace(evidence, attachment=attachment.name)
        at = bisect_right(pages, start, key=lambda page: page.start)
        if not at:
            return evidence
        page = pages[at - 1]
        slide = page.number if page.is_slide else None
        return replace(evidence, page=page.number, printed_page=page.label, slide=slide)
