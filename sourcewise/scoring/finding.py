"""Whether a program read the part of a document that holds the answer."""

from typing import Any

from sourcewise.scoring.examples import gold_of
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.support import coverage, supporting_anywhere
from sourcewise.sources.opening import open_sources

LEAST_COVERAGE = 0.6


def documents_of(example: Any) -> list[Document]:
    """Return those of a question's sources that are documents."""
    return [source for source in open_sources(example["source"]) if isinstance(source, Document)]


def gold_passages(example: Any) -> list[Passage]:
    """Return a benchmark's own spans; else the sentences that hold most of a gold answer's words, if there are any."""
    documents = documents_of(example)
    if example.get("spans"):
        return [Passage(documents[0], start, end) for start, end in example["spans"]]
    for answer in gold_of(example):
        passages = holding(documents, example["question"], answer)
        if passages:
            return passages
    return []


def holding(documents: list[Document], question: str, answer: str) -> list[Passage]:
    """Return the sentences that support an answer, if they hold most of its words."""
    passages = supporting_anywhere(documents, question, answer) if documents else []
    if coverage(passages, question, answer) < LEAST_COVERAGE:
        return []
    return passages


def look_up_recall(example: Any, prediction: Any, trace: Any = None) -> float | None:
    """Return the share of the gold passages that were at least partly read, or None if none is known."""
    read = prediction.get("read")
    if read is None:
        return None
    gold = gold_passages(example)
    if not gold:
        return None
    return sum(was_read(passage, read) for passage in gold) / len(gold)


def was_read(passage: Passage, read: list[dict[str, Any]]) -> bool:
    """Return whether any span that was read overlaps the passage."""
    name = passage.document.name
    return any(span["source"] == name and span["start"] < passage.end and passage.start < span["end"] for span in read)
