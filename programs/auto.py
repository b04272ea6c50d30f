"""`auto`: the cheapest program that suits the sources."""

from contextlib import suppress
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.metering import announce
from sourcewise.lm.parts import Part, runs_on_a_small_model
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.programs.baselines.retrieve import Retriever, RetrieveSettings
from sourcewise.programs.documents import TextAnswerer
from sourcewise.programs.mixed.across import AcrossSources
from sourcewise.programs.mixed.program import MixedSettings
from sourcewise.programs.readagent.program import GistReader
from sourcewise.programs.structgpt import readers
from sourcewise.programs.texts import read_whole
from sourcewise.signatures.documents import PART, THROUGHOUT, WHOLE, ChooseScope
from sourcewise.sources.documents.document import Document


class AutoSettings(RetrieveSettings, MixedSettings, frozen=True):
    """Those of the programs that it chooses among."""


class AutoOnDocument(Part):
    """Three ways to decide what the model reads, and one stage that answers from it."""

    def __init__(self, settings: AutoSettings) -> None:
        super().__init__()
        self.choose_scope = Stage(ChooseScope, "document.choose_scope", shows=("question", "kinds"), k=settings.demos)
        self.answer = TextAnswerer(settings)
        self.readagent = GistReader(settings, "document.readagent", answer=self.answer)
        self.retrieve = Retriever(settings, self.answer)

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        last = self.answer.last_step(question, choices)
        if whole := read_whole(documents, last.room):
            return last.answer(whole, ["Chose direct, since the text fits the window"])
        reader: Part
        if self._needs_the_whole(question):
            choice, reader = announce("Chose readagent for a question on the whole of a long text"), self.readagent
        else:
            choice, reader = "Chose retrieve for a question on part of a long text", self.retrieve
        answer: Answer = reader(documents, question, choices)
        answer.steps.insert(0, choice)
        return answer

    def _needs_the_whole(self, question: str) -> bool:
        with suppress(*UNUSABLE_REPLY):
            # A small model is quick to ask for the whole, and slow to read it.
            kinds = [PART, WHOLE] if runs_on_a_small_model(self.choose_scope) else [PART, WHOLE, THROUGHOUT]
            return bool(self.choose_scope(question=question, kinds=kinds).asks_for != PART)
        return False


class Auto(Program):
    name = "auto"
    settings_type = AutoSettings
    default_optimizer = "labels"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.graph, self.table, self.database = readers(self.settings)
        self.document = AutoOnDocument(self.settings)
        self.across = AcrossSources(self.settings)

    def answer(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        if needs_a_plan(sources):
            answer: Answer = self.across(sources, question, choices, self.read)
            answer.steps.insert(0, f"Chose mixed for {len(sources)} sources that are not all documents")
            return answer
        answer = self.read(sources, question, choices)
        if sources[0].kind != "document":
            answer.steps.insert(0, f"Chose structgpt for a {sources[0].kind}")
        return answer
