"""`direct` on documents."""

from sourcewise.core.answer import Answer
from sourcewise.lm.metering import warn
from sourcewise.lm.outputs import MOST_TOKENS_IN_A_WORD
from sourcewise.lm.parts import Part
from sourcewise.lm.stage import Stage
from sourcewise.programs.baselines.direct.settings import WholeTextSettings
from sourcewise.programs.documents import TextAnswerer
from sourcewise.programs.searching import each_in_turn
from sourcewise.programs.texts import (
    Reading,
    answer_words,
    cut_to,
    first_that_fit,
    read_whole,
    source_text,
    text_of,
    window,
)
from sourcewise.signatures.documents import Reason
from sourcewise.sources.documents.document import Document
from sourcewise.sources.documents.origins import named_files
from sourcewise.sources.documents.search import passages_of

WORDS_BETWEEN_CUTS = 30
WORDS_OF_REASONING = 100
TOKENS_OF_REASONING = 500


class DirectOnDocument(Part):
    def __init__(self, settings: WholeTextSettings) -> None:
        super().__init__()
        self.settings = settings
        self.reason = Stage(Reason, "document.reason")
        self.answer = TextAnswerer(settings)

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        room = self.answer.last_step(
            question, choices, "word " * TOKENS_OF_REASONING * self.settings.chain_of_thought
        ).room
        # Most questions get the same cut, so a server reads it once.
        usual = window() * 7 // 8 - answer_words(self.settings) * MOST_TOKENS_IN_A_WORD
        reading = read_whole(documents, room) or self._cut(documents, question, min(room, max(usual, window() // 2)))
        notes, steps = "", ["Answered in one call"]
        if self.settings.chain_of_thought:
            asked = "\n".join([question, *(choices if self.settings.show_options else ())])
            text = source_text(documents, reading.text)
            notes = self.reason(text=text, question=asked, most_words=WORDS_OF_REASONING).thoughts
            notes = cut_to(notes, TOKENS_OF_REASONING)
            steps = [f"Reasoned: {notes}"]
        answer: Answer = self.answer(reading, steps, question, choices, notes)
        return answer

    def _cut(self, documents: list[Document], question: str, room: int) -> Reading:
        """The first or last part of the text that fits. Files that the question names go before the others."""
        passages = passages_of(documents, WORDS_BETWEEN_CUTS)
        if self.settings.keep == "last":
            passages.reverse()
        named = named_files(documents, question)
        kept = first_that_fit(documents, [*each_in_turn(named, passages), *passages], room)
        seen = sum(passage.words for passage in kept)
        words = sum(document.words for document in documents)
        part = f"only the {self.settings.keep} {seen:,} of its {words:,} words"
        if named:
            part = f"only {seen:,} of its {words:,} words, first those of the files that the question names"
        warn(f"The text was cut: the model saw {part}. The programs readagent and retrieve reach all of it.")
        return Reading(documents, text_of(documents, kept), kept)
