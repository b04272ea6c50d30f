"""Whether a program read the part of a document that holds the answer."""

from typing import Any

from sourcewise.scoring.examples import gold_of
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.support import coverage, supporting_anywhere
from sourcewise.sources.opening import open_sources

LEAST_COVERAGE = 0.6


def documents_of(example: Any) -> list[Document]:
    return [source for source in open_sources(example["source"]) if isinstance(source, Document)]


def gold_passages(example: Any) -> list[Passage]:
    """A benchmark's own spans; else the sentences that hold most of a gold answer's words, if there are any."""
    documents = documents_of(example)
    if example.get("spans"):
        return [Passage(documents[0], start, end) for start, end in example["spans"]]
    return next(
        (found for answer in gold_of(example) if (found := holding(documents, example["question"], answer))), []
    )


def holding(documents: list[Document], question: str, answer: str) -> list[Passage]:
    found = supporting_anywhere(documents, question, answer) if documents else []
    return found if coverage(found, question, answer) >= LEAST_COVERAGE else []


def look_up_recall(example: Any, prediction: Any, trace: Any = None) -> float | None:
    """The share of the gold passages that what was read touches. None where it is not known where the answer lies."""
    if prediction.get("read") is None or not (gold := gold_passages(example)):
        return None
    return sum(was_read(passage, prediction["read"]) for passage in gold) / len(gold)


def was_read(passage: Passage, read: list[dict[str, Any]]) -> bool:
    name = passage.document.name
    return any(each["source"] == name and each["start"] < passage.end and passage.start < each["end"] for each in read)
