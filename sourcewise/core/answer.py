"""What every program returns."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Literal, TypeVar

import dspy

from sourcewise.core.certainty import DOUBTFUL_BELOW, Certainty, as_percent
from sourcewise.core.evidence import Evidence, as_data
from sourcewise.core.readings import DEPENDS, Reading
from sourcewise.core.usage import Usage

Status = Literal["answered", "not_found", "ambiguous"]
Value = TypeVar("Value")
MOST_VALUES_IN_TEXT = 50


class _OptionalField(Generic[Value]):
    """A field that only some answers set. It reads as its default until then, and only then appears in the JSON."""

    def __init__(self, default: Callable[[], Value]) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, answer: "Answer | None", owner: type) -> Value:
        if answer is None or self._name not in answer:
            return self._default()
        value: Value = answer[self._name]
        return value

    def __set__(self, answer: "Answer", value: Value) -> None:
        answer[self._name] = value


class Answer(dspy.Prediction):
    """A `dspy.Prediction` with declared fields. It also holds any output that a user has added to a stage."""

    status: Status
    answer: str
    """The answer in words. `values` has it as data."""
    columns: list[str]
    """The names of a query's columns."""
    evidence: list[Evidence]
    steps: list[str]
    fallback: bool
    """Whether the method gave way to a simpler one."""
    caveat: str
    """What the model assumed, or why it found nothing."""
    warnings: list[str]
    readings: list[Reading]
    """The answer under each way to read a table, if they differ. The status is then `ambiguous`."""
    usage: Usage

    probability = _OptionalField[float | None](lambda: None)
    """The chance that the answer is right; None if the model gives no sign of that. A program always sets it."""
    model = _OptionalField(str)
    """The name of the model that gave the answer. A program always sets it."""
    escalated_from = _OptionalField[dict[str, Any] | None](lambda: None)
    """The `model`, `answer` and `probability` of the first attempt, if a stronger model was then asked."""
    question = _OptionalField(str)
    """The question that was answered: for a follow-up, the whole one."""
    requested_files = _OptionalField[dict[str, str]](dict)
    """The `chart` and `out` files that a follow-up asked for, as the model named them. Only `chat` writes them."""
    plan = _OptionalField(str)
    """The plan that was run, if any."""
    read = _OptionalField[list[dict[str, Any]] | None](lambda: None)
    """The `source`, `start` and `end` of each passage that the model read. None unless it read documents."""
    measures = _OptionalField[dict[str, float]](dict)
    """Figures on how documents were read, such as `compression`."""
    free_form = _OptionalField[str | None](lambda: None)
    """The model's own words, if they were then mapped to one of the choices."""
    unit = _OptionalField(str)
    """The unit of a calculated number."""
    unsupported = _OptionalField(bool)
    """Whether some of the answer does not occur in the source."""
    secrets = _OptionalField[list[str]](list)
    """The sensitive values in it that its evidence does not mark: calculated ones, and those of earlier answers."""

    is_free_text: bool = False
    """Whether a model wrote the answer from documents, and no code computed it. This is not in the JSON."""
    passages_for_mapping: str = ""
    """Text of the source that is shown beside the answer, if that is mapped to an option. This is not in the JSON."""
    certainty: Certainty = Certainty()
    """What `probability` is made from. This is not in the JSON."""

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
        if status is None:
            status = "answered" if found else "not_found"
        return cls(
            status=status,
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
        causes: list[str] = []
        results = []
        values = []
        for reading in readings:
            causes += reading.causes
            results.append(f"With {reading.flags}: {reading.answer}")
            values.append(reading.values[0] if len(reading.values) == 1 else reading.answer)
        lines = [DEPENDS, *dict.fromkeys(causes), *results]
        answer = cls.of(values, status="ambiguous", text="\n".join(lines), evidence=evidence, steps=steps)
        answer.readings = list(readings)
        return answer

    @property
    def values(self) -> list[Any]:
        """The answer's values. This hides the mapping method of the same name, which DSPy does not call."""
        return list(self["values"])

    @values.setter
    def values(self, values: list[Any]) -> None:
        self["values"] = values

    @property
    def doubt(self) -> str:
        """A sentence that says that the answer is doubtful; empty if it is not, or if that is not known."""
        is_withheld = self.status == "ambiguous" and not self.readings
        if is_withheld or self.probability is None or self.probability >= DOUBTFUL_BELOW:
            return ""
        chance = as_percent(self.probability)
        return f"This answer is doubtful: the chance that it is right is about {chance}. Check it before you use it."

    def copy(self, **fields: Any) -> "Answer":
        """Return a shallow copy, with these fields changed."""
        copied: Answer = super().copy(**fields)
        copied.is_free_text = self.is_free_text
        copied.certainty = self.certainty
        return copied

    def mark_unsupported(self) -> None:
        """Say that the source does not bear all of this answer out."""
        self.unsupported = True
        self.warnings.append("Not all of this answer occurs in the source: the model may have made it up.")

    def to_dict(self) -> dict[str, Any]:
        """Return the answer as plain JSON data."""
        return {
            **dict(self.items()),
            "evidence": [as_data(item) for item in self.evidence],
            "readings": [reading.to_dict() for reading in self.readings],
            "usage": self.usage.to_dict(),
        }

    toDict = to_dict


def in_words(values: list[Any], most: int | None = MOST_VALUES_IN_TEXT) -> str:
    """Return the values as a sentence lists them: the first `most`, or all for None."""
    if not values:
        return "Not found"
    separator = "; " if isinstance(values[0], list) else ", "
    text = separator.join(_value_in_words(value) for value in values[:most])
    if most and len(values) > most:
        return f"{text} and {len(values) - most:,} more"
    return text


def _value_in_words(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_value_in_words(cell) for cell in value)
    if value is None:
        return "(empty)"
    return str(value)
