"""The last step of every program on documents: answer from what was read, and find the evidence."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.text import clip, count_words, fold
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import Part
from sourcewise.lm.stage import Stage
from sourcewise.programs.texts import Reading, TextSettings, room_in, source_text
from sourcewise.signatures.documents import NOT_FOUND, AnswerFromText, AnswerInFull, ChooseOption, QuoteSupport
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.support import coverage, find_quote, lacks_a_figure, supporting, supporting_anywhere

QUOTE_WORDS = 50
SHORTEST_QUOTE_WORDS = 3
WELL_COVERED = 0.5
_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”|「([^」]+)」')
# The model has seen no page number of the file, so any that it cites would mislead.
_PAGE_CITATION = re.compile(r"\s*[(\[<](?:see |on |from )?(?:pages?|pp?\.) ?\d[\d\s,–-]*[)\]>]", re.IGNORECASE)


class LastStep(NamedTuple):
    """What is to be done with the text that a reader finds, and how many tokens of it that can take."""

    room: int
    answer: Callable[[Reading, list[str]], Answer]


class TextAnswerer(Part):
    def __init__(self, settings: TextSettings, place: str = "document.answer") -> None:
        super().__init__()
        self.settings = settings
        signature = AnswerInFull if settings.answer_length == "full" else AnswerFromText
        self.write = Stage(signature, f"{place}.write", shows=("excerpt", "question"), k=(settings.demos + 1) // 2)
        self.choose = Stage(ChooseOption, f"{place}.choose")
        self.quote = Stage(QuoteSupport, f"{place}.quote")

    def last_step(self, question: str, choices: Sequence[str], notes: str = "") -> LastStep:
        room = room_in(*self._call(question, choices, notes), self.settings)
        return LastStep(room, partial(self.__call__, question=question, choices=choices, notes=notes))

    def forward(
        self, reading: Reading, steps: list[str], question: str, choices: Sequence[str], notes: str = ""
    ) -> Answer:
        stage, inputs = self._call(question, choices, notes)
        reply = stage(text=source_text(reading.documents, reading.text), **inputs)
        if stage is self.choose:
            said = reply.option
        elif reply.get("found", not fold(reply.answer).startswith(NOT_FOUND)) and fold(reply.answer) != NOT_FOUND:
            said = _PAGE_CITATION.sub("", reply.answer).strip() or reply.answer
        else:
            answer = cited_answer([], reading, question, steps)
            answer.caveat = "" if fold(reply.answer) == NOT_FOUND else reply.answer
            return answer
        return cited_answer([said], reading, question, steps, self._quoted(reading, question, said))

    def _call(self, question: str, choices: Sequence[str], notes: str) -> tuple[dspy.Module, dict[str, Any]]:
        if choices and self.settings.show_options:
            return self.choose, {"question": question, "notes": notes, "options": list(choices)}
        return self.write, {"question": question, "notes": notes, "most_words": self.settings.answer_words}

    def _quoted(self, reading: Reading, question: str, answer: str) -> list[str]:
        if self.settings.quotes and reading.passages:
            text = source_text(reading.documents, reading.text)
            with suppress(*UNUSABLE_REPLY, WindowError):
                said = self.quote(text=text, question=question, answer=answer, most_words=QUOTE_WORDS).quote
                return _quotations(said) or [_PAGE_CITATION.sub("", said)]
        return []


def cited_answer(
    values: list[str], reading: Reading, question: str, steps: list[str], quotes: Sequence[str] = ()
) -> Answer:
    """The answer with the sentences that support it, what was read for it, and how much of the text that spared."""
    evidence = _evidence(reading, question, values[0], quotes) if values else []
    answer = Answer.of(values, evidence=[passage.evidence() for passage in evidence], steps=steps)
    if values and not _is_supported(evidence, reading, question, values[0]):
        answer.mark_unsupported()
    answer.read = [{"source": each.document.name, "start": each.start, "end": each.end} for each in reading.passages]
    words = sum(document.words for document in reading.documents)
    answer.measures = {"compression": 1 - count_words(reading.text) / max(words, 1)}
    return answer


def _evidence(reading: Reading, question: str, answer: str, quotes: Sequence[str]) -> list[Passage]:
    wholes, verified = [document.whole() for document in reading.documents], []
    for quote in [*quotes, *_quotations(answer)]:
        if found := find_quote(reading.passages, quote) or find_quote(wholes, quote):
            verified.append(found)
        else:
            warn(f"The model quoted words that are not in the source, so they are not evidence: {clip(quote, 80)!r}")
    matched = supporting(reading.passages, question, answer)
    # An answer may come from a gist, whose page was never opened.
    if coverage(matched, question, answer) < WELL_COVERED and reading.text:
        elsewhere = supporting_anywhere(reading.documents, question, answer)
        matched = max(matched, elsewhere, key=lambda found: coverage(found, question, answer))
    return list(dict.fromkeys([*verified, *(each for each in matched if not any(map(each.overlaps, verified)))]))


def _is_supported(cited: list[Passage], reading: Reading, question: str, answer: str) -> bool:
    around = [*cited, *supporting(reading.passages, question, answer)]
    return coverage(around, question, answer) >= WELL_COVERED and not lacks_a_figure(
        [*cited, *reading.passages], question, answer
    )


def _quotations(text: str) -> list[str]:
    quoted = ("".join(groups) for groups in _QUOTED.findall(text))
    return [quote for quote in quoted if count_words(quote) >= SHORTEST_QUOTE_WORDS]
