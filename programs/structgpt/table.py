"""StructGPT on tables."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError
from sourcewise.core.evidence import CellsEvidence
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import SourceText
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import Part, runs_on_a_small_model, spare_tokens
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import truth_values
from sourcewise.programs.paging import Rows, first_page, pages, table_text
from sourcewise.programs.readings import from_outcomes, query_outcomes, under_each_reading
from sourcewise.programs.schemas import MOST_EVIDENCE_ROWS, NoQueryError
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.sql import SqlWriter
from sourcewise.signatures.structgpt import (
    NONE,
    NOT_FOUND,
    AnswerFromCells,
    AnswerFromRows,
    ChooseMethod,
    SelectColumns,
    SelectRows,
    VerifyClaim,
)
from sourcewise.sources.sql.guard import MOST_ROWS, Result
from sourcewise.sources.sql.linearise import cell_text, likeliest_columns, rows_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values
from sourcewise.sources.tables.comparing import Outcome
from sourcewise.sources.tables.doubts import Total
from sourcewise.sources.tables.queries import unit_of_result
from sourcewise.sources.tables.table_file import TableFile

MOST_COLUMNS_OFFERED = 60
MOST_CELLS_OFFERED = 500
PREVIEW_ROWS = 2

Reply = TypeVar("Reply")


class TableReader(Part):
    """The paper's method (columns, then rows, then the answer), or SQL where the engine should do the work."""

    def __init__(self, settings: StructGPTSettings) -> None:
        super().__init__()
        self.settings = settings
        # Each demonstration carries a piece of its own table, so fewer are shown.
        shows, k = ("excerpt", "question"), (settings.demos + 1) // 2
        self.choose_method = Stage(ChooseMethod, "table.choose_method", shows=("question",), k=settings.demos)
        self.select_columns = Stage(SelectColumns, "table.select_columns", shows=shows, k=k)
        self.select_rows = Stage(SelectRows, "table.select_rows", shows=shows, k=k, reply_tokens=64)
        self.answer = Stage(AnswerFromCells, "table.answer", shows=shows, k=k)
        self.answer_freely = Stage(AnswerFromRows, "table.answer_freely", reply_tokens=160)
        self.verify = Stage(VerifyClaim, "table.verify", shows=shows, k=k)
        self.sql = SqlWriter(settings, "table.sql")

    def forward(self, sources: Sequence[TableFile], question: str, choices: Sequence[str] = ()) -> Answer:
        (source,) = sources
        is_claim = bool(truth_values(choices))
        is_large = max(table.row_count or 0 for table in source.tables) > self.settings.max_rows
        may_choose = self.settings.method == "auto" and not is_large
        if self.settings.method == "read" or (may_choose and self._prefers_reading(source, question)):
            return self._read(source, question, is_claim)
        try:
            answer: Answer = self.sql(sources, question)
        except NoQueryError:
            if not may_choose:
                raise
            answer = self._read(source, question, is_claim)
            answer.fallback = True
            answer.warnings.append("No query ran, so the table was read instead; no arithmetic was done on its cells.")
            return answer
        if not answer.evidence:
            return answer
        outcomes = query_outcomes(source, answer)
        if is_claim:
            return self._verify_on_results(source, question, answer, outcomes)
        return _with_unit(source, from_outcomes(answer, outcomes))

    def _read(self, source: TableFile, question: str, is_claim: bool) -> Answer:
        """The paper's three steps. The last two are repeated for a reading that shows the model other cells."""
        table = self._select_table(source, question)
        if (table.row_count or 0) > MOST_ROWS:
            raise InputError(f"method=read takes up to {MOST_ROWS:,} rows, and {source.name} has more. Use method=sql.")
        placeholders = Placeholders(question)
        columns = self._select_columns(source, table, question, placeholders)
        text = partial(table_text, source, table, columns)
        select_rows = _once_for_equal_rows(lambda rows: self._select_rows(rows, text, question))
        conclude = _once_for_equal_rows(lambda rows: self._conclude(rows, text, question, is_claim))

        def read(reading: TableFile) -> Answer:
            stored = reading.rows(table, columns)
            every_row = placeholders.hide_rows(columns, stored)
            selected = select_rows(every_row)
            totals = reading.notes[table.name].totals
            wanted = (selected or every_row) if is_claim else _without_redundant_totals(selected, every_row, totals)
            values, support = conclude(wanted)
            evidence = CellsEvidence(source.name, table.name, columns, support, [list(stored[row]) for row in support])
            return Answer.of(
                placeholders.reveal(values),
                evidence=[evidence] if support else [],
                steps=[
                    f"Selected the columns {', '.join(columns)}",
                    f"Selected {len(selected):,} of {len(stored):,} rows",
                ],
            )

        return under_each_reading(source, source.doubts_in(table.name, columns), read)

    def _conclude(
        self, selected: Rows, text: Callable[[Rows], SourceText], question: str, is_claim: bool
    ) -> tuple[list[Any], list[int]]:
        """The answer's values, and the ids of the rows that bear them out."""
        final = self.verify if is_claim else self.answer
        shown = first_page(selected, lambda rows: _fits(final, text(rows), question, rows))
        if len(shown) < len(selected):
            warn(f"Only {len(shown):,} of {len(selected):,} rows fitted the window. Try --set method=sql.")
        if is_claim:
            return [self.verify(table=text(shown), question=question).holds], list(shown)
        if self.settings.free_answers:
            return self.answer_freely(table=text(shown), question=question).answers or [], list(shown)
        values, support = self._answer(text(shown), question, shown, selected)
        return values, list(support)

    def _prefers_reading(self, source: Tabular, question: str) -> bool:
        """The model sees what it would write its query on, so a server reads that once.

        A small model is not asked: it nearly always prefers to read, and then cannot count or compare.
        """
        if runs_on_a_small_model(self.choose_method):
            return False
        schema = self.sql.inputs(source, list(source.tables), question)[0]["database"]
        with suppress(*UNUSABLE_REPLY):
            return bool(self.choose_method(table=schema, question=question).method == "read")
        return False

    def _select_table(self, source: Tabular, question: str) -> Table:
        name = self.sql.choose_tables(source, question)[0] if len(source.tables) > 1 else source.tables[0].name
        return next(table for table in source.tables if table.name == name)

    def _select_columns(self, source: Tabular, table: Table, question: str, placeholders: Placeholders) -> list[str]:
        """A column that holds a value from the question is needed whatever the model says."""
        offered = chosen = likeliest_columns(table, question, MOST_COLUMNS_OFFERED)
        if len(offered) > 2:
            inputs = {"question": question, "candidates": offered}
            preview = placeholders.hide_rows(offered, source.rows(table, offered, PREVIEW_ROWS))
            if spare_tokens(self.select_columns, table=table_text(source, table, offered, preview), **inputs) < 0:
                preview = {}
            chosen = self.select_columns(table=table_text(source, table, offered, preview), **inputs).columns
        mentioned = [mention.column for mention in mentioned_values(source, [table], question)]
        return [name for name in table.column_names if name in chosen or name in mentioned]

    def _select_rows(self, rows: Rows, text: Callable[[Rows], SourceText], question: str) -> Rows:
        def inputs(page: Rows) -> dict[str, Any]:
            return {"table": text(page), "question": question, "candidates": [*map(row_name, page), NONE]}

        chosen = set()
        for page in pages(rows, lambda page: spare_tokens(self.select_rows, **inputs(page)) >= 0):
            chosen.update(self.select_rows(**inputs(page)).rows)
        return {number: row for number, row in rows.items() if row_name(number) in chosen}

    def _answer(self, table: SourceText, question: str, shown: Rows, selected: Rows) -> tuple[list[Any], Rows]:
        """The model points at cells, or at the number of selected rows, which code has counted."""
        cells, count = {cell_text(value): value for row in shown.values() for value in row}, str(len(selected))
        offered = _cells(shown)
        chosen = self.answer(table=table, question=question, cells=[*offered, NOT_FOUND, count]).answers
        if chosen[0] == count and count not in offered:
            return [len(selected)], selected
        values = [cells[name] for name in chosen if name in cells]
        support = {number: row for number, row in shown.items() if any(value in row for value in values)}
        return _as_rows(values, list(support.values())), support or shown

    def _verify_on_results(self, source: Tabular, question: str, answer: Answer, outcomes: list[Outcome]) -> Answer:
        """Check the claim against the query's result, or against each if they differ by reading."""
        (query,) = answer.evidence
        placeholders = Placeholders(question)

        def text(rows: Rows) -> SourceText:
            return SourceText(name=source.name, text=f"{query.sql}\n{rows_text(query.columns, rows)}")

        @_once_for_equal_rows
        def verify(result: Rows) -> bool:
            hidden = placeholders.hide_rows(query.columns, result)
            shown = first_page(hidden, lambda rows: _fits(self.verify, text(rows), question, rows))
            return bool(self.verify(table=text(shown), question=question).holds)

        results = [each.result.rows[:MOST_EVIDENCE_ROWS] for each in outcomes]
        truths = [verify(dict(enumerate(rows, 1))) for rows in results]
        steps = [*answer.steps, "Checked the claim against the result"]
        verdict = Answer.of(truths[:1], evidence=[query], steps=steps, caveat=answer.caveat)
        if len(set(truths)) == 1:
            return verdict
        verdicts = [replace(each, result=Result([], [(holds,)])) for each, holds in zip(outcomes, truths, strict=True)]
        return from_outcomes(verdict, verdicts)


