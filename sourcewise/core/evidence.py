"""Evidence: pieces of a source that code, not the model, put behind an answer."""

from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(frozen=True)
class TripleEvidence:
    """An edge of a graph, in its stored direction."""

    source: str
    head: str
    relation: str
    tail: str
    kind: str = field(default="triple", init=False)

    def __str__(self) -> str:
        return f"({self.head}, {self.relation}, {self.tail})"


Evidence: TypeAlias = TripleEvidence
