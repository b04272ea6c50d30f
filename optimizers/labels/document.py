"""Labels for the stage that answers from a document: the sentence that holds the answer, and the answer's wording."""

from copy import deepcopy

from sourcewise.core.text import count_words
from sourcewise.lm.module import stage_in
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
"""The other outputs of a demonstration. A model would learn from one without them to leave them out."""


def label_answer_stage(reader: TextAnswerer, cases: list[Case]) -> tuple[Demos, int]:
    """Return demonstrations for the answering stage, and how many answers were found. It may also learn to be brief.

    Look-up gets none: a page number in another book would teach it nothing, so its labels serve as a metric instead.
    """
    _learn_brevity(reader, cases)
    demos = []
    labelled = 0
    for case in cases:
        excerpts = _excerpts(case)
        if excerpts:
            labelled += 1
        if case.choices:
            continue
        for answer, excerpt in excerpts.items():
            if 0 < count_words(excerpt) <= LONGEST_EXCERPT_WORDS:
                demos.append({"excerpt": excerpt, "question": case.question, "answer": answer, **AS_STATED})
                break
    return {"write": demos}, labelled


def _excerpts(case: Case) -> dict[str, str]:
    """Return the text that holds each of the case's answers, for those that its documents have."""
    excerpts = {}
    for answer in case.answers:
        passages = holding(documents_of(case.example), case.question, answer)
        if passages:
            excerpts[answer] = " ".join(shown(passage) for passage in passages)
    return excerpts


def _learn_brevity(reader: TextAnswerer, cases: list[Case]) -> None:
    """Have the stage answer briefly if nearly all of people's own free answers do. Drawn ones are always short."""
    lengths = []
    for case in cases:
        if case.answers and not case.choices and MODEL_WRITTEN not in case.example.get("tags", ()):
            lengths.append(min(count_words(answer) for answer in case.answers))
    if len(lengths) < FEWEST_ANSWERS_TO_JUDGE:
        return
    brief = [length for length in lengths if length <= WORDS_OF_A_BRIEF_ANSWER]
    stage = stage_in(reader.write)
    if len(brief) >= LEAST_SHARE_BRIEF * len(lengths):
        stage.learned = deepcopy(LEARNED_BREVITY)
    else:
        stage.learned = {}
