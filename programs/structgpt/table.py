"""StructGPT on tables."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError
from sourcewise.core.evidence import CellsEvidence
from sourcewise.core.source import SourceText
from sourcewise.lm.metering import warn
from sourcewise.lm.stage import Stage
from sourcewise.programs import cues
from sourcewise.programs.paging import Rows, first_page, pages, table_text
from sourcewise.programs.schemas import NoQueryError
from sourcewise.programs.structgpt.database import SqlWriter
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.signatures.structgpt import AnswerFromCells, SelectColumns, SelectRows, VerifyClaim
from sourcewise.sources.sql.guard import MOST_ROWS
from sourcewise.sources.sql.linearise import cell_text, likeliest_columns, rows_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values

NO_ROWS = "none"
NO_ANSWER = "not found"
MOST_COLUMNS_OFFERED = 60
MOST_CELLS_OFFERED = 500
PREVIEW_ROWS = 2


class TableReader(dspy.Module):
    """The paper's method (columns, then rows, then the answer), or SQL where the engine should do the work."""

    def __init__(self, settings: StructGPTSettings) -> None:
        super().__init__()
        self.settings = settings
        # Each demonstration carries a piece of its own table, so fewer are shown.
        shows, k = ("excerpt", "question"), (settings.demos + 1) // 2
        self.select_columns = Stage(SelectColumns, shows=shows, k=k)
        self.select_rows = Stage(SelectRows, shows=shows, k=k, reply_tokens=64)
        self.answer = Stage(AnswerFromCells, shows=shows, k=k)
        self.verify = Stage(VerifyClaim, shows=shows, k=k)
        self.sql = SqlWriter(settings)

    def forward(self, source: Tabular, question: str, is_claim: bool = False) -> Answer:
        is_large = max(table.row_count or 0 for table in source.tables) > self.settings.max_rows
        # Once it has queries to go by, a small model writes them better than it reads.
        needs_engine = is_large or (bool(cues.ARITHMETIC.search(question) or self.sql.write.demos) and not is_claim)
        if self.settings.method == "read" or (self.settings.method == "auto" and not needs_engine):
            return self._read(source, question, is_claim)
        try:
            answer: Answer = self.sql(source, question)
        except NoQueryError:
            if self.settings.method == "sql" or is_large:
                raise
            answer = self._read(source, question, is_claim)
            answer.fallback = True
            answer.warnings.append("No query ran, so the table was read instead; no arithmetic was done on its cells.")
            return answer
        return self._verify_on_result(source, question, answer) if is_claim else answer

    def _read(self, source: Tabular, question: str, is_claim: bool) -> Answer:
        table = self._select_table(source, question)
        if (table.row_count or 0) > MOST_ROWS:
            raise InputError(f"method=read takes up to {MOST_ROWS:,} rows, and {source.name} has more. Use method=sql.")
        columns = self._select_columns(source, table, question)
        steps = [f"Selected the columns {', '.join(columns)}"]
        text = partial(table_text, source, columns)
        every_row = source.rows(table, columns)
        selected = self._select_rows(every_row, text, question)
        steps.append(f"Selected {len(selected):,} of {len(every_row):,} rows")
        if not selected and not is_claim:
            return Answer.of([0] if cues.COUNT.search(question) else [], steps=steps)

        final = self.verify if is_claim else self.answer
        shown = first_page(selected or every_row, lambda rows: _fits(final, text(rows), question, rows))
        if len(shown) < len(selected or every_row):
            warn(f"Only {len(shown):,} of {len(selected or every_row):,} rows fitted the window. Try --set method=sql.")
        if is_claim:
            values, support = [self.verify(table=text(shown), question=question).holds], shown
        else:
            values, support = self._answer(text(shown), question, shown, selected)
        evidence = CellsEvidence(
            source.name, table.name, columns, list(support), [list(row) for row in support.values()]
        )
        return Answer.of(values, evidence=[evidence], steps=steps)

    def _select_table(self, source: Tabular, question: str) -> Table:
        name = self.sql.choose_tables(source, question)[0] if len(source.tables) > 1 else source.tables[0].name
        return next(table for table in source.tables if table.name == name)

    def _select_columns(self, source: Tabular, table: Table, question: str) -> list[str]:
        """A column that holds a value from the question is needed whatever the model says."""
        offered = chosen = likeliest_columns(table, question, MOST_COLUMNS_OFFERED)
        if len(offered) > 2:
            inputs = {"question": question, "candidates": offered}
            preview = source.rows(table, offered, PREVIEW_ROWS)
            if self.select_columns.spare_tokens(table=table_text(source, offered, preview), **inputs) < 0:
                preview = {}
            chosen = self.select_columns(table=table_text(source, offered, preview), **inputs).columns
        mentioned = [mention.column for mention in mentioned_values(source, [table], question)]
        return [name for name in table.column_names if name in chosen or name in mentioned]

    def _select_rows(self, rows: Rows, text: Callable[[Rows], SourceText], question: str) -> Rows:
        def inputs(page: Rows) -> dict[str, Any]:
            return {"table": text(page), "question": question, "candidates": [*map(row_name, page), NO_ROWS]}

        chosen = set()
        for page in pages(rows, lambda page: self.select_rows.spare_tokens(**inputs(page)) >= 0):
            chosen.update(self.select_rows(**inputs(page)).rows)
        return {number: row for number, row in rows.items() if row_name(number) in chosen}

    def _answer(self, table: SourceText, question: str, shown: Rows, selected: Rows) -> tuple[list[Any], Rows]:
        """The model points at cells, or at the number of selected rows, which code has counted."""
        cells = _cells(shown)
        count = [str(len(selected))] if cues.COUNT.search(question) else []
        chosen = self.answer(table=table, question=question, cells=[*cells, *count, NO_ANSWER]).answers
        if chosen[:1] == count:
            return [len(selected)], selected
        values = [cells[name] for name in chosen if name in cells]
        return values, {number: row for number, row in shown.items() if any(value in row for value in values)} or shown

    def _verify_on_result(self, source: Tabular, question: str, answer: Answer) -> Answer:
        (query,) = answer.evidence

        def text(rows: Rows) -> SourceText:
            return SourceText(name=source.name, text=f"{query.sql}\n{rows_text(query.columns, rows)}")

        shown = first_page(dict(enumerate(query.rows, 1)), lambda rows: _fits(self.verify, text(rows), question, rows))
        holds = self.verify(table=text(shown), question=question).holds
        return Answer.of([holds], evidence=[query], steps=[*answer.steps, "Checked the claim against the result"])


def row_name(number: int) -> str:
    return f"row {number}"


def _cells(rows: Rows) -> dict[str, Any]:
    return {cell_text(value): value for row in rows.values() for value in row if cell_text(value)}


def _fits(stage: Stage, table: SourceText, question: str, rows: Rows) -> bool:
    cells = list(_cells(rows))
    return len(cells) <= MOST_CELLS_OFFERED and stage.spare_tokens(table=table, question=question, cells=cells) >= 0
