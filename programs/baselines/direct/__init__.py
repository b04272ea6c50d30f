"""The plain baseline: show the model the source, and ask once."""

from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import Source
from sourcewise.lm.context import CALL_OPTIONS
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.programs.baselines.direct.document import DirectOnDocument
from sourcewise.programs.baselines.direct.graph import DirectOnGraph
from sourcewise.programs.baselines.direct.settings import DirectSettings
from sourcewise.programs.baselines.direct.several import as_document
from sourcewise.programs.baselines.direct.tabular import DirectOnDatabase, DirectOnTable
from sourcewise.programs.readings import with_each_reading


class Direct(Program):
    """Answers in one call from as much of the source as fits. The other programs are measured against it."""

    name = "direct"
    settings_type = DirectSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = DirectOnDocument(self.settings)
        self.graph = DirectOnGraph(self.settings)
        self.table = DirectOnTable(self.settings)
        self.database = DirectOnDatabase(self.settings)

    def answer(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        """Answer by the reader of the sources' kind, or from their text if they are of several kinds."""
        # A window that is only assumed is no reason to cut: the server refuses what it cannot take.
        with CALL_OPTIONS.update(reads_whole=True):
            if needs_a_plan(sources):
                return with_each_reading(sources, lambda reading: self._answer_from_text(reading, question, choices))
            return self.read(sources, question, choices)

    def _answer_from_text(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        """Write several kinds of source out as documents, and answer from those."""
        placeholders = Placeholders(question)
        answer: Answer = self.document([as_document(source, placeholders) for source in sources], question, choices)
        answer.answer = str(placeholders.reveal(answer.answer))
        answer.values = placeholders.reveal(answer.values)
        # Offsets into text that was made up for the prompt would lead nowhere.
        documents = {source.name for source in sources if source.kind == "document"}
        answer.evidence = [item for item in answer.evidence if item.source in documents]
        return answer
