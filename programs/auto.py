"""`auto`: the cheapest program that suits the sources."""

from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.lm.metering import announce
from sourcewise.programs import cues
from sourcewise.programs.answering import TextAnswerer
from sourcewise.programs.base import needs_a_plan
from sourcewise.programs.mixed import Mixed, MixedSettings
from sourcewise.programs.readagent.look_up import GistReader
from sourcewise.programs.retrieve import Retriever, RetrieveSettings
from sourcewise.programs.texts import read_whole
from sourcewise.sources.documents.document import Document


class AutoSettings(RetrieveSettings, MixedSettings, frozen=True):
    """Those of the programs that it chooses among."""


class AutoOnDocument(dspy.Module):
    """Three ways to decide what the model reads, and one stage that answers from it."""

    def __init__(self, settings: AutoSettings) -> None:
        super().__init__()
        self.answer = TextAnswerer(settings)
        self.readagent = GistReader(settings)
        self.retrieve = Retriever(settings)
        self.readagent.answer = self.retrieve.answer = self.answer

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        if whole := read_whole(documents, self.answer.room(question, choices)):
            choice = "Chose direct, since the text fits the window"
            answer: Answer = self.answer(whole, question, choices, [])
        elif cues.WHOLE_TEXT.search(question):
            choice = announce("Chose readagent for a question on the whole of a long text")
            answer = self.readagent(documents, question, choices)
        else:
            choice = "Chose retrieve for a question on part of a long text"
            answer = self.retrieve(documents, question, choices)
        answer.steps.insert(0, choice)
        return answer


class Auto(Mixed):
    name = "auto"
    settings_type = AutoSettings
    default_optimizer = "labels"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = AutoOnDocument(self.settings)

    def answer(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        if needs_a_plan(sources):
            answer = super().answer(sources, question, choices)
            answer.steps.insert(0, f"Chose mixed for {len(sources)} sources that are not all documents")
            return answer
        answer = self.ask_directly(sources, question, choices)
        if sources[0].kind != "document":
            answer.steps.insert(0, f"Chose structgpt for a {sources[0].kind}")
        return answer
