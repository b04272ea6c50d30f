"""StructGPT: read structured data through fixed interfaces, and let the model only choose among what they return."""

from typing import Any, ClassVar

from sourcewise.programs.base import Program, Settings
from sourcewise.programs.structgpt.database import SqlWriter
from sourcewise.programs.structgpt.graph import GraphReader
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.table import TableReader


class StructGPT(Program):
    name = "structgpt"
    settings_type: ClassVar[type[Settings]] = StructGPTSettings
    default_optimizer = "labels"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.graph = GraphReader(self.settings)
        self.table = TableReader(self.settings)
        self.database = SqlWriter(self.settings)
