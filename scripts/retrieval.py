"""How much of QMSum's gold spans each kind of search finds in 2,000 tokens. No language model is called.

Usage: python scripts/retrieval.py QMSUM_FOLDER [SPLIT]
"""

import sys
from statistics import fmean

import dspy

import sourcewise
from sourcewise.programs.texts import first_that_fit
from sourcewise.scoring.finding import gold_passages
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.search import PASSAGE_WORDS, passages_of

BUDGET = 2000
SEARCHES = {"words": {"search": "bm25"}, "hybrid, without the reranker": {"rerank": False}, "hybrid": {}}


def shares(gold: list[Passage], read: list[Passage]) -> list[tuple[bool, float]]:
    """Return for each gold span whether what was read touches it, and the share of its characters that were read."""
    found = []
    for span in gold:
        is_touched = any(map(span.overlaps, read))
        characters = sum(max(0, min(span.end, passage.end) - max(span.start, passage.start)) for passage in read)
        found.append((is_touched, characters / (span.end - span.start)))
    return found


def main(folder: str, split: str = "test") -> None:
    """Print what each search finds, after what reading the opening would."""
    examples = [each for each in sourcewise.load_dataset(f"qmsum:{folder}").examples(split) if each.spans]
    print(f"{sum(len(each.spans) for each in examples)} spans of {len(examples)} queries")
    for name, settings in {"the opening": None, **SEARCHES}.items():
        retriever = sourcewise.load_program("retrieve", **(settings or {})).document
        spans = []
        for example in examples:
            documents = [example.source]
            if settings is None:
                found = passages_of(documents, PASSAGE_WORDS)
            else:
                found = retriever.search(documents, example.question, BUDGET)
            spans += shares(gold_passages(example), first_that_fit(documents, found, BUDGET))
        touched, covered = map(fmean, zip(*spans, strict=True))
        print(f"{name}: {touched:.1%} of spans touched, {covered:.1%} of a span read on average", flush=True)


if __name__ == "__main__":
    # This model is only asked for its window, and tokens are estimated.
    with dspy.context(lm=sourcewise.connect("unused", base_url="http://127.0.0.1/v1", max_calls=0)):
        main(*sys.argv[1:])
