"""The `extract` program, by which extraction is compiled and scored. Its question is a field, or one on each line."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError
from sourcewise.lm.module import Module
from sourcewise.programs.base import Program
from sourcewise.programs.extract.extractor import Extractor, ExtractSettings
from sourcewise.programs.extract.fields import Field, fields_of
from sourcewise.programs.extract.table import Extraction, Row
from sourcewise.sources.documents.document import Document


class FieldAnswerer(Module):
    """Answers with the value of one field in one document, or else with the table of them."""

    def __init__(self, settings: ExtractSettings) -> None:
        super().__init__()
        self.extractor = Extractor(settings)

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        """Extract the fields that the question lists."""
        fields = fields_in(question)
        if len(documents) > 1 or len(fields) > 1:
            table: Extraction = self.extractor(documents, fields)
            return table.to_answer()
        (cell,) = self.extractor.cells(documents[0], fields).values()
        answer = Answer.of() if cell.value is None else Answer.of([cell.value])
        if cell.passage:
            answer.evidence.append(cell.passage)
        if cell.is_doubtful:
            answer.warnings.append(cell.note)
        else:
            answer.caveat = cell.note
        return answer


class Extract(Program):
    """The `extract` program."""

    name = "extract"
    settings_type = ExtractSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = FieldAnswerer(self.settings)

    def row(self, document: Document, fields: Sequence[Field]) -> Row:
        """Return one document's row, with the program's model, glossary and profile in force."""
        with self._answering():
            return self.document.extractor.row(document, fields)


def fields_in(question: str) -> list[Field]:
    """Return the fields that a question lists. Any other question describes a single field of text."""
    if all("=" in line for line in question.splitlines() if line.strip()):
        with suppress(InputError):
            return fields_of(question)
    return [Field("answer", "text", question)]
