"""`auto`: the cheapest program that suits the sources."""

from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.programs import cues
from sourcewise.programs.answering import Reading
from sourcewise.programs.readagent.look_up import GistReader
from sourcewise.programs.readagent.settings import ReadAgentSettings
from sourcewise.programs.retrieve import Retriever, RetrieveSettings
from sourcewise.programs.structgpt import StructGPT
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.texts import whole_if_it_fits
from sourcewise.sources.documents.document import Document


class AutoSettings(RetrieveSettings, ReadAgentSettings, StructGPTSettings, frozen=True):
    """Those of the programs that it chooses among."""


class AutoOnDocument(dspy.Module):
    """Three ways to decide what the model reads, and one stage that answers from it."""

    def __init__(self, settings: AutoSettings) -> None:
        super().__init__()
        self.readagent = GistReader(settings)
        self.retrieve = Retriever(settings)
        self.retrieve.answer = self.readagent.answer

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        answerer = self.readagent.answer
        if (text := whole_if_it_fits(documents, answerer.room(question, choices))) is not None:
            reading = Reading(documents, text, [document.whole() for document in documents])
            answer: Answer = answerer(reading, question, choices, ["Chose direct, since the text fits the window"])
        elif cues.WHOLE_TEXT.search(question):
            answer = self.readagent(documents, question, choices)
            answer.steps.insert(0, "Chose readagent for a question on the whole of a long text")
        else:
            answer = self.retrieve(documents, question, choices)
            answer.steps.insert(0, "Chose retrieve for a question on part of a long text")
        return answer


class Auto(StructGPT):
    """Structured sources go to StructGPT, which reads only the part of them that a question needs."""

    name = "auto"
    settings_type = AutoSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = AutoOnDocument(self.settings)

    def answer(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        answer = super().answer(sources, question, choices)
        if sources[0].kind != "document":
            answer.steps.insert(0, f"Chose structgpt for a {sources[0].kind}")
        return answer
