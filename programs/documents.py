"""The last step of every program on documents: answer from what was read."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.text import fold
from sourcewise.lm.context import STAND_IN
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.parts import Part, runs_on_a_small_model, stage_in, with_examples
from sourcewise.lm.stage import Stage
from sourcewise.programs.citing import Claim, cited_answer, quotations_in
from sourcewise.programs.texts import Reading, TextSettings, answer_words, room_in, source_text
from sourcewise.signatures.documents import (
    BE_BRIEF,
    BRIEF_EXAMPLES,
    FINDS_NO_ANSWER,
    FORM_EXAMPLES,
    GIVES_AN_ANSWER,
    NOT_FOUND,
    AnswerBriefly,
    AnswerFromText,
    AnswerInFull,
    ChooseOption,
    ClassifyReply,
    QuoteSupport,
)

QUOTE_WORDS = 50
_SIGNATURES = {"auto": AnswerFromText, "brief": AnswerBriefly, "full": AnswerInFull}
LEARNED_BREVITY = {"rule that keeps a small model brief": ["The training answers are a few words each."]}
"""Other models take an answer's length from the demonstrations and the question."""


class LastStep(NamedTuple):
    """What is to be done with the text that a reader finds, and how many tokens of it that can take."""

    room: int
    answer: Callable[[Reading, list[str]], Answer]


class AnswerStage(Stage):
    def check_learned(self) -> None:
        if self.learned not in ({}, LEARNED_BREVITY):
            raise ValueError("this stage learns only its prompt, and to be brief")


class TextAnswerer(Part):
    def __init__(self, settings: TextSettings, place: str = "document.answer") -> None:
        super().__init__()
        self.settings = settings
        signature = _SIGNATURES[settings.answer_length]
        shown = (settings.demos + 1) // 2
        self.write = AnswerStage(signature, f"{place}.write", shows=("excerpt", "question"), k=shown)
        self.choose = Stage(ChooseOption, f"{place}.choose")
        self.quote = Stage(QuoteSupport, f"{place}.quote")
        self.classify = Stage(ClassifyReply, f"{place}.classify")

    def last_step(self, question: str, choices: Sequence[str], notes: str = "") -> LastStep:
        room = room_in(*self._call(question, choices, notes), self.settings)
        return LastStep(room, partial(self.__call__, question=question, choices=choices, notes=notes))

    def forward(
        self, reading: Reading, steps: list[str], question: str, choices: Sequence[str], notes: str = ""
    ) -> Answer:
        stage, inputs = self._call(question, choices, notes)
        reply = stage(text=source_text(reading.documents, reading.text), **inputs)
        if stage is self.choose:
            claim = replace(Claim.of("", reply.get("cited", ""), reading), text=reply.option, is_inferred=True)
        elif reply.get("found", not fold(reply.answer).startswith(NOT_FOUND)) and fold(reply.answer) != NOT_FOUND:
            claim = Claim.of(reply.answer, reply.get("cited", ""), reading)
            # An answer that is to be mapped to an option is not the final one, so its wording is not judged.
            claim = replace(claim, is_inferred=bool(choices or (claim.cited and reply.get("inferred"))))
        else:
            return _not_found(reply.answer, reading, question, steps)
        claim = replace(claim, quotes=self._quoted(reading, question, claim.text))
        answer = cited_answer(claim, reading, question, steps)
        if answer.get("unsupported") and self._finds_no_answer(question, claim.text):
            return _not_found(
                reply.answer, reading, question, [*steps, "Took the reply to mean that nothing was found"]
            )
        return answer

    def _finds_no_answer(self, question: str, said: str) -> bool:
        """A small model is not asked for `found`, and often says in its own words that it found nothing."""
        if runs_on_a_small_model(self.write) and not STAND_IN.get():
            with suppress(*UNUSABLE_REPLY, WindowError):
                kinds = [GIVES_AN_ANSWER, FINDS_NO_ANSWER]
                return bool(self.classify(question=question, reply=said, kinds=kinds).kind == FINDS_NO_ANSWER)
        return False

    def _call(self, question: str, choices: Sequence[str], notes: str) -> tuple[dspy.Module, dict[str, Any]]:
        if choices and self.settings.show_options:
            return self.choose, {"question": question, "notes": notes, "options": list(choices)}
        stage, length, is_small = stage_in(self.write), self.settings.answer_length, runs_on_a_small_model(self.write)
        inputs: dict[str, Any] = {"question": question, "notes": notes}
        if is_small and length == "auto" and stage.learned:
            length = "brief"
            if stage is self.write and stage.signature.equals(AnswerFromText):  # a user's own prompt stands
                inputs["signature"] = AnswerBriefly
        inputs["most_words"] = answer_words(self.settings, length)
        if is_small and length == "brief":
            inputs |= {"notes": f"{notes}\n{BE_BRIEF}".strip(), **with_examples(self.write, BRIEF_EXAMPLES)}
        elif is_small and length == "auto":
            inputs |= with_examples(self.write, FORM_EXAMPLES)
        return self.write, inputs

    def _quoted(self, reading: Reading, question: str, answer: str) -> list[str]:
        if self.settings.quotes and reading.passages:
            text = source_text(reading.documents, reading.text)
            with suppress(*UNUSABLE_REPLY, WindowError):
                said = self.quote(text=text, question=question, answer=answer, most_words=QUOTE_WORDS).quote
                return quotations_in(said) or [Claim.of(said, "", reading).text]
        return []


def _not_found(said: str, reading: Reading, question: str, steps: list[str]) -> Answer:
    answer = cited_answer(None, reading, question, steps)
    answer.caveat = "" if fold(said) == NOT_FOUND else Claim.of(said, "", reading).text
    return answer
