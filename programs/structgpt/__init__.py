"""StructGPT: read structured data through fixed interfaces, and let the model only choose among what they return.

Each kind of source has a reader, whose `forward` holds the paper's steps: `table.py`, `sql.py` and `graph.py`.
On a graph, the paper's loop over hops is one of several ways to walk, in `navigators/stepwise.py`.
Beyond the paper, `analysts.py` lets the readers of tables and databases take several steps, in `investigation.py`.
"""

from typing import Any, ClassVar

from sourcewise.programs.base import Program, Settings
from sourcewise.programs.structgpt.analysts import DatabaseAnalyst, TableAnalyst
from sourcewise.programs.structgpt.graph import GraphReader
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.sql import SqlWriter
from sourcewise.programs.structgpt.table import TableReader

__all__ = ["GraphReader", "SqlWriter", "StructGPT", "TableReader", "readers"]


class StructGPT(Program):
    """Answers from a graph, a table or a database."""

    name = "structgpt"
    settings_type: ClassVar[type[Settings]] = StructGPTSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.graph, self.table, self.database = readers(self.settings)


def readers(settings: StructGPTSettings) -> tuple[GraphReader, TableReader, SqlWriter]:
    """Return new readers for graphs, tables and databases."""
    return GraphReader(settings), TableAnalyst(settings), DatabaseAnalyst(settings)
