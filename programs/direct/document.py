"""`direct` on documents."""

import dspy

from sourcewise.core.answer import Answer
from sourcewise.lm.metering import warn
from sourcewise.programs.answering import Reading, TextAnswerer
from sourcewise.programs.direct.settings import WholeTextSettings
from sourcewise.programs.texts import first_that_fit, text_of, whole_if_it_fits, window
from sourcewise.sources.documents.document import Document
from sourcewise.sources.documents.search import passages_of

WORDS_BETWEEN_CUTS = 30


class DirectOnDocument(dspy.Module):
    def __init__(self, settings: WholeTextSettings) -> None:
        super().__init__()
        self.settings = settings
        self.answer = TextAnswerer(settings)

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        room = self.answer.room(question, choices)
        if (text := whole_if_it_fits(documents, room)) is not None:
            reading = Reading(documents, text, [document.whole() for document in documents])
        else:
            # Most questions then get the same cut, so a server reads it once.
            reading = self._cut(documents, min(room, window() * 7 // 8))
        answer: Answer = self.answer(reading, question, choices, ["Answered in one call"])
        return answer

    def _cut(self, documents: list[Document], room: int) -> Reading:
        passages = passages_of(documents, WORDS_BETWEEN_CUTS)
        kept = first_that_fit(documents, passages if self.settings.keep == "first" else passages[::-1], room)
        seen, words = sum(passage.words for passage in kept), sum(document.words for document in documents)
        warn(
            f"The text was cut: the model saw only the {self.settings.keep} {seen:,} of its {words:,} words. "
            "The programs readagent and retrieve reach all of it."
        )
        return Reading(documents, text_of(documents, kept), kept)
