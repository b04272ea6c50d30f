"""Reusing the fields that earlier questions had read from a collection. Each question words its fields anew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import dspy

from sourcewise.core.files import digest
from sourcewise.lm.calls.model import engine_of
from sourcewise.lm.context import EXPERIMENT, QUESTION, is_dry_run
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.module import Module, stage_in
from sourcewise.lm.providers import resolve_model
from sourcewise.lm.stage import Stage
from sourcewise.programs.extract.extractor import Extractor
from sourcewise.programs.extract.fields import Field
from sourcewise.programs.extract.stage import copies_values
from sourcewise.programs.extract.table import Extraction
from sourcewise.programs.readagent.storage import StoredValue
from sourcewise.signatures.extracting import COMPARISON_EXAMPLES, CompareFields
from sourcewise.sources.documents.document import Document

FILES_IN_A_SAMPLE = 4
FEWEST_FILES = 2 * FILES_IN_A_SAMPLE
"""Of fewer, a sample saves too little."""


@dataclass(frozen=True)
class KnownFields:
    """The fields that were read from a collection, each with a digest of its values in the collection's sample."""

    stored: StoredValue

    def __contains__(self, field: Field) -> bool:
        return str(field) in self._digests()

    def add(self, field: Field, values: Sequence[object]) -> None:
        """Remember a field, and what the sample gave for it."""
        self.stored.save({**self._digests(), str(field): digest([field.type, values])})

    def with_values(self, field: Field, values: Sequence[object]) -> list[Field]:
        """Return the fields of this one's type for which the sample gave these values, the earliest first."""
        wanted = digest([field.type, values])
        return [Field.parse(known) for known, found in self._digests().items() if found == wanted]

    def _digests(self) -> dict[str, str]:
        return self.stored.load() or {}


class FieldReuser(Module):
    """Reads a field in the words of an earlier one, whose replies are cached, if the two ask for the same.

    The model must say so, and both must give the same values in a sample of the files. The stage that names fields is
    never shown earlier ones, since a small model would take a field that is only nearly what it needs.
    """

    def __init__(self, place: str = "document.extract") -> None:
        super().__init__()
        self.compare = Stage(CompareFields, f"{place}.compare", examples=COMPARISON_EXAMPLES)

    def forward(self, extractor: Extractor, documents: Sequence[Document], fields: Sequence[Field]) -> list[Field]:
        """Return the field to read in place of each: an earlier one, or itself."""
        to_read = list(fields)
        if len(documents) < FEWEST_FILES or not _may_reuse(extractor.extract):
            return to_read
        # An id is a digest of the content, so the sample is a fair one, and a new file seldom alters it.
        sample = sorted(documents, key=lambda document: document.id)[:FILES_IN_A_SAMPLE]
        known = _known_fields(sample, extractor.extract)
        new = [field for field in fields if field not in known]
        if not new:
            return to_read

        sampled: Extraction = extractor(sample, new)
        if sampled.failed:
            return to_read
        for field in new:
            values = [row.cell(field.name).value for row in sampled.rows]
            names_taken = {other.name.casefold() for other in to_read if other != field}
            candidates = [
                other for other in known.with_values(field, values) if other.name.casefold() not in names_taken
            ]
            # That two fields are always empty, or always yes, does not show that they are the same.
            earlier = self._first_that_is_the_same(field, candidates) if len(set(values)) > 1 else None
            if earlier:
                to_read[to_read.index(field)] = earlier
            else:
                known.add(field, values)
        return to_read

    def _first_that_is_the_same(self, field: Field, candidates: Sequence[Field]) -> Field | None:
        for candidate in candidates:
            try:
                if self.compare(first=_in_words(candidate), second=_in_words(field)).verdict == "same":
                    return candidate
            except (*UNUSABLE_REPLY, WindowError):
                continue
        return None


def renamed(extraction: Extraction, fields: Sequence[Field]) -> Extraction:
    """Return the same cells under these fields, one for each of the extraction's own."""
    names = {read.name: field.name for read, field in zip(extraction.fields, fields, strict=True)}
    rows = []
    for row in extraction.rows:
        rows.append(replace(row, cells={names[name]: cell for name, cell in row.cells.items()}))
    return Extraction(fields, rows)


def _may_reuse(stage: dspy.Module) -> bool:
    """Tell whether replies are cached field by field, and this question may share them with others.

    Of scored questions, only those of one evaluation may: no optimizer's candidate must gain by another's fields.
    """
    is_cached = engine_of(resolve_model(stage_in(stage).lm)).options.get("cache", True)
    experiment = EXPERIMENT.get()
    is_compiling = experiment.is_judging or experiment.is_optimizing or experiment.tutor is not None
    is_apart = is_compiling or (QUESTION.get().is_scored and not experiment.scope)
    return is_cached and copies_values(stage) and not is_apart and not is_dry_run()


def _known_fields(sample: Sequence[Document], stage: dspy.Module) -> KnownFields:
    model = resolve_model(stage_in(stage).lm).model
    key = digest(["fields", model, EXPERIMENT.get().scope, [document.id for document in sample]])
    return KnownFields(StoredValue(key))


def _in_words(field: Field) -> str:
    return f"{field.name} ({field.description})"
