"""Having a model word what code has drawn, and asking each wording back."""

import random
from collections.abc import Callable, Sequence

from sourcewise.core.text import one_line
from sourcewise.lm.parts import runs_on_a_small_model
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

SHARE_FOR_A_SMALL_MODEL = 0.125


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

    def reworded_or_plain(
        self,
        draft: str,
        rivals: Sequence[str],
        fits: Callable[[str], bool],
        plain: str | None,
        *,
        is_long: bool = False,
    ) -> str | None:
        """`plain` is made of the model's own checked nouns."""
        plain = plain if plain and fits(plain) else None
        if plain and self.leaves_plain(draft, is_long=is_long):
            return plain
        return self.reworded(draft, rivals, fits) or plain

    def leaves_plain(self, draft: str, *, is_long: bool = False) -> bool:
        """A small model is slow, passes some of its wrong wordings, and garbles a long draft."""
        is_left = is_long or random.Random(draft).random() > SHARE_FOR_A_SMALL_MODEL
        return is_left and runs_on_a_small_model(self.word)

    def means(self, question: str, meant: str, rivals: Sequence[str], notes: str = "") -> bool:
        """A model that favours one place in a list must not pass by that, so the places vary."""
        readings = random.Random(question).sample([meant, *rivals], len(rivals) + 1)
        reply = self.ask_back(notes=notes, question=question, readings=[*readings, NO_READING], meant=meant)
        return bool(reply.reading == meant)
