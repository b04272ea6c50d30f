"""`Extractor`: the module that reads the same fields from each of many documents."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Literal

import dspy
import pydantic

from sourcewise.core.errors import SourcewiseError
from sourcewise.core.progress import progress
from sourcewise.core.secrets import redact
from sourcewise.core.source import SourceText
from sourcewise.lm.context import QUESTION, RUN
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import metered
from sourcewise.lm.module import Module
from sourcewise.lm.providers import concurrently
from sourcewise.lm.stage import Stage, inputs_in_trace
from sourcewise.lm.streaming import without_streaming_the_answer
from sourcewise.programs.citing import Claim
from sourcewise.programs.documents import QUOTE_WORDS
from sourcewise.programs.extract.checking import Reply, checked_cell, passage_about, passage_with_words, wording_in
from sourcewise.programs.extract.fields import Field
from sourcewise.programs.extract.stage import (
    TOKENS_IN_A_VALUE,
    VALUE,
    FieldStage,
    citation_name,
    copies_values,
    demonstration,
    output_name,
)
from sourcewise.programs.extract.table import Cell, Extraction, Row
from sourcewise.programs.extract.values import Conventions
from sourcewise.programs.searching import RankingSettings, in_turn, ranked
from sourcewise.programs.texts import Reading, first_that_fit, read_whole, source_text, text_budget, text_of
from sourcewise.signatures.documents import QuoteSupport
from sourcewise.signatures.extracting import ExtractFields, TellIfGiven
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import passages_of
from sourcewise.sources.documents.splitting import shown
from sourcewise.sources.documents.support import find_quote
from sourcewise.sources.options import DECIMAL_MARKS

LEAST_SHARE_OF_A_QUOTE = 0.7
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
        self.quote = Stage(QuoteSupport, f"{place}.quote")
        self.tell_if_given = Stage(TellIfGiven, f"{place}.tell_if_given")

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
        text = source_text(reading.documents, reading.text)
        decimal = DECIMAL_MARKS.get(self.settings.decimal or "", self.settings.decimal)
        conventions = Conventions(document.text, decimal, self.settings.date_order)
        cells = {}
        for group in self._groups(fields):
            prediction = self.extract(text=text, field=_lines(group))
            for field in group:
                reply = self._reply_in(prediction, field, reading)
                cell = checked_cell(reply, field, reading.passages, conventions)
                # A small model makes a value up sooner than reply none, and a withheld cell leaves a total unknown.
                is_made_up = reply.is_copied and cell.status == "withheld" and not cell.alternatives
                if is_made_up and not self._may_be_given(field, text):
                    cell = Cell()
                cells[field.name] = cell
            if len(group) == 1:
                _complete_trace(prediction, group[0], cells[group[0].name], document)
        return cells

    def _groups(self, fields: Sequence[Field]) -> Iterator[Sequence[Field]]:
        """Yield the fields of each call. The calls start with the same text, so that a server reads it once."""
        if copies_values(self.extract):
            yield from ([field] for field in fields)
        else:
            yield fields

    def _reply_in(self, prediction: dspy.Prediction, field: Field, reading: Reading) -> Reply:
        cited = Claim.of("", prediction.get(citation_name(field), ""), reading).cited
        reply = Reply(prediction[output_name(field)], cited, is_copied=copies_values(self.extract))
        if reply.is_copied and field.type == "boolean" and not reply.is_empty:
            return replace(reply, cited=self._ask_for_a_quote(field, reply, reading))
        return reply

    def _may_be_given(self, field: Field, text: SourceText) -> bool:
        try:
            return bool(self.tell_if_given(text=text, wanted=field.description or field.name).is_given)
        except (*UNUSABLE_REPLY, WindowError):
            return True

    def _ask_for_a_quote(self, field: Field, reply: Reply, reading: Reading) -> list[Passage]:
        """Return the passage that the model quotes for a yes or no, if the text has it."""
        text = source_text(reading.documents, reading.text)
        question = field.description or field.name
        try:
            quote = self.quote(text=text, question=question, answer=reply.text, most_words=QUOTE_WORDS).quote
        except (*UNUSABLE_REPLY, WindowError):
            return []
        passages = reading.passages
        found = find_quote(passages, quote) or passage_with_words(quote, passages, LEAST_SHARE_OF_A_QUOTE)
        return [found] if found else []


def demonstration_of(field: Field, cell: Cell, document: Document) -> dict[str, str] | None:
    """Return what a cell teaches: its value in its passage, or that the likeliest passage has none."""
    if cell.status == "missing":
        nearest = passage_about(field, [document.whole()])
        return demonstration(field, shown(nearest), None) if nearest else None
    if cell.value is None or cell.passage is None:
        return None
    passage = Passage(document, cell.passage.start, cell.passage.end)
    if field.type == "boolean":
        return demonstration(field, shown(passage), "yes" if cell.value else "no")
    return demonstration(field, shown(passage), wording_in(passage, cell.value, field) or str(cell.value))


def _complete_trace(prediction: dspy.Prediction, field: Field, cell: Cell, document: Document) -> None:
    """Give a scored call's entry in DSPy's trace the form of a demonstration, which optimizers make of it."""
    if not QUESTION.get().is_scored:
        return
    inputs = inputs_in_trace(prediction)
    if inputs is None:
        return
    demo = demonstration_of(field, cell, document)
    if demo:
        prediction[VALUE] = demo.pop(VALUE)
        inputs.update(demo)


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
