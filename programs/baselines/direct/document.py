"""`direct` on documents."""

from sourcewise.core.answer import Answer
from sourcewise.lm.formatting.outputs import MOST_TOKENS_IN_A_WORD
from sourcewise.lm.metering import warn
from sourcewise.lm.module import Module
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


class DirectOnDocument(Module):
    """Shows the model the whole text, or as much of its start or end as fits, and asks once."""

    def __init__(self, settings: WholeTextSettings) -> None:
        super().__init__()
        self.settings = settings
        self.reason = Stage(Reason, "document.reason")
        self.answer = TextAnswerer(settings)

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        """Read the text, reason about it if `chain_of_thought` is set, and answer."""
        reading = self._read(documents, question, choices)
        notes = ""
        step = "Answered in one call"
        if self.settings.chain_of_thought:
            reply = self.reason(
                text=source_text(documents, reading.text),
                question=self.settings.with_options(question, choices),
                most_words=WORDS_OF_REASONING,
            )
            notes = cut_to(reply.thoughts, TOKENS_OF_REASONING)
            step = f"Reasoned: {notes}"
        answer: Answer = self.answer(reading.with_steps(step), question, choices, notes)
        return answer

    def _read(self, documents: list[Document], question: str, choices: list[str]) -> Reading:
        """Return the whole text if it fits beside the question and any reasoning, and else a part."""
        longest_notes = ""
        if self.settings.chain_of_thought:
            longest_notes = "word " * TOKENS_OF_REASONING
        token_budget = self.answer.token_budget(question, choices, longest_notes)
        whole = read_whole(documents, token_budget)
        if whole:
            return whole
        # Most questions get the same cut, so a server reads it once.
        answer_tokens = answer_words(self.settings) * MOST_TOKENS_IN_A_WORD
        usual_budget = max(window() * 7 // 8 - answer_tokens, window() // 2)
        return self._cut(documents, question, min(token_budget, usual_budget))

    def _cut(self, documents: list[Document], question: str, token_budget: int) -> Reading:
        """Return the first or last part of the text that fits. Files that the question names go before the others."""
        passages = passages_of(documents, WORDS_BETWEEN_CUTS)
        if self.settings.keep == "last":
            passages.reverse()
        named = named_files(documents, question)
        kept = first_that_fit(documents, [*each_in_turn(named, passages), *passages], token_budget)
        seen = sum(passage.words for passage in kept)
        words = sum(document.words for document in documents)
        part = f"only the {self.settings.keep} {seen:,} of its {words:,} words"
        if named:
            part = f"only {seen:,} of its {words:,} words, first those of the files that the question names"
        warn(f"The text was cut: the model saw {part}. The programs readagent and retrieve reach all of it.")
        return Reading(documents, text_of(documents, kept), kept)