def _once_for_equal_rows(ask: Callable[[Rows], Reply]) -> Callable[[Rows], Reply]:
    """The model is not asked again about rows that two readings leave the same."""
    remembered = cache(lambda items: ask(dict(items)))
    return lambda rows: remembered(tuple(rows.items()))


def _without_redundant_totals(selected: Rows, every_row: Rows, totals: Sequence[Total]) -> Rows:
    """A total that is selected with all of its parts would be counted, listed or ranked among them."""
    ids = {total.row for total in totals}
    unselected = [row for row in every_row if row not in selected and row not in ids]
    if len(unselected) + len(ids) >= len(every_row):
        return selected
    redundant = {
        total.row
        for total in totals
        if total.row in selected and not any(total.first <= row <= total.last for row in unselected)
    }
    return {row: cells for row, cells in selected.items() if row not in redundant}


def _with_unit(source: TableFile, answer: Answer) -> Answer:
    """Give one number the unit that its cells were written with: 120 kg. A sign such as $ is not added."""
    has_units = any(each.unit[:1].isalpha() for notes in source.notes.values() for each in notes.formats.values())
    if has_units and len(answer.values) == 1 and isinstance(answer.values[0], int | float):
        unit = unit_of_result(source, source.notes, answer.evidence[0].sql)
        if unit[:1].isalpha():
            answer.answer = f"{answer.answer} {unit}"
    return answer


def row_name(number: int) -> str:
    return f"row {number}"


def _cells(rows: Rows) -> list[str]:
    return [text for row in rows.values() for value in row if (text := cell_text(value))]


def _as_rows(values: list[Any], rows: list[tuple[Any, ...]]) -> list[Any]:
    """The values in rows, if they are of several columns and were given row by row or column by column."""
    if any(set(values) <= set(column) for column in zip(*rows, strict=True)):
        return values
    for width in range(2, len(rows[0]) + 1 if rows else 0):
        height, spare = divmod(len(values), width)
        by_row = [values[at * width : (at + 1) * width] for at in range(height)]
        for grouped in (by_row, [values[at::height] for at in range(height)]) if height and not spare else ():
            if all(any(Counter(group) <= Counter(row) for row in rows) for group in grouped):
                return grouped
    return values


def _fits(stage: dspy.Module, table: SourceText, question: str, rows: Rows) -> bool:
    cells = _cells(rows)
    return len(cells) <= MOST_CELLS_OFFERED and spare_tokens(stage, table=table, question=question, cells=cells) >= 0
