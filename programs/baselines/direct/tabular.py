"""`direct` on a table, which the model reads, and on a database, for which it writes one query."""

from collections.abc import Sequence

from sourcewise.core.answer import Answer
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import SourceText
from sourcewise.core.text import fold
from sourcewise.lm.module import Module, token_budget
from sourcewise.lm.stage import Stage
from sourcewise.programs.baselines.direct.settings import DirectSettings
from sourcewise.programs.baselines.direct.support import is_made_up
from sourcewise.programs.choices import truth_values
from sourcewise.programs.paging import MOST_ROWS_ON_A_PAGE, Rows, SubTable, first_page
from sourcewise.programs.queries import SQL_TOKENS, NoQueryError, query_and_caveat, query_answer
from sourcewise.programs.readings import doubts_about_cells, under_each_reading, with_other_readings
from sourcewise.programs.schemas import schema_text
from sourcewise.programs.structgpt.cells import cell_texts
from sourcewise.signatures.baselines import AnswerFromData
from sourcewise.signatures.structgpt import VerifyClaim, WriteSql
from sourcewise.sources.sql.checks import findings_about
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.linearise import by_relevance, cell_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import run_without_traps
from sourcewise.sources.tables.table_file import TableFile


class DirectOnTable(Module):
    """Shows the model as many of a table's first rows as fit, and asks once."""

    def __init__(self, settings: DirectSettings) -> None:
        super().__init__()
        self.read = Stage(AnswerFromData, "table.read", shows=("question",), k=settings.demos, reply_tokens=160)
        self.verify = Stage(VerifyClaim, "table.verify", shows=("question",), k=settings.demos)

    def forward(self, sources: Sequence[TableFile], question: str, choices: Sequence[str] = ()) -> Answer:
        """Answer from the table that is most like the question, under each way to read it."""
        (source,) = sources
        is_claim = bool(truth_values(choices))
        table = by_relevance(source.tables, question)[0]
        doubts = doubts_about_cells(source, [table])
        return under_each_reading(source, doubts, lambda reading: self._answer(reading, table, question, is_claim))

    def _answer(self, source: Tabular, table: Table, question: str, is_claim: bool) -> Answer:
        sub_table = SubTable(source, table, table.column_names)
        placeholders = Placeholders(question)
        stored = source.rows(table, sub_table.columns, MOST_ROWS_ON_A_PAGE)
        hidden = placeholders.hide_rows(sub_table.columns, stored)
        page = first_page(hidden, lambda rows: self._fits(sub_table.text(rows), question, is_claim))
        shown = {row_id: stored[row_id] for row_id in page}

        steps = ["Answered in one call"]
        warnings = []
        if len(shown) < sum(table.row_count or 0 for table in source.tables):
            warnings.append(f"The model saw only the first {len(shown):,} rows of {table.name}, not the whole source.")
        if is_claim:
            holds = self.verify(table=sub_table.text(page), question=question).holds
            return Answer.of([holds], evidence=sub_table.evidence(shown), steps=steps, warnings=warnings)

        reply = self.read(data=sub_table.text(page), question=question)
        values = [str(placeholders.reveal(value)) for value in reply.answers or []]
        evidence = sub_table.evidence(_rows_holding(values, shown))
        answer = Answer.of(values, evidence=evidence, steps=steps, warnings=warnings)
        if is_made_up(values, [*sub_table.columns, *cell_texts(shown)], question):
            answer.mark_unsupported()
        return answer

    def _fits(self, text: SourceText, question: str, is_claim: bool) -> bool:
        if is_claim:
            return token_budget(self.verify, table=text, question=question) >= 0
        return token_budget(self.read, data=text, question=question) >= 0


class DirectOnDatabase(Module):
    """Shows the model the schema, and runs the one query that it writes."""

    def __init__(self, settings: DirectSettings) -> None:
        super().__init__()
        self.write = Stage(WriteSql, "database.write", shows=("question",), k=settings.demos, reply_tokens=SQL_TOKENS)
        self.write.signature = WriteSql.delete("next_step")  # this program takes no second step

    def forward(self, sources: Sequence[Tabular], question: str, choices: Sequence[str] = ()) -> Answer:
        """Answer with the query's result. There is no second call, so what a check finds is only a warning."""
        (source,) = sources

        def fits(schema: SourceText) -> bool:
            return token_budget(self.write, database=schema, question=question) >= 0

        schema = schema_text(source, source.tables, question, fits)
        sql, caveat = query_and_caveat(self.write(database=schema, question=question))
        if not sql:
            return Answer.of(steps=["The model wrote no query"], caveat=caveat)
        try:
            run = run_without_traps(source, sql)
        except QueryError as error:
            raise NoQueryError(sql, str(error)) from None
        answer = query_answer(source, run, ["Wrote one query, and ran it"], caveat)
        answer.warnings.extend(findings_about(source, run.sql))
        return with_other_readings(source, answer)


def _rows_holding(values: list[str], rows: Rows) -> Rows:
    """Return the rows that hold any of the values."""
    wanted = {fold(value) for value in values}
    return {row_id: row for row_id, row in rows.items() if any(fold(cell_text(cell)) in wanted for cell in row)}
