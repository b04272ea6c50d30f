"""Having a model word what code has drawn, and asking each wording back."""

import random
from collections.abc import Callable, Sequence

from sourcewise.core.text import one_line
from sourcewise.lm.stage import Stage
from sourcewise.signatures.questions import (
    NAMING_EXAMPLES,
    NO_READING,
    STYLES,
    WORDING_EXAMPLES,
    AnswerBack,
    AskBack,
    AskOfPassage,
    NameRelation,
    WordQuestion,
)


class Wording:
    def __init__(self) -> None:
        self.name_relation = Stage(NameRelation, examples=NAMING_EXAMPLES)
        self.word = Stage(WordQuestion, examples=WORDING_EXAMPLES)
        self.ask_back = Stage(AskBack)
        self.ask_of_passage = Stage(AskOfPassage)
        self.answer_back = Stage(AnswerBack)

    def reworded(self, draft: str, rivals: Sequence[str], fits: Callable[[str], bool], notes: str = "") -> str | None:
        """The draft in a person's words, if those pass `fits` and single it out among its rivals."""
        style = random.Random(draft).choice(STYLES)
        question = one_line(self.word(notes=notes, draft=draft, style=style).question)
        return question if fits(question) and self.means(question, draft, rivals, notes) else None

    def means(self, question: str, meant: str, rivals: Sequence[str], notes: str = "") -> bool:
        """A model that favours one place in a list must not pass by that, so the places vary."""
        readings = random.Random(question).sample([meant, *rivals], len(rivals) + 1)
        reply = self.ask_back(notes=notes, question=question, readings=[*readings, NO_READING], meant=meant)
        return bool(reply.reading == meant)
