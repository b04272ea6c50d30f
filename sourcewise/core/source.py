"""Handles for sources. They print and serialise small, so a source's text never lands in a demonstration or trace."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_serializer

from sourcewise.core.evidence import Evidence

Kind = Literal["document", "table", "database", "graph"]
GAP = "\n[…]\n"
"""Marks where text is left out between two passages."""
UNCHECKED = "unchecked:"
"""Starts the content id of a source that was too large to read whole."""


class Source(BaseModel, frozen=True):
    """An opened source. A file is read once, and its `id` changes with it; a database is read as it is now."""

    name: str
    kind: Kind
    id: str = Field(repr=False)
    warnings: tuple[str, ...] = Field(default=(), exclude=True, repr=False)
    remarks: tuple[str, ...] = Field(default=(), exclude=True, repr=False)
    """What was skipped or decided with certainty. Only `inspect` shows these."""
    guesses: dict[str, str] = Field(default_factory=dict, exclude=True, repr=False)
    paths: tuple[Path, ...] = Field(default=(), exclude=True, repr=False)
    """The files and folders that it is read from, which no output may replace."""
    skipped_files: dict[Path, str] = Field(default_factory=dict, exclude=True, repr=False)
    """The files of its folder that could not be opened, each with its error. One member of a folder carries them."""

    def current(self) -> "Source":
        """Return the handle to answer a question with: this one, unless the source is live and has changed."""
        return self

    def content_id(self) -> str:
        """Return an id that is equal for sources with the same content, whatever they are called.

        It starts with `UNCHECKED` for a database that is too large to read, and then may differ for equal rows.
        """
        return self.id

    def describe(self, *, dump: bool = False) -> dict[str, Any]:
        """Return what was read, as `inspect` reports it; `dump` adds the content."""
        return {
            "name": self.name,
            "kind": self.kind,
            "warnings": list(self.warnings),
            "remarks": list(self.remarks),
            "guesses": self.guesses,
        }

    def warnings_for(self, evidence: Sequence[Evidence]) -> list[str]:
        """Return the warnings that bear on an answer with this evidence."""
        return list(self.warnings)

    def named_warnings(self, evidence: Sequence[Evidence]) -> list[str]:
        """Return those warnings, each after the name of its file."""
        return [f"{self.name}: {warning}" for warning in self.warnings_for(evidence)]

    def __hash__(self) -> int:
        return hash(self.id)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self


class SourceText(BaseModel, frozen=True):
    """The part of a source that a stage reads. Our adapter puts `text` first in the prompt, and nowhere else."""

    name: str
    text: str = Field(default="", repr=False)

    @model_serializer
    def _for_a_prompt(self) -> str:
        """Return the text, since DSPy's own adapters write an input by its serializer."""
        return self.text

    def model_dump(self, **_: Any) -> dict[str, Any]:
        """Return the name alone: this is what DSPy saves, and what MLflow traces."""
        return {"name": self.name}
