"""What every program returns."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, Literal

import dspy

from sourcewise.core.evidence import Evidence
from sourcewise.core.usage import Usage

Status = Literal["answered", "not_found", "ambiguous"]
MOST_VALUES_IN_TEXT = 50


class Answer(dspy.Prediction):
    """A `dspy.Prediction` with `status`, `answer`, `values`, `evidence`, `steps`, `fallback`, `warnings` and `usage`.

    `caveat` holds what the model assumed, or why it found nothing. `columns` names a query's columns.
    """

    @classmethod
    def of(
        cls,
        values: Iterable[Any] = (),
        *,
        status: Status | None = None,
        text: str | None = None,
        evidence: Iterable[Evidence] = (),
        steps: Iterable[str] = (),
        warnings: Iterable[str] = (),
        fallback: bool = False,
        caveat: str = "",
        columns: Iterable[str] = (),
    ) -> "Answer":
        """Build an answer; with no values it is "not found"."""
        found = list(values)
        return cls(
            status=status or ("answered" if found else "not_found"),
            answer=text or _in_words(found),
            values=found,
            columns=list(columns),
            evidence=list(evidence),
            steps=list(steps),
            fallback=fallback,
            caveat=caveat,
            warnings=list(warnings),
            usage=Usage(),
        )

    @property
    def values(self) -> list[Any]:
        """The answer's values. This hides the mapping method of the same name, which DSPy does not call."""
        return list(self["values"])

    def mark_unsupported(self) -> None:
        """Say that the source does not bear all of this answer out."""
        self.unsupported = True
        self.warnings.append("Not all of this answer occurs in the source: the model may have made it up.")

    def to_dict(self) -> dict[str, Any]:
        """The answer as plain JSON data."""
        return {
            **dict(self.items()),
            "evidence": [asdict(item) for item in self.evidence],
            "usage": self.usage.to_dict(),
        }

    toDict = to_dict


def _value_in_words(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_value_in_words, value))
    return "(empty)" if value is None else str(value)


def _in_words(values: list[Any]) -> str:
    if not values:
        return "Not found"
    separator = "; " if isinstance(values[0], list) else ", "
    shown = separator.join(map(_value_in_words, values[:MOST_VALUES_IN_TEXT]))
    hidden = len(values) - MOST_VALUES_IN_TEXT
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown
