"""Handles for sources. They print and serialise small, so a source's text never lands in a demonstration or trace."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from sourcewise.core.evidence import Evidence

Kind = Literal["document", "table", "database", "graph"]
GAP = "\n[…]\n"
"""Marks where text is left out between two passages."""


class Source(BaseModel, frozen=True):
    """An opened source. `id` changes whenever its content does."""

    name: str
    kind: Kind
    id: str = Field(repr=False)
    warnings: tuple[str, ...] = Field(default=(), exclude=True, repr=False)
    guesses: dict[str, str] = Field(default_factory=dict, exclude=True, repr=False)

    def describe(self, *, dump: bool = False) -> dict[str, Any]:
        """What was read, as `inspect` reports it; `dump` adds the content."""
        return {"name": self.name, "kind": self.kind, "warnings": list(self.warnings), "guesses": self.guesses}

    def warnings_for(self, evidence: Sequence[Evidence]) -> list[str]:
        """The warnings that bear on an answer with this evidence."""
        return list(self.warnings)

    def __hash__(self) -> int:
        return hash(self.id)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self


class SourceText(BaseModel, frozen=True):
    """The part of a source that a stage reads. The adapter puts `text` first in the prompt, and nowhere else."""

    name: str
    text: str = Field(default="", exclude=True, repr=False)
