"""The steps that work on tables, in a plan of any program: `QUERY` answers from earlier outputs with SQL."""

import re
from collections.abc import Sequence

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.lm.module import Module
from sourcewise.programs.pearl.executor import Task, text_of_argument
from sourcewise.programs.pearl.plan import PLACEHOLDER, StepError, Variable, plain_text
from sourcewise.programs.pearl.tables import as_database, table_of
from sourcewise.signatures.pearl import A_TEXT_OUTPUT
from sourcewise.sources.sql.tabular import Tabular


class TableSteps(Module):
    """Carries out the steps whose inputs or outputs are tables. No prompt holds their rows."""

    def __init__(self, sql: dspy.Module) -> None:
        super().__init__()
        self.sql = sql

    def forward(self, task: Task, sources: Sequence[Source]) -> Answer:
        """Carry out a `QUERY` step."""
        return self._query(task, sources)

    def _query(self, task: Task, sources: Sequence[Source]) -> Answer:
        """Put the step's question to a database whose tables are its inputs."""
        question = _question_on_tables(task)
        tables = {name: table_of(output, sources) for name, output in task.inputs.items()}
        seconds = max((source.guard.seconds for source in sources if isinstance(source, Tabular)), default=None)
        with as_database(tables, seconds) as database:
            answer: Answer = self.sql([database], question, [])
        if not answer.columns:
            raise StepError(task.step, f"cannot be answered from {database.name}. {answer.caveat}")

        answer.question = question
        # A later step needs to know where these values are from: for their units, and to keep secrets hidden.
        for output in task.inputs.values():
            answer.evidence += output.evidence
        return answer


def _question_on_tables(task: Task) -> str:
    """Return the question with a single value in place of its `{name}`, and with any other output as a table's name.

    What a document said follows it, since only the model can tell which amount or name a sentence gives.
    """

    def fill(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name in task.inputs and len(task.inputs[name].values) != 1:
            return name
        return text_of_argument(placeholder[0], task.inputs)

    *tables, question = task.step.arguments
    lines = [PLACEHOLDER.sub(fill, plain_text(question))]
    for name, output in task.inputs.items():
        if output.is_free_text and Variable(name) in tables:
            lines.append(A_TEXT_OUTPUT.format(name=name, text=output.answer))
    return "\n".join(lines)
