"""The reader of databases."""

from collections.abc import Sequence

from sourcewise.core.answer import Answer
from sourcewise.programs.readings import with_other_readings
from sourcewise.programs.structgpt.sql import SqlWriter
from sourcewise.sources.sql.tabular import Tabular


class DatabaseReader(SqlWriter):
    """Answers from a database, and from any table files that are attached to it."""

    def forward(self, sources: Sequence[Tabular], question: str, choices: Sequence[str] = ()) -> Answer:
        """Answer with one query's result, under each way to read the files."""
        (source,) = sources
        return with_other_readings(source, super().forward(sources, question, choices))
