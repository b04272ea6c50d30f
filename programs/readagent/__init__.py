"""ReadAgent: read a document once into a memory of gists, then look up the pages that each question needs."""

from typing import Any

from sourcewise.programs.base import Program
from sourcewise.programs.readagent.look_up import GistReader
from sourcewise.programs.readagent.settings import ReadAgentSettings


class ReadAgent(Program):
    name = "readagent"
    settings_type = ReadAgentSettings
    default_optimizer = "gist,labels"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = GistReader(self.settings)
