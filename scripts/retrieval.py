"""How much of QMSum's gold spans `retrieve` finds on the whole test file. No model is called.

Usage: python scripts/retrieval.py QMSUM_FOLDER
"""

import sys
from statistics import fmean

import dspy

import sourcewise
from sourcewise.programs.texts import first_that_fit
from sourcewise.scoring.finding import gold_passages
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.search import PASSAGE_WORDS, passages_of

BUDGETS = (1000, 2000, 4000)


def shares(gold: list[Passage], read: list[Passage]) -> list[tuple[bool, float]]:
    """For each gold span, whether what was read touches it, and the share of its characters that were read."""
    return [
        (
            any(map(span.overlaps, read)),
            sum(max(0, min(span.end, each.end) - max(span.start, each.start)) for each in read)
            / (span.end - span.start),
        )
        for span in gold
    ]


def main(folder: str) -> None:
    examples = [each for each in sourcewise.load_dataset(f"qmsum:{folder}").examples("test") if each.spans]
    print(f"{sum(len(each.spans) for each in examples)} spans of {len(examples)} queries")
    for budget in BUDGETS:
        retriever = sourcewise.load_program("retrieve", budget=budget).document
        found: dict[str, list[tuple[bool, float]]] = {"retrieve": [], "the opening": []}
        for example in examples:
            documents, gold = [example.source], gold_passages(example)
            found["retrieve"] += shares(
                gold, first_that_fit(documents, retriever.search(documents, example.question, budget), budget)
            )
            found["the opening"] += shares(
                gold, first_that_fit(documents, passages_of(documents, PASSAGE_WORDS), budget)
            )
        for name, spans in found.items():
            touched, covered = map(fmean, zip(*spans, strict=True))
            print(f"{budget} tokens, {name}: {touched:.1%} of spans touched, {covered:.1%} of a span read on average")


if __name__ == "__main__":
    # This model is only asked for its window, and tokens are estimated.
    with dspy.context(lm=sourcewise.connect("unused", base_url="http://127.0.0.1/v1", max_calls=0)):
        main(sys.argv[1])
