"""Labels for the stage that answers from a document: the sentence that holds the answer, and the answer's wording."""

from copy import deepcopy

from sourcewise.core.text import count_words
from sourcewise.lm.parts import stage_in
from sourcewise.optimizers.pools import Demos
from sourcewise.programs.documents import LEARNED_BREVITY, TextAnswerer
from sourcewise.questions.question import MODEL_WRITTEN
from sourcewise.scoring.examples import Case
from sourcewise.scoring.finding import documents_of, holding
from sourcewise.signatures.documents import THE_EXCERPT
from sourcewise.sources.documents.splitting import shown

LONGEST_EXCERPT_WORDS = 60
WORDS_OF_A_BRIEF_ANSWER = 10
FEWEST_ANSWERS_TO_JUDGE = 10
LEAST_SHARE_BRIEF = 0.9
AS_STATED = {"found": True, "cited": THE_EXCERPT, "inferred": False}
"""A model would learn from a demonstration without these to leave them out."""


def label_answer_stage(reader: TextAnswerer, cases: list[Case]) -> tuple[Demos, int]:
    """A page number in another book would teach look-up nothing, so its labels serve as a metric instead."""
    _learn_length(reader, cases)
    demos, labelled = [], 0
    for case in cases:
        found = [(answer, holding(documents_of(case.example), case.question, answer)) for answer in case.answers]
        labelled += any(passages for _, passages in found)
        for answer, passages in found if not case.choices else ():
            if 0 < count_words(excerpt := " ".join(map(shown, passages))) <= LONGEST_EXCERPT_WORDS:
                demos.append({"excerpt": excerpt, "question": case.question, "answer": answer, **AS_STATED})
                break
    return {"write": demos}, labelled


def _learn_length(reader: TextAnswerer, cases: list[Case]) -> None:
    """Only people's own free answers count. Drawn ones are short by construction."""
    own = [case for case in cases if case.answers and not case.choices]
    own = [case for case in own if MODEL_WRITTEN not in case.example.get("tags", ())]
    if len(own) >= FEWEST_ANSWERS_TO_JUDGE:
        brief = sum(min(map(count_words, case.answers)) <= WORDS_OF_A_BRIEF_ANSWER for case in own)
        stage_in(reader.write).learned = deepcopy(LEARNED_BREVITY) if brief >= LEAST_SHARE_BRIEF * len(own) else {}
