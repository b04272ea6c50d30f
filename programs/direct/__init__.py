"""The plain baseline: show the model the source, and ask once."""

from typing import Any

from sourcewise.programs.base import Program
from sourcewise.programs.direct.document import DirectOnDocument
from sourcewise.programs.direct.graph import DirectOnGraph
from sourcewise.programs.direct.settings import DirectSettings
from sourcewise.programs.direct.tabular import DirectOnDatabase, DirectOnTable


class Direct(Program):
    name = "direct"
    settings_type = DirectSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = DirectOnDocument(self.settings)
        self.graph = DirectOnGraph(self.settings)
        self.table = DirectOnTable(self.settings)
        self.database = DirectOnDatabase(self.settings)
