"""`auto`: the cheapest program that suits the sources."""

import re
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.metering import announce
from sourcewise.lm.module import Module
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.programs.baselines.retrieve import Retriever, RetrieveSettings
from sourcewise.programs.documents import TextAnswerer
from sourcewise.programs.mixed.across import AcrossSources
from sourcewise.programs.mixed.program import MixedSettings
from sourcewise.programs.pearl.each_file import EachFile, partial_coverage
from sourcewise.programs.pearl.table_steps import TableSteps
from sourcewise.programs.profile import profile_of
from sourcewise.programs.readagent.program import ReadAndAnswer
from sourcewise.programs.structgpt import readers
from sourcewise.programs.texts import Reading, read_whole
from sourcewise.signatures.documents import PART, THROUGHOUT, WHOLE, ChooseScope
from sourcewise.sources.documents.document import Document

MOST_FILES_READ_AS_ONE = 3
"""So few files take no table to count or rank, and one call answers if they fit the window."""
_MARKDOWN_TABLE = re.compile(r"^[ |:]*-{3,}[ :]*\|[ :]*-{3}", re.MULTILINE)


class AutoSettings(RetrieveSettings, MixedSettings, frozen=True):
    """The settings of the programs that it chooses among."""


class AutoOnDocument(Module):
    """Chooses how documents are read: each by itself, or as one text that is shown whole, searched or gisted."""

    def __init__(self, settings: AutoSettings, tables: TableSteps) -> None:
        super().__init__()
        self.choose_scope = Stage(ChooseScope, "document.choose_scope", shows=("question", "kinds"), k=settings.demos)
        self.answer = TextAnswerer(settings)
        self.readagent = ReadAndAnswer(settings, "document.readagent", answer=self.answer)
        self.retrieve = Retriever(settings, self.answer)
        self.each_file = EachFile(settings, tables)

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        """Read each file by itself, if the question needs them all. Else read the whole text, or search it."""
        whole = read_whole(documents, self.answer.token_budget(question, choices))
        if whole and len(documents) <= MOST_FILES_READ_AS_ONE:
            direct_answer = self._answer_directly(whole, question, choices)
            # A table in words has no types, and can be neither saved nor charted.
            if _MARKDOWN_TABLE.search(direct_answer.answer) and self.each_file.suits(documents, question):
                return self._answer_from_each_file(documents, question, choices)
            return direct_answer
        if self.each_file.suits(documents, question):
            return self._answer_from_each_file(documents, question, choices)
        if whole:
            return self._answer_directly(whole, question, choices)

        reader: Module
        if self._is_about_the_whole(question):
            step = announce("Chose readagent for a question on the whole of a long text")
            reader = self.readagent
        else:
            step = "Chose retrieve for a question on part of a long text"
            reader = self.retrieve
        answer: Answer = reader(documents, question, choices)
        answer.steps.insert(0, step)
        answer.steps += partial_coverage(answer, documents)
        return answer

    def _answer_directly(self, whole: Reading, question: str, choices: list[str]) -> Answer:
        answer: Answer = self.answer(
            whole.with_steps("Chose direct, since the text fits the window"), question, choices
        )
        return answer

    def _answer_from_each_file(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        step = announce(f"Chose a plan for a question on each of {len(documents):,} files")
        answer: Answer = self.each_file(documents, question, choices)
        answer.steps.insert(0, step)
        return answer

    def _is_about_the_whole(self, question: str) -> bool:
        scopes = [PART, WHOLE]
        if not profile_of(self.choose_scope).narrow_scopes:
            scopes.append(THROUGHOUT)
        try:
            scope: str = self.choose_scope(question=question, kinds=scopes).asks_for
        except UNUSABLE_REPLY:
            return False
        return scope != PART


class Auto(Program):
    """The default program. It chooses a method by the kind and the length of the sources."""

    name = "auto"
    settings_type = AutoSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.graph, self.table, self.database = readers(self.settings)
        tables = TableSteps(self.settings, self.database)
        self.document = AutoOnDocument(self.settings, tables)
        self.across = AcrossSources(self.settings, tables)

    def answer(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        """Plan across sources of several kinds, and otherwise use the reader of their one kind."""
        if needs_a_plan(sources):
            answer: Answer = self.across(sources, question, choices, self.read)
            answer.steps.insert(0, f"Chose mixed for {len(sources)} sources that are not all documents")
            return answer
        answer = self.read(sources, question, choices)
        if sources[0].kind != "document":
            answer.steps.insert(0, f"Chose structgpt for a {sources[0].kind}")
        return answer
