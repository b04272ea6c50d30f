"""StructGPT on tables."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.certainty import Certainty
from sourcewise.core.errors import InputError
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import SourceText
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.metering import metered, warn
from sourcewise.lm.module import Module, token_budget
from sourcewise.lm.stage import Stage
from sourcewise.programs.choices import truth_values
from sourcewise.programs.paging import Rows, SubTable, first_page, pages
from sourcewise.programs.profile import profile_of
from sourcewise.programs.queries import MOST_EVIDENCE_ROWS, NoQueryError
from sourcewise.programs.readings import from_outcomes, query_outcomes, under_each_reading
from sourcewise.programs.structgpt.cells import (
    cell_texts,
    fits_window,
    grouped_as_rows,
    once_for_equal_rows,
    without_redundant_totals,
)
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.sql import SqlWriter
from sourcewise.programs.structgpt.whole_tables import readings_of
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
from sourcewise.sources.sql.values import mentioned_values
from sourcewise.sources.tables.comparing import Outcome
from sourcewise.sources.tables.queries import unit_of_result
from sourcewise.sources.tables.table_file import TableFile

MOST_COLUMNS_OFFERED = 60
FEWEST_COLUMNS_TO_SELECT_FROM = 3
PREVIEW_ROWS = 2


class TableReader(Module):
    """Answers from a table file by the paper's three steps, or by SQL where the engine should do the work."""

    def __init__(self, settings: StructGPTSettings) -> None:
        super().__init__()
        self.settings = settings
        # Each demonstration carries a piece of its own table, so fewer are shown.
        shows = ("excerpt", "question")
        half = settings.half_demos
        self.choose_method = Stage(ChooseMethod, "table.choose_method", shows=("question",), k=settings.demos)
        self.select_columns = Stage(SelectColumns, "table.select_columns", shows=shows, k=half)
        self.select_rows = Stage(SelectRows, "table.select_rows", shows=shows, k=half, reply_tokens=64)
        self.answer = Stage(AnswerFromCells, "table.answer", shows=shows, k=half)
        self.answer_freely = Stage(AnswerFromRows, "table.answer_freely", reply_tokens=160)
        self.verify = Stage(VerifyClaim, "table.verify", shows=shows, k=half)
        self.sql = SqlWriter(settings, "table.sql")

    def forward(self, sources: Sequence[TableFile], question: str, choices: Sequence[str] = ()) -> Answer:
        """Select columns, select rows, and answer from the sub-table; unless a query suits the question better."""
        (source,) = sources
        is_claim = bool(truth_values(choices))

        # Beyond the paper: a large table, and any arithmetic, go to SQL.
        query_failed = False
        if self._should_query(source, question):
            try:
                return self._answer_by_query(source, question, is_claim)
            except NoQueryError:
                if not self._may_use_either_method(source):
                    raise
                query_failed = True

        # 1. Select columns, by their names.
        table = self._choose_table(source, question)
        placeholders = Placeholders(question)
        columns = self._choose_columns(source, table, question, placeholders)
        sub_table = SubTable(source, table, columns)

        # Steps 2 and 3 run for each way to read the file, such as day or month first. Equal rows are asked about once.
        select_rows = once_for_equal_rows(lambda rows: self._choose_rows(sub_table, rows, question))
        generate_answer = once_for_equal_rows(lambda rows: self._generate_answer(sub_table, rows, question, is_claim))

        def answer_from(file_as_read: TableFile) -> Answer:
            # 2. Select rows, from the cells of those columns.
            stored = file_as_read.rows(table, columns)
            rows = placeholders.hide_rows(columns, stored)
            selected = select_rows(rows)
            if is_claim:
                needed = selected or rows
            else:
                needed = without_redundant_totals(selected, rows, file_as_read.notes[table.name].totals)

            # 3. Answer from the sub-table: a list of values, or true or false for a claim.
            values, row_ids = generate_answer(needed)
            return Answer.of(
                placeholders.reveal(values),
                evidence=sub_table.evidence({row_id: stored[row_id] for row_id in row_ids}),
                steps=[
                    f"Selected the columns {', '.join(columns)}",
                    f"Selected {len(selected):,} of {len(stored):,} rows",
                ],
            )

        with metered() as meter:
            answer = under_each_reading(source, source.doubts_in(table.name, columns), answer_from)
        answer.certainty = meter.joint_certainty
        if query_failed:
            answer.fallback = True
            answer.warnings.append("No query ran, so the table was read instead; no arithmetic was done on its cells.")
        return answer

    # Choosing the method

    def _may_use_either_method(self, source: TableFile) -> bool:
        most_rows = max(table.row_count or 0 for table in source.tables)
        return self.settings.method == "auto" and most_rows <= self.settings.max_rows

    def _should_query(self, source: TableFile, question: str) -> bool:
        """Return whether to answer by SQL. Where either method may be used, the model decides."""
        if self.settings.method == "read":
            return False
        if not self._may_use_either_method(source) or profile_of(self.choose_method).always_queries_tables:
            return True
        # The model sees what it would write its query on, so a server reads that once.
        schema = self.sql.whole_schema(source, question)
        with suppress(*UNUSABLE_REPLY):
            return bool(self.choose_method(table=schema, question=question).method != "read")
        return True

    # Reading

    def _choose_table(self, source: TableFile, question: str) -> Table:
        """Return the table to read. Of several, the model selects it."""
        table = source.tables[0]
        if len(source.tables) > 1:
            by_name = {table.name: table for table in source.tables}
            table = by_name[self.sql.choose_tables(source, question)[0]]
        if (table.row_count or 0) > MOST_ROWS:
            raise InputError(f"method=read takes up to {MOST_ROWS:,} rows, and {source.name} has more. Use method=sql.")
        return table

    def _choose_columns(self, source: TableFile, table: Table, question: str, placeholders: Placeholders) -> list[str]:
        """Return the columns that the model selects, and any that holds a value from the question."""
        offered = likeliest_columns(table, question, MOST_COLUMNS_OFFERED)
        selected = offered
        if len(offered) >= FEWEST_COLUMNS_TO_SELECT_FROM:
            sub_table = SubTable(source, table, offered)
            preview = sub_table.text(placeholders.hide_rows(offered, source.rows(table, offered, PREVIEW_ROWS)))
            if token_budget(self.select_columns, table=preview, question=question, candidates=offered) < 0:
                preview = sub_table.text({})
            selected = self.select_columns(table=preview, question=question, candidates=offered).columns
        mentioned = [mention.column for mention in mentioned_values(source, [table], question)]
        return [name for name in table.column_names if name in selected or name in mentioned]

    def _choose_rows(self, sub_table: SubTable, rows: Rows, question: str) -> Rows:
        """Return the rows that the model selects, a page at a time. They keep their own ids."""

        def inputs(page: Rows) -> dict[str, Any]:
            return {"table": sub_table.text(page), "question": question, "candidates": [*map(row_name, page), NONE]}

        selected = set()
        for page in pages(rows, lambda page: token_budget(self.select_rows, **inputs(page)) >= 0):
            selected.update(self.select_rows(**inputs(page)).rows)
        return {row_id: row for row_id, row in rows.items() if row_name(row_id) in selected}

    def _generate_answer(
        self, sub_table: SubTable, selected: Rows, question: str, is_claim: bool
    ) -> tuple[list[Any], list[int]]:
        """Return the answer's values, and the ids of the rows that bear them out."""
        stage = self.verify if is_claim else self.answer
        shown = first_page(selected, lambda rows: fits_window(stage, sub_table.text(rows), question, rows))
        if len(shown) < len(selected):
            warn(f"Only {len(shown):,} of {len(selected):,} rows fitted the window. Try --set method=sql.")
        text = sub_table.text(shown)
        if is_claim:
            return [self.verify(table=text, question=question).holds], list(shown)
        if self.settings.free_answers:
            return self.answer_freely(table=text, question=question).answers or [], list(shown)
        return self._point_at_cells(text, question, shown, selected)

    def _point_at_cells(
        self, text: SourceText, question: str, shown: Rows, selected: Rows
    ) -> tuple[list[Any], list[int]]:
        """Have the model answer with cells, or with the number of selected rows, which code has counted."""
        offered = cell_texts(shown)
        count = str(len(selected))
        answers = self.answer(table=text, question=question, cells=[*offered, NOT_FOUND, count]).answers
        if answers[0] == count and count not in offered:
            return [len(selected)], list(selected)

        cells = {cell_text(cell): cell for row in shown.values() for cell in row}
        values = [cells[answer] for answer in answers if answer in cells]
        support = {row_id: row for row_id, row in shown.items() if any(value in row for value in values)}
        return grouped_as_rows(values, list(support.values())), list(support or shown)

    # Querying

    def _answer_by_query(self, source: TableFile, question: str, is_claim: bool) -> Answer:
        """Have the model write one query, and run it under each way to read the file."""
        second_opinions = None
        if self._may_use_either_method(source) and self.settings.show_values and not is_claim:
            second_opinions = partial(readings_of, self.answer_freely, source, question)
        answer: Answer = self.sql([source], question, second_opinions=second_opinions)
        query = answer.evidence[0] if answer.evidence else None
        if not isinstance(query, QueryEvidence):
            return answer
        outcomes = query_outcomes(source, answer, query)
        if is_claim:
            return self._verify_on_results(question, answer, query, outcomes)
        return _with_unit(source, from_outcomes(answer, outcomes), query.sql)

    def _verify_on_results(
        self, question: str, answer: Answer, query: QueryEvidence, outcomes: list[Outcome]
    ) -> Answer:
        """Check the claim against the query's result, or against each if they differ by reading."""
        placeholders = Placeholders(question)

        def text(rows: Rows) -> SourceText:
            return SourceText(name=query.source, text=f"{query.sql}\n{rows_text(query.columns, rows)}")

        @once_for_equal_rows
        def verify(result: Rows) -> bool:
            hidden = placeholders.hide_rows(query.columns, result, query.secret_columns)
            shown = first_page(hidden, lambda rows: fits_window(self.verify, text(rows), question, rows))
            return bool(self.verify(table=text(shown), question=question).holds)

        truths = []
        verdicts = []
        with metered() as meter:
            for outcome in outcomes:
                holds = verify(dict(enumerate(outcome.result.rows[:MOST_EVIDENCE_ROWS], 1)))
                truths.append(holds)
                verdicts.append(replace(outcome, result=Result([], [(holds,)])))

        steps = [*answer.steps, "Checked the claim against the result"]
        verified = Answer.of(truths[:1], evidence=[query], steps=steps, caveat=answer.caveat)
        verified.certainty = Certainty.of_all([answer.certainty, meter.joint_certainty])
        if len(set(truths)) == 1:
            return verified
        return from_outcomes(verified, verdicts)


def row_name(row_id: int) -> str:
    """Return the name by which a model selects a row."""
    return f"row {row_id}"


def _with_unit(source: TableFile, answer: Answer, sql: str) -> Answer:
    """Give one number the unit that its cells were written with: 120 kg. A sign such as $ is not added."""
    is_one_number = len(answer.values) == 1 and isinstance(answer.values[0], int | float)
    formats = [cell_format for notes in source.notes.values() for cell_format in notes.formats.values()]
    if is_one_number and any(cell_format.unit[:1].isalpha() for cell_format in formats):
        unit = unit_of_result(source, source.notes, sql)
        if unit[:1].isalpha():
            answer.answer = f"{answer.answer} {unit}"
    return answer
