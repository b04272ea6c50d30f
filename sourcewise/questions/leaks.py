"""Noticing questions that flatter a program: those that it was compiled on, and those drawn from the source."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.source import Source
from sourcewise.core.text import fold
from sourcewise.questions.question import MODEL_WRITTEN
from sourcewise.scoring.examples import gold_of
from sourcewise.sources.opening import open_sources
from sourcewise.sources.sql.databases import Database

TRAINED_ON = "question_digests"
DIGITS = 10


def training_digests(earlier: Mapping[str, Any], examples: Sequence[Any]) -> str:
    """What a program's provenance keeps of its training questions, with those of any earlier compiling."""
    found = (":".join(_digests(example)) for example in examples)
    return " ".join(sorted({*earlier.get(TRAINED_ON, "").split(), *found}))


def leak_warnings(provenance: Mapping[str, Any], examples: Sequence[Any]) -> list[str]:
    trained = set(provenance.get(TRAINED_ON, "").replace(":", " ").split())
    seen = trained and sum(not trained.isdisjoint([*_digests(each), _by_name(each)]) for each in examples)
    if not seen:
        return []
    return [
        f"Warning: the program was compiled on {seen:,} of these {len(examples):,} questions, so its score is too "
        "kind. If it was compiled with --resplit, evaluate it with --resplit too. Editing the file changes that "
        "division: compile again, or add a `split` column."
    ]


def drawn_notes(questions: Sequence[Any]) -> list[str]:
    """For examples, or for their outcomes."""
    if not (drawn := sum(MODEL_WRITTEN in getattr(each, "tags", ()) for each in questions)):
        return []
    share = "All" if drawn == len(questions) else f"{drawn:,} of the"
    return [
        f"{share} {len(questions):,} questions are model-written, drawn from the source. "
        "A score on those says little of the questions that people ask."
    ]


def unseen_in_test(questions: Mapping[str, Any], examples: Sequence[Any]) -> list[Any]:
    tested = set(map(fold, questions["test"]["question"])) if "test" in questions else set()
    return [example for example in examples if fold(example.question) not in tested]


def _digests(example: Any) -> list[str]:
    """One that survives copying the source under another name, and one that survives editing it."""
    question, sources = fold(example.question), open_sources(example.source)
    gold = [gold_of(example), example.get("sql") or ""]
    forms = [sorted(map(_content, sources)), [gold, [source.name for source in sources]]]
    return [digest([question, form])[:DIGITS] for form in forms]


def _content(source: Source) -> str:
    """A query that was learned on a database fits it whatever rows it now holds."""
    if isinstance(source, Database):
        return _schema_id(source)
    return source.content_id()


@lru_cache(maxsize=256)
def _schema_id(source: Database) -> str:
    return digest([(table.name, table.column_names) for table in source.tables])


def _by_name(example: Any) -> str:
    """The digest that release 0.1 kept."""
    return digest([fold(example.question), [source.name for source in open_sources(example.source)]])[:DIGITS]
