"""Noticing questions that flatter a program: those that it was compiled on, and those drawn from the source."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.migrations import question_digest_of_0_1
from sourcewise.core.source import Source
from sourcewise.core.text import WARNING, fold
from sourcewise.questions.question import MODEL_WRITTEN
from sourcewise.scoring.examples import gold_of
from sourcewise.sources.opening import open_sources
from sourcewise.sources.sql.databases import Database
from sourcewise.sources.tables.attaching import DatabaseWithFiles

TRAINED_ON = "question_digests"
DIGITS = 10


def training_digests(provenance: Mapping[str, Any], examples: Sequence[Any]) -> str:
    """Return what a program keeps of its training questions, together with those already in its provenance."""
    entries = set(provenance.get(TRAINED_ON, "").split())
    for example in examples:
        entries.add(":".join(_digests(example)))
    return " ".join(sorted(entries))


def leak_warnings(provenance: Mapping[str, Any], examples: Sequence[Any]) -> list[str]:
    """Return a warning if the program with this provenance was compiled on any of the examples."""
    trained = set(provenance.get(TRAINED_ON, "").replace(":", " ").split())
    if not trained:
        return []
    seen = 0
    for example in examples:
        names = [source.name for source in open_sources(example.source)]
        if trained.intersection([*_digests(example), question_digest_of_0_1(example.question, names)]):
            seen += 1
    if not seen:
        return []
    return [
        f"{WARNING} the program was compiled on {seen:,} of these {len(examples):,} questions, so its score is too "
        "kind. If it was compiled with --resplit, evaluate it with --resplit too. Editing the file changes that "
        "division: compile again, or add a `split` column."
    ]


def drawn_notes(questions: Sequence[Any]) -> list[str]:
    """Return a note if any of these examples, or outcomes of examples, were drawn from their source."""
    drawn = [question for question in questions if MODEL_WRITTEN in getattr(question, "tags", ())]
    if not drawn:
        return []
    share = "All" if len(drawn) == len(questions) else f"{len(drawn):,} of the"
    return [
        f"{share} {len(questions):,} questions are model-written, drawn from the source. "
        "A score on those says little of the questions that people ask."
    ]


def unseen_in_test(questions: Mapping[str, Any], examples: Sequence[Any]) -> list[Any]:
    """Return the examples whose wording is not that of any question in the set's test split."""
    if "test" not in questions:
        return list(examples)
    tested = {fold(question) for question in questions["test"]["question"]}
    return [example for example in examples if fold(example.question) not in tested]


def _digests(example: Any) -> list[str]:
    """Return two digests: one survives copying the source under another name, and the other survives editing it."""
    question = fold(example.question)
    sources = open_sources(example.source)
    contents = sorted(_content_id(source) for source in sources)
    names = [source.name for source in sources]
    gold = [gold_of(example), example.get("sql") or ""]
    return [digest([question, contents])[:DIGITS], digest([question, [gold, names]])[:DIGITS]]


def _content_id(source: Source) -> str:
    """Return the id of a source's content. A database's is its schema: a learned query fits it whatever its rows."""
    if isinstance(source, Database | DatabaseWithFiles):
        return _schema_id(source)
    return source.content_id()


@lru_cache(maxsize=256)
def _schema_id(source: Database | DatabaseWithFiles) -> str:
    return digest([(table.name, table.column_names) for table in source.tables])
