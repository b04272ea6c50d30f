"""What every program returns."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, Literal

import dspy

from sourcewise.core.evidence import Evidence
from sourcewise.core.readings import DEPENDS, Reading
from sourcewise.core.usage import Usage

Status = Literal["answered", "not_found", "ambiguous"]
MOST_VALUES_IN_TEXT = 50


class Answer(dspy.Prediction):
    """A `dspy.Prediction` with `status`, `answer`, `values`, `evidence`, `steps`, `fallback`, `warnings` and `usage`.

    `caveat` holds what the model assumed, or why it found nothing. `columns` names a query's columns.
    `readings` holds the answer under each way to read a table, if they differ; the status is then `ambiguous`.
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
            answer=text or in_words(found),
            values=found,
            columns=list(columns),
            evidence=list(evidence),
            steps=list(steps),
            fallback=fallback,
            caveat=caveat,
            warnings=list(warnings),
            readings=[],
            usage=Usage(),
        )

    @classmethod
    def depending_on(
        cls, readings: Sequence[Reading], *, evidence: Iterable[Evidence] = (), steps: Iterable[str] = ()
    ) -> "Answer":
        """Build an `ambiguous` answer. Its text gives each result, flag and cause; each reading has one value."""
        causes = dict.fromkeys(cause for reading in readings for cause in reading.causes)
        lines = [DEPENDS, *causes]
        lines += [f"With {reading.flags}: {reading.answer}" for reading in readings]
        values = [reading.values[0] if len(reading.values) == 1 else reading.answer for reading in readings]
        answer = cls.of(values, status="ambiguous", text="\n".join(lines), evidence=evidence, steps=steps)
        answer.readings = list(readings)
        return answer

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
            "readings": [reading.to_dict() for reading in self.readings],
            "usage": self.usage.to_dict(),
        }

    toDict = to_dict


def _value_in_words(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_value_in_words, value))
    return "(empty)" if value is None else str(value)


def in_words(values: list[Any], most: int | None = MOST_VALUES_IN_TEXT) -> str:
    """The values as a sentence lists them: the first `most`, or all for None."""
    if not values:
        return "Not found"
    separator = "; " if isinstance(values[0], list) else ", "
    shown = separator.join(map(_value_in_words, values[:most]))
    hidden = len(values[most:]) if most else 0
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown
