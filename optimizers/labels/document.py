"""Labels for the stage that answers from a document: the sentence that holds the answer, and the answer's wording."""

from sourcewise.core.text import count_words
from sourcewise.optimizers.pools import Demos
from sourcewise.scoring.examples import Case
from sourcewise.scoring.finding import documents_of, holding
from sourcewise.signatures.documents import THE_EXCERPT
from sourcewise.sources.documents.splitting import shown

LONGEST_EXCERPT_WORDS = 60
AS_STATED = {"found": True, "cited": THE_EXCERPT, "inferred": False}
"""A model would learn from a demonstration without these to leave them out."""


def label_answer_stage(_: object, cases: list[Case]) -> tuple[Demos, int]:
    """A page number in another book would teach look-up nothing, so its labels serve as a metric instead."""
    demos, labelled = [], 0
    for case in cases:
        found = [(answer, holding(documents_of(case.example), case.question, answer)) for answer in case.answers]
        labelled += any(passages for _, passages in found)
        for answer, passages in found if not case.choices else ():
            if 0 < count_words(excerpt := " ".join(map(shown, passages))) <= LONGEST_EXCERPT_WORDS:
                demos.append({"excerpt": excerpt, "question": case.question, "answer": answer, **AS_STATED})
                break
    return {"write": demos}, labelled
