"""`direct` on a table, which the model reads, and on a database, for which it writes one query."""

from collections.abc import Sequence

from sourcewise.core.answer import Answer
from sourcewise.core.evidence import CellsEvidence
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.text import fold
from sourcewise.lm.parts import Part, spare_tokens
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import truth_values
from sourcewise.programs.baselines.direct.settings import DirectSettings
from sourcewise.programs.paging import MOST_ROWS_ON_A_PAGE, Rows, first_page, table_text
from sourcewise.programs.readings import doubts_about_cells, under_each_reading
from sourcewise.programs.schemas import SQL_TOKENS, NoQueryError, query_and_caveat, query_answer, schema_text
from sourcewise.signatures.baselines import AnswerFromData
from sourcewise.signatures.structgpt import VerifyClaim, WriteSql
from sourcewise.sources.sql.checks import findings_about
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.linearise import by_relevance, cell_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import run_without_traps
from sourcewise.sources.tables.table_file import TableFile


class DirectOnTable(Part):
    def __init__(self, settings: DirectSettings) -> None:
        super().__init__()
        self.read = Stage(AnswerFromData, "table.read", shows=("question",), k=settings.demos, reply_tokens=160)
        self.verify = Stage(VerifyClaim, "table.verify", shows=("question",), k=settings.demos)

    def forward(self, sources: Sequence[TableFile], question: str, choices: Sequence[str] = ()) -> Answer:
        (source,) = sources
        is_claim = bool(truth_values(choices))
        table = by_relevance(source.tables, question)[0]
        doubts = doubts_about_cells(source, [table])
        return under_each_reading(source, doubts, lambda reading: self._answer(reading, table, question, is_claim))

    def _answer(self, source: Tabular, table: Table, question: str, is_claim: bool) -> Answer:
        columns = table.column_names
        stage, field = (self.verify, "table") if is_claim else (self.read, "data")

        def inputs(rows: Rows) -> dict[str, object]:
            return {field: table_text(source, table, columns, rows), "question": question}

        placeholders = Placeholders(question)
        stored = source.rows(table, columns, MOST_ROWS_ON_A_PAGE)
        page = first_page(
            placeholders.hide_rows(columns, stored), lambda rows: spare_tokens(stage, **inputs(rows)) >= 0
        )
        reply = stage(**inputs(page))
        shown = {number: stored[number] for number in page}
        warnings, is_supported = [], True
        if len(shown) < sum(each.row_count or 0 for each in source.tables):
            warnings.append(f"The model saw only the first {len(shown):,} rows of {table.name}, not the whole source.")
        if is_claim:
            values, support = [reply.holds], shown
        else:
            values = [str(placeholders.reveal(value)) for value in reply.answers or []]
            cells = {number: {fold(cell_text(cell)) for cell in row} for number, row in shown.items()}
            support = {number: shown[number] for number, row in cells.items() if row & set(map(fold, values))}
            is_supported = not set(map(fold, values)).difference(*cells.values())
        evidence = CellsEvidence(
            source.name, table.name, columns, list(support), [list(row) for row in support.values()]
        )
        answer = Answer.of(
            values, evidence=[evidence] if support else [], steps=["Answered in one call"], warnings=warnings
        )
        if not is_supported:
            answer.mark_unsupported()
        return answer


class DirectOnDatabase(Part):
    def __init__(self, settings: DirectSettings) -> None:
        super().__init__()
        self.write = Stage(WriteSql, "database.write", shows=("question",), k=settings.demos, reply_tokens=SQL_TOKENS)

    def forward(self, sources: Sequence[Tabular], question: str, choices: Sequence[str] = ()) -> Answer:
        (source,) = sources
        schema = schema_text(
            source,
            source.tables,
            question,
            lambda text: spare_tokens(self.write, database=text, question=question) >= 0,
        )
        sql, caveat = query_and_caveat(self.write(database=schema, question=question))
        if not sql:
            return Answer.of(steps=["The model wrote no query"], caveat=caveat)
        try:
            run = run_without_traps(source, sql)
        except QueryError as error:
            raise NoQueryError(sql, str(error)) from None
        answer = query_answer(source, run, ["Wrote one query, and ran it"], caveat)
        answer.warnings.extend(findings_about(source, run.sql))  # the baseline makes no second call
        return answer
