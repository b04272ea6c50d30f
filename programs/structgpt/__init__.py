"""StructGPT: read structured data through fixed interfaces, and let the model only choose among what they return."""

from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.programs.base import Program
from sourcewise.programs.structgpt.graph import GraphReader
from sourcewise.programs.structgpt.settings import StructGPTSettings


class StructGPT(Program):
    name = "structgpt"
    settings_type = StructGPTSettings
    default_optimizer = "labels"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.graph = GraphReader(self.settings)

    def answer(self, sources: list[Source], question: str) -> Answer:
        source = self.only_source(sources)
        answer: Answer = getattr(self, source.kind)(source, question)
        return answer
