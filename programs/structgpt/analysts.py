"""The readers of databases and tables that programs use: StructGPT's, which go on to investigate if the model asks."""

from collections.abc import Sequence

from sourcewise.core.answer import Answer
from sourcewise.lm.metering import Meter, metered
from sourcewise.programs.choices import truth_values
from sourcewise.programs.readings import with_other_readings
from sourcewise.programs.structgpt.investigation import Investigator
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.sql import SqlWriter
from sourcewise.programs.structgpt.sql_voting import SecondOpinions
from sourcewise.programs.structgpt.table import TableReader
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.table_file import TableFile


class DatabaseAnalyst(SqlWriter):
    """Answers from a database, and from any table files that are attached to it."""

    def __init__(self, settings: StructGPTSettings) -> None:
        super().__init__(settings)
        self.investigate = Investigator(settings, "database")

    def forward(
        self,
        sources: Sequence[Tabular],
        question: str,
        choices: Sequence[str] = (),
        second_opinions: SecondOpinions | None = None,
    ) -> Answer:
        """Answer with one query's result, under each way to read the files; unless that was only a first look."""
        (source,) = sources
        with metered() as meter:
            answer = with_other_readings(source, super().forward(sources, question, choices, second_opinions))
        plan = _next_step(meter, choices)
        if plan:
            answer = self.investigate(source, question, answer, plan)
        return answer


class TableAnalyst(TableReader):
    """Answers from table files."""

    def __init__(self, settings: StructGPTSettings) -> None:
        super().__init__(settings)
        self.investigate = Investigator(settings, "table")

    def forward(self, sources: Sequence[TableFile], question: str, choices: Sequence[str] = ()) -> Answer:
        """Answer by reading the table or with one query; unless that query was only a first look."""
        (source,) = sources
        with metered() as meter:
            answer = super().forward(sources, question, choices)
        plan = _next_step(meter, choices)
        if plan:
            answer = self.investigate(source, question, answer, plan)
        return answer


def _next_step(meter: Meter, choices: Sequence[str]) -> str:
    """Return what the model, as it wrote its first query, meant to look at next. A claim needs no explanation."""
    steps = [call.outputs["next_step"] for call in meter.stages if "next_step" in call.outputs]
    if not steps or truth_values(choices):
        return ""
    return str(steps[0] or "")
