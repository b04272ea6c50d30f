"""One question, and the splits that a loader gathers them into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from sourcewise.core.source import Source
from sourcewise.sources.opening import open_source

MODEL_WRITTEN = "model-written"
"""The `origin`, and the tag, of a question that was drawn from its source and worded by a model."""


@dataclass
class Question:
    """One row of a split. Scores are also reported by `group`, and samples are even across groups."""

    question: str
    answer: list[str]
    source: list[str]
    id: str = ""
    choices: list[str] = field(default_factory=list)
    sql: str = ""
    plan: str = ""
    group: str = ""
    canonical: list[str] = field(default_factory=list)
    """The answers as plain numbers or dates, where a benchmark gives them."""
    tags: list[str] = field(default_factory=list)
    """Subsets that scores are reported for, but that sampling ignores."""
    spans: list[list[int]] = field(default_factory=list)
    """Where in the document the answer lies, as pairs of offsets, where a benchmark says."""
    alternatives: list[list[str]] = field(default_factory=list)
    """Where a benchmark has several readings of the question, each one's answers. `answer` holds them all."""
    rows: list[list[str]] = field(default_factory=list)
    """The answer's rows, if it has several of more than one cell. `answer` holds the cells that are not empty."""
    ordered: bool | None = None
    """Whether the order of the values or rows counts. With None it does if `sql` orders them, or they are numbered."""
    official: bool = False
    """Whether it is a benchmark's, and so is scored by the published rules."""


@dataclass
class Collection:
    """What a loader returns. `roles` says which of the set's own splits serves as `train`, `val` and `test`."""

    splits: dict[str, list[Question]]
    roles: dict[str, str]
    metrics: list[str]
    """Empty to let the kind of source decide."""
    open_source: Callable[[str], Source] = open_source
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    """What was read, besides the sources that the questions name."""
