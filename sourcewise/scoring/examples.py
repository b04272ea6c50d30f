"""Reading a `dspy.Example`, whether one of our loaders made it or a user did."""

from dataclasses import dataclass
from typing import Any

from sourcewise.core.source import Source
from sourcewise.sources.opening import open_sources


@dataclass(frozen=True)
class Case:
    """A labelled question with its source open."""

    source: Source
    question: str
    answers: list[str]


def case_of(example: Any) -> Case:
    return Case(open_sources(example["source"])[0], example["question"].strip(), gold_of(example))


def gold_of(example: Any) -> list[str]:
    return as_texts(example.get("answer"))


def predicted_by(prediction: Any) -> list[str]:
    """The values of our answers, or the `answer` of any other module's prediction."""
    if prediction.get("status") == "ambiguous":
        return []
    return as_texts(prediction.get("values", prediction.get("answer")))


def as_texts(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list | tuple) else [value]) if item is not None]
