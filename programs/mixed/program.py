"""`mixed`: one plan over several kinds of source, whose steps ask them through ReadAgent and StructGPT."""

from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.programs.base import Program
from sourcewise.programs.extract import ExtractSettings
from sourcewise.programs.mixed.across import AcrossSources
from sourcewise.programs.pearl.planner import PlanSettings
from sourcewise.programs.pearl.table_steps import TableSteps
from sourcewise.programs.readagent.program import ReadAndAnswer
from sourcewise.programs.readagent.settings import ReadAgentSettings
from sourcewise.programs.structgpt import readers
from sourcewise.programs.structgpt.settings import StructGPTSettings


class MixedSettings(PlanSettings, ReadAgentSettings, ExtractSettings, StructGPTSettings, frozen=True):
    """The settings of the planner, and of the programs that its steps ask."""


class Mixed(Program):
    """The `mixed` program: a reader for each kind of source, and a plan that asks them."""

    name = "mixed"
    settings_type = MixedSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.graph, self.table, self.database = readers(self.settings)
        self.document = ReadAndAnswer(self.settings, whole_if_it_fits=True)
        self.across = AcrossSources(self.settings, TableSteps(self.settings, self.database))

    def answer(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        """Answer with a plan, even from one source."""
        answer: Answer = self.across(sources, question, choices, self.read)
        return answer
