"""`direct` on a table, which the model reads, and on a database, for which it writes one query."""

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.evidence import CellsEvidence
from sourcewise.core.text import fold
from sourcewise.lm.stage import Stage
from sourcewise.programs.direct.settings import DirectSettings
from sourcewise.programs.paging import MOST_ROWS_ON_A_PAGE, Rows, first_page, table_text
from sourcewise.programs.schemas import NoQueryError, query_answer, schema_text
from sourcewise.programs.support import UNSUPPORTED, stated_values
from sourcewise.signatures.baselines import AnswerFromData
from sourcewise.signatures.structgpt import VerifyClaim, WriteSql
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.linearise import by_relevance, cell_text
from sourcewise.sources.sql.parsing import query_in
from sourcewise.sources.sql.tabular import Tabular


class DirectOnTable(dspy.Module):
    def __init__(self, settings: DirectSettings) -> None:
        super().__init__()
        self.read = Stage(AnswerFromData, shows=("question",), k=settings.demos, reply_tokens=160)
        self.verify = Stage(VerifyClaim, shows=("question",), k=settings.demos)

    def forward(self, source: Tabular, question: str, is_claim: bool = False) -> Answer:
        table = by_relevance(source.tables, question)[0]
        columns = table.column_names
        stage, field = (self.verify, "table") if is_claim else (self.read, "data")

        def inputs(rows: Rows) -> dict[str, object]:
            return {field: table_text(source, columns, rows), "question": question}

        shown = first_page(
            source.rows(table, columns, MOST_ROWS_ON_A_PAGE), lambda rows: stage.spare_tokens(**inputs(rows)) >= 0
        )
        reply = stage(**inputs(shown))
        warnings = []
        if len(shown) < sum(each.row_count or 0 for each in source.tables):
            warnings.append(f"The model saw only the first {len(shown):,} rows of {table.name}, not the whole source.")
        if is_claim:
            values, support = [reply.holds], shown
        else:
            values = stated_values(reply.answers)
            cells = {number: {fold(cell_text(cell)) for cell in row} for number, row in shown.items()}
            support = {number: shown[number] for number, row in cells.items() if row & set(map(fold, values))}
            if set(map(fold, values)).difference(*cells.values()):
                warnings.append(UNSUPPORTED)
        evidence = CellsEvidence(
            source.name, table.name, columns, list(support), [list(row) for row in support.values()]
        )
        return Answer.of(
            values, evidence=[evidence] if support else [], steps=["Answered in one call"], warnings=warnings
        )


class DirectOnDatabase(dspy.Module):
    def __init__(self, settings: DirectSettings) -> None:
        super().__init__()
        self.write = Stage(WriteSql, shows=("question",), k=settings.demos, reply_tokens=200)

    def forward(self, source: Tabular, question: str) -> Answer:
        schema = schema_text(
            source, source.tables, question, lambda text: self.write.spare_tokens(database=text, question=question) >= 0
        )
        sql = query_in(self.write(database=schema, question=question).sql)
        try:
            return query_answer(source, sql, source.guard.run(sql), ["Wrote one query, and ran it"])
        except QueryError as error:
            raise NoQueryError(sql, str(error)) from None
