"""Noticing that a program is tested on questions that it was compiled on, whatever their files are called."""

from collections.abc import Mapping, Sequence
from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.text import fold
from sourcewise.sources.opening import open_sources

TRAINED_ON = "question_digests"
DIGITS = 10


def training_digests(earlier: Mapping[str, Any], examples: Sequence[Any]) -> str:
    """What a program's provenance keeps of its training questions, with those of any earlier compiling."""
    return " ".join(sorted({*earlier.get(TRAINED_ON, "").split(), *map(_digest, examples)}))


def leak_warnings(provenance: Mapping[str, Any], examples: Sequence[Any]) -> list[str]:
    trained = set(provenance.get(TRAINED_ON, "").split())
    seen = sum(_digest(example) in trained for example in examples)
    if not seen:
        return []
    return [
        f"Warning: the program was compiled on {seen:,} of these {len(examples):,} questions, so its score is too "
        "kind. If it was compiled with --resplit, evaluate it with --resplit too. Editing the file changes that "
        "division: compile again, or add a `split` column."
    ]


def unseen_in_test(questions: Mapping[str, Any], examples: Sequence[Any]) -> list[Any]:
    tested = set(map(fold, questions["test"]["question"])) if "test" in questions else set()
    return [example for example in examples if fold(example.question) not in tested]


def _digest(example: Any) -> str:
    return digest([fold(example.question), [source.name for source in open_sources(example.source)]])[:DIGITS]
