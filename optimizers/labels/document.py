"""Labels for the stage that answers from a document: the sentence that holds the answer, and the answer's wording."""

from sourcewise.core.text import count_words
from sourcewise.optimizers.pools import Demos
from sourcewise.questions.question import MODEL_WRITTEN
from sourcewise.scoring.examples import Case
from sourcewise.scoring.finding import documents_of, holding
from sourcewise.signatures.documents import THE_EXCERPT
from sourcewise.sources.documents.splitting import shown

LONGEST_EXCERPT_WORDS = 60
WORDS_OF_A_BRIEF_ANSWER = 10
FEWEST_BRIEF_ANSWERS = 10
LEAST_SHARE_BRIEF = 0.9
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


def are_brief(cases: list[Case]) -> bool:
    """Whether people's own free answers are nearly all a few words. Drawn ones are short by construction."""
    own = [case for case in cases if case.answers and not case.choices]
    own = [case for case in own if MODEL_WRITTEN not in case.example.get("tags", ())]
    brief = sum(min(map(count_words, case.answers)) <= WORDS_OF_A_BRIEF_ANSWER for case in own)
    return brief >= max(FEWEST_BRIEF_ANSWERS, LEAST_SHARE_BRIEF * len(own))
