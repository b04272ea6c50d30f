"""The last step of every program on documents: answer from what was read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.text import fold
from sourcewise.lm.context import is_dry_run
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import metered
from sourcewise.lm.module import Module, stage_in, with_examples
from sourcewise.lm.stage import Stage
from sourcewise.programs.citing import Claim, cited_answer, quotations_in
from sourcewise.programs.profile import profile_of
from sourcewise.programs.texts import Reading, TextSettings, answer_words, source_text, text_budget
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
LEARNED_BREVITY = {"rule that keeps a small model brief": ["The training answers are a few words each."]}
"""What `labels` teaches the answer stage. Other models take an answer's length from demonstrations and the question."""
_SIGNATURES = {"auto": AnswerFromText, "brief": AnswerBriefly, "full": AnswerInFull}


class AnswerStage(Stage):
    """The stage that writes an answer. Besides its prompt, it can learn to be brief."""

    def check_learned(self) -> None:
        """Raise `ValueError` if it has learned anything else."""
        if self.learned not in ({}, LEARNED_BREVITY):
            raise ValueError("this stage learns only its prompt, and to be brief")


class TextAnswerer(Module):
    """Answers a question from a `Reading`, with evidence that code has checked."""

    def __init__(self, settings: TextSettings, place: str = "document.answer") -> None:
        super().__init__()
        self.settings = settings
        signature = _SIGNATURES[settings.answer_length]
        demos_shown = (settings.demos + 1) // 2
        self.write = AnswerStage(signature, f"{place}.write", shows=("excerpt", "question"), k=demos_shown)
        self.choose = Stage(ChooseOption, f"{place}.choose")
        self.quote = Stage(QuoteSupport, f"{place}.quote")
        self.classify = Stage(ClassifyReply, f"{place}.classify")

    def forward(self, reading: Reading, question: str, choices: Sequence[str], notes: str = "") -> Answer:
        """Choose an option, or write an answer, from the text that was read."""
        text = source_text(reading.documents, reading.text)
        with metered() as meter:
            if self._shows_options(choices):
                reply = self.choose(text=text, **_choose_inputs(question, choices, notes))
            else:
                reply = self.write(text=text, **self._write_inputs(question, choices, notes))
        answer = self._with_evidence(reply, reading, question, choices)
        answer.certainty = meter.certainty
        return answer

    def _with_evidence(self, reply: Any, reading: Reading, question: str, choices: Sequence[str]) -> Answer:
        """Return the answer that a reply gives, with the passages that bear it out."""
        if self._shows_options(choices):
            citation = Claim.of("", reply.get("cited", ""), reading)
            claim = replace(citation, text=reply.option, is_inferred=True)
        else:
            if not _has_an_answer(reply):
                return _not_found(reply.answer, reading, question)
            claim = Claim.of(reply.answer, reply.get("cited", ""), reading)
            # An answer that is to be mapped to an option is not the final one, so its wording is not judged.
            claim = replace(claim, is_inferred=bool(choices or (claim.cited and reply.get("inferred"))))

        claim = replace(claim, quotes=self._ask_for_quotes(reading, question, claim.text))
        answer = cited_answer(claim, reading, question)
        if answer.unsupported and self._says_it_found_nothing(question, claim.text):
            return _not_found(
                reply.answer, reading.with_steps("Took the reply to mean that nothing was found"), question
            )
        return answer

    def token_budget(self, question: str, choices: Sequence[str], notes: str = "") -> int:
        """Return how many tokens of text `forward` can take with this question."""
        if self._shows_options(choices):
            return text_budget(self.choose, _choose_inputs(question, choices, notes), self.settings)
        return text_budget(self.write, self._write_inputs(question, choices, notes), self.settings)

    def _shows_options(self, choices: Sequence[str]) -> bool:
        return bool(choices) and self.settings.show_options

    def _write_inputs(self, question: str, choices: Sequence[str], notes: str) -> dict[str, Any]:
        """Return the inputs of `write` but the text. A small model is also shown how long an answer should be."""
        length = self.settings.answer_length
        inputs: dict[str, Any] = {"question": question, "notes": notes}
        if profile_of(self.write).answer_examples:
            stage = stage_in(self.write)
            if length == "auto" and stage.learned == LEARNED_BREVITY:
                length = "brief"
                # A user's own prompt stands.
                if stage is self.write and stage.signature.equals(AnswerFromText):
                    inputs["signature"] = AnswerBriefly
            if length == "brief":
                inputs["notes"] = f"{notes}\n{BE_BRIEF}".strip()
                inputs |= with_examples(self.write, BRIEF_EXAMPLES)
            elif length == "auto":
                inputs |= with_examples(self.write, FORM_EXAMPLES)
            if choices:
                length = "full"  # It fills any room, and an answer that is only mapped needs none for a table.
        inputs["most_words"] = answer_words(self.settings, length)
        return inputs

    def _ask_for_quotes(self, reading: Reading, question: str, answer: str) -> list[str]:
        """Return the words that the model quotes for its answer, if the setting `quotes` asks for them."""
        if not (self.settings.quotes and reading.passages):
            return []
        text = source_text(reading.documents, reading.text)
        try:
            quote = self.quote(text=text, question=question, answer=answer, most_words=QUOTE_WORDS).quote
        except (*UNUSABLE_REPLY, WindowError):
            return []
        return quotations_in(quote) or [Claim.of(quote, "", reading).text]

    def _says_it_found_nothing(self, question: str, reply: str) -> bool:
        """Ask whether a small model's reply means "not found". It has no output `found`, and uses its own words."""
        if not profile_of(self.write).checks_for_no_answer or is_dry_run():
            return False
        try:
            kind = self.classify(question=question, reply=reply, kinds=[GIVES_AN_ANSWER, FINDS_NO_ANSWER]).kind
        except (*UNUSABLE_REPLY, WindowError):
            return False
        return bool(kind == FINDS_NO_ANSWER)


def _choose_inputs(question: str, choices: Sequence[str], notes: str) -> dict[str, Any]:
    return {"question": question, "notes": notes, "options": list(choices)}


def _has_an_answer(reply: Any) -> bool:
    """Tell whether the model found an answer. One that was not asked for `found` is judged by its first words."""
    answer = fold(reply.answer)
    if answer == NOT_FOUND:
        return False
    return bool(reply.get("found", not answer.startswith(NOT_FOUND)))


def _not_found(reply: str, reading: Reading, question: str) -> Answer:
    """Return "not found", with anything more that the model said as its caveat."""
    answer = cited_answer(None, reading, question)
    if fold(reply) != NOT_FOUND:
        answer.caveat = Claim.of(reply, "", reading).text
    return answer
