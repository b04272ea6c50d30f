"""`Extractor`: the module that reads the same fields from each of many documents."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Literal

import pydantic

from sourcewise.core.errors import SourcewiseError
from sourcewise.core.progress import progress
from sourcewise.core.secrets import redact
from sourcewise.lm.context import QUESTION, RUN
from sourcewise.lm.errors import WindowError
from sourcewise.lm.metering import metered
from sourcewise.lm.module import Module
from sourcewise.lm.providers import concurrently
from sourcewise.lm.streaming import without_streaming_the_answer
from sourcewise.programs.citing import Claim
from sourcewise.programs.extract.checking import Reply, checked_cell
from sourcewise.programs.extract.copying import ValueCopier
from sourcewise.programs.extract.demonstrations import complete_trace
from sourcewise.programs.extract.fields import Field
from sourcewise.programs.extract.stage import (
    TOKENS_IN_A_VALUE,
    FieldStage,
    citation_name,
    copies_values,
    output_name,
)
from sourcewise.programs.extract.table import Cell, Extraction, Row
from sourcewise.programs.extract.values import Conventions
from sourcewise.programs.searching import RankingSettings, in_turn, ranked
from sourcewise.programs.texts import Reading, first_that_fit, read_whole, source_text, text_budget, text_of
from sourcewise.signatures.extracting import (
    ExtractFields,
)
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import passages_of
from sourcewise.sources.options import DECIMAL_MARKS

KEPT_RUN = "extraction"


class ExtractSettings(RankingSettings, frozen=True):
    """How a long file is searched, and how files write their figures."""

    searches: int = pydantic.Field(3, ge=1, le=1000, description="The most parts of a long file that are read.")
    decimal: Literal["point", "comma", ".", ","] | None = pydantic.Field(None, description="The files' decimal mark.")
    date_order: Literal["dmy", "mdy"] | None = pydantic.Field(None, description="How the files write dates.")


class Extractor(Module):
    """Reads typed fields from documents. The model finds each value; code converts it, and finds its passage."""

    def __init__(self, settings: ExtractSettings | None = None, place: str = "document.extract") -> None:
        super().__init__()
        self.settings = settings or ExtractSettings.model_construct()
        self.extract = FieldStage(
            ExtractFields,
            f"{place}.fields",
            shows=("excerpt", "field"),
            matches=("field",),
            k=(self.settings.demos + 1) // 2,
            reply_tokens=TOKENS_IN_A_VALUE,
        )
        self.copy_value = ValueCopier(place)

    def forward(self, documents: Sequence[Document], fields: Sequence[Field]) -> Extraction:
        """Return a row for each document, in their order. They are read together, and one that fails stops no other."""
        with progress("Extracting", len(documents)) as advance:

            def counted_row(document: Document) -> Row:
                row = self.row(document, fields)
                advance()
                return row

            return Extraction(fields, concurrently(counted_row, documents))

    def row(self, document: Document, fields: Sequence[Field]) -> Row:
        """Return a document's row, or one with its error. An error that every document would meet is raised."""
        with metered() as meter:
            try:
                cells = self.cells(document, fields)
            except SourcewiseError as error:
                if error.ends_run:
                    raise
                return Row(document.name, error=redact(str(error)), met_outage=error.is_outage, usage=meter.usage)
        passages = [cell.passage for cell in cells.values() if cell.passage]
        if any(cell.value is None for cell in cells.values()):
            passages = []  # its value may be on any page that was hard to read, and not only on a cited one
        return Row(document.name, cells, [*document.warnings_for(passages), *meter.warnings], usage=meter.usage)

    def cells(self, document: Document, fields: Sequence[Field]) -> dict[str, Cell]:
        """Read a document whole if it fits. Otherwise read its likeliest parts, until every field has a value."""
        max_tokens = min(
            text_budget(self.extract, {"field": _lines(group)}, self.settings) for group in self._groups(fields)
        )
        # A demonstration names the document that it came from, so that it is hidden while that one is scored.
        with QUESTION.update(text=document.id), _keeping_replies(), without_streaming_the_answer():
            whole = read_whole([document], max_tokens)
            if whole:
                return self._read(whole, fields)
            return self._search(document, fields, max_tokens)

    def _search(self, document: Document, fields: Sequence[Field], max_tokens: int) -> dict[str, Cell]:
        cells = dict.fromkeys((field.name for field in fields), Cell())
        unread = passages_of([document], self.settings.passage_words)
        wanted = list(fields)
        for _ in range(self.settings.searches):
            passages = first_that_fit([document], self._likeliest_first(unread, wanted), max_tokens)
            if not passages:
                raise WindowError("No passage fits beside the fields. Ask for fewer, or raise --context-window.")
            reading = Reading([document], text_of([document], passages), passages)
            found = self._read(reading, wanted)
            cells.update({name: cell for name, cell in found.items() if cell.status != "missing"})

            wanted = [field for field in wanted if not cells[field.name].is_settled]
            unread = [passage for passage in unread if not any(read.holds(passage) for read in passages)]
            if not wanted or not unread:
                return cells

        share = 1 - sum(passage.words for passage in unread) / document.words
        note = f"Not in the likeliest {share:.0%} of the file. To read more of it, raise --set searches."
        for field in wanted:
            if not cells[field.name].is_doubtful:
                cells[field.name] = Cell("withheld", note=note)
        return cells

    def _likeliest_first(self, passages: list[Passage], fields: Sequence[Field]) -> list[Passage]:
        """Return the passages with each field's best in turn. The opening is among them: it says who, what and when."""
        documents = [passages[0].document]
        rankings = [ranked(documents, field.words, self.settings, self.settings.passage_words) for field in fields]
        candidates = set(passages)
        best_first = [passage for passage in in_turn(*rankings, passages[:1]) if passage in candidates]
        return list(dict.fromkeys([*best_first, *passages]))

    def _read(self, reading: Reading, fields: Sequence[Field]) -> dict[str, Cell]:
        """Ask for the fields in one reading, and check each reply against it."""
        (document,) = reading.documents
        decimal = DECIMAL_MARKS.get(self.settings.decimal or "", self.settings.decimal)
        conventions = Conventions(document.text, decimal, self.settings.date_order)
        if copies_values(self.extract):
            return {field.name: self.copy_value(self.extract, field, reading, conventions) for field in fields}

        prediction = self.extract(text=source_text(reading.documents, reading.text), field=_lines(fields))
        cells = {}
        for field in fields:
            cited = Claim.of("", prediction.get(citation_name(field), ""), reading).cited
            reply = Reply(prediction[output_name(field)], cited)
            cells[field.name] = checked_cell(reply, field, reading.passages, conventions)
        if len(fields) == 1:
            complete_trace(prediction, fields[0], cells[fields[0].name], document)
        return cells

    def _groups(self, fields: Sequence[Field]) -> Iterator[Sequence[Field]]:
        """Yield the fields of each call. The calls start with the same text, so that a server reads it once."""
        if copies_values(self.extract):
            yield from ([field] for field in fields)
        else:
            yield fields


def _keeping_replies() -> AbstractContextManager[None]:
    """Cache replies under a run that never ends, so that they are kept even if a server does not name its weights.

    Work that is scored is left to its own run: it must not be judged by what other weights once replied.
    """
    run = RUN.get()
    if run is None or QUESTION.get().is_scored:
        return nullcontext()
    return RUN.set_to(replace(run, token=KEPT_RUN, used_keys=set()))


def _lines(fields: Sequence[Field]) -> str:
    return "\n".join(map(str, fields))
