"""Having a model word what code has drawn, and asking each wording back."""

import random
from collections.abc import Callable, Sequence

from sourcewise.core.text import one_line
from sourcewise.lm.stage import Stage
from sourcewise.programs.profile import profile_of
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

SHARE_REWORDED_BY_A_SMALL_MODEL = 0.125


class Wording:
    """The stages that word a draft and check the wording. Every random choice is seeded by the text in hand."""

    def __init__(self) -> None:
        self.name_relation = Stage(NameRelation, examples=NAMING_EXAMPLES)
        self.word = Stage(WordQuestion, examples=WORDING_EXAMPLES)
        self.ask_back = Stage(AskBack)
        self.ask_of_passage = Stage(AskOfPassage)
        self.answer_back = Stage(AnswerBack)

    def reworded(self, draft: str, rivals: Sequence[str], fits: Callable[[str], bool], notes: str = "") -> str | None:
        """Return the draft in a person's words, if those pass `fits` and single it out among its rivals."""
        style = random.Random(draft).choice(STYLES)
        question = one_line(self.word(notes=notes, draft=draft, style=style).question)
        if fits(question) and self.means(question, draft, rivals, notes):
            return question
        return None

    def reworded_or_plain(
        self,
        draft: str,
        rivals: Sequence[str],
        fits: Callable[[str], bool],
        plain: str | None,
        *,
        is_long: bool = False,
    ) -> str | None:
        """Return the reworded draft, or else `plain`: a wording that code made of the model's own checked nouns."""
        if not plain or not fits(plain):
            return self.reworded(draft, rivals, fits)
        if self.leaves_plain(draft, is_long=is_long):
            return plain
        return self.reworded(draft, rivals, fits) or plain

    def leaves_plain(self, draft: str, *, is_long: bool = False) -> bool:
        """Tell whether this draft keeps code's wording, as all long ones and most others do for a small model."""
        if not profile_of(self.word).leaves_drafts_plain:
            return False
        return is_long or random.Random(draft).random() > SHARE_REWORDED_BY_A_SMALL_MODEL

    def means(self, question: str, meant: str, rivals: Sequence[str], notes: str = "") -> bool:
        """Tell whether the model picks `meant` from among its rivals as the question's meaning."""
        # Shuffled, so that a model that favours one place in a list does not pass by that.
        readings = random.Random(question).sample([meant, *rivals], len(rivals) + 1)
        reply = self.ask_back(notes=notes, question=question, readings=[*readings, NO_READING], meant=meant)
        return bool(reply.reading == meant)
