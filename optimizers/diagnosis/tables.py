"""Checks of an answer from tables: the tables selected, the queries written, and the columns and rows read."""

from collections.abc import Mapping, Sequence
from typing import Any

from sourcewise.core.text import fold, stems
from sourcewise.lm.metering import StageCall
from sourcewise.optimizers.diagnosis.documents import BURIED, buries_the_answer
from sourcewise.optimizers.diagnosis.inquiry import Fault, Inquiry, is_of, quoted
from sourcewise.optimizers.labels.database import query_for
from sourcewise.programs.choices import TRUTH_WORDS
from sourcewise.programs.structgpt.table import row_name
from sourcewise.scoring.denotation import meanings
from sourcewise.scoring.examples import case_of, gold_values, tabular_source
from sourcewise.scoring.loop import Outcome
from sourcewise.signatures.baselines import AnswerFromData
from sourcewise.signatures.structgpt import (
    NONE,
    AnswerFromCells,
    ChooseMethod,
    RepairSql,
    ReviewSql,
    SelectColumns,
    SelectRows,
    SelectTables,
    VerifyClaim,
    WriteSql,
)
from sourcewise.sources.sql.linearise import cell_text
from sourcewise.sources.sql.parsing import names_used, query_and_prose
from sourcewise.sources.sql.schema import with_bridges, with_implied_keys
from sourcewise.sources.sql.values import mentioned_values

MOST_ROWS_SEARCHED = 2000

Rows = Mapping[str, Mapping[str, Any]]
"""A table's cells, by the names of their row and their column."""


def check_tables_selected(inquiry: Inquiry) -> Fault | None:
    """Blame the selection if it left out a table that a right query reads. Clear it if it left out none."""
    for call in inquiry.calls_of(SelectTables):
        source = tabular_source(inquiry.example)
        selected = call.outputs.get("tables", [])
        shown = {table.name for table in with_bridges(with_implied_keys(source.tables), selected)}
        needed = {table.name for table in source.tables}
        if not needed <= shown:
            sql = inquiry.example.get("sql") or query_for(source, case_of(inquiry.example))
            if not sql:
                return None
            needed = set(names_used(source, sql))
        if not needed <= shown:
            return inquiry.blame(call, f"It left out {quoted(sorted(needed - shown))}, which a right query reads.")
        inquiry.clear(call)
    return None


def check_queries(inquiry: Inquiry) -> Fault | None:
    """Keep as the one suspect the call that wrote the query which ran. Where none ran, say why not."""
    writers = inquiry.calls_of(WriteSql, RepairSql, ReviewSql)
    if not writers:
        return None
    queries = queries_behind(inquiry.outcome)
    if not queries:
        return _without_a_query(inquiry, writers)

    # Code may have mended the query, which is then the last before any review.
    unreviewed = [call for call in writers if not is_of(call, ReviewSql)]
    authors = [call for call in writers if query_of(call) == queries[0]] or unreviewed[-1:]
    inquiry.clear(*(call for call in writers if call is not authors[0]))
    if inquiry.suspects == authors[:1]:
        return inquiry.blame(authors[0], f"Its query ran, and gave {quoted(inquiry.outcome.details['text'])}.")
    return None


def check_cells(inquiry: Inquiry) -> Fault | None:
    """Blame the first selection that left out the cells which hold the answer, and clear those that kept them."""
    row_calls = inquiry.calls_of(SelectRows)
    if not row_calls or any(call.error for call in inquiry.outcome.stages):
        return None
    rows = _rows_read(inquiry)
    wanted = meanings(gold_values(inquiry.example))
    columns = list(next(iter(rows.values()), {}))
    holders = [column for column in columns if wanted and wanted <= _values_in(rows, [column])]
    may_be_a_count = len(wanted) == 1 and wanted <= set(range(len(rows) + 1))

    fault = _check_columns(inquiry, columns, [] if may_be_a_count else holders)
    if fault:
        return fault
    chosen = {name for call in row_calls for name in call.outputs.get("rows", ())}
    selected = {name: row for name, row in rows.items() if name in chosen}
    if inquiry.calls_of(VerifyClaim):
        return _check_rows_of_a_claim(inquiry, rows, selected)
    if may_be_a_count:
        return _check_rows_counted(inquiry, wanted, len(selected))
    if not holders:
        return _check_method(inquiry, wanted)
    if wanted <= _values_in(selected, holders):
        inquiry.clear(*row_calls)
        return None
    return _blame_rows(inquiry, f"The {len(selected):,} rows that it selected do not hold the answer.")


def check_data_shown(inquiry: Inquiry) -> Fault | None:
    """Check the one call on a table or a graph: whether it buried the answer, or was not shown a name of it."""
    for call in inquiry.calls_of(AnswerFromData):
        answers = call.outputs.get("answers") or []
        gold = gold_values(inquiry.example)
        if len(answers) == len(gold) == 1 and buries_the_answer(answers[0], inquiry.example):
            return inquiry.blame(call, BURIED, "format")
        shown = fold(call.exchange.source)
        names = [value for value in meanings(gold) if isinstance(value, str)]
        inquiry.may_be_unread = any(fold(name) not in shown and fold(name) not in TRUTH_WORDS for name in names)
    return None


def queries_behind(outcome: Outcome) -> list[str]:
    """Return the queries in an answer's evidence, as they were before code removed any trap."""
    evidence = outcome.details.get("evidence", ())
    return [item.get("written") or item["sql"] for item in evidence if item["kind"] == "query"]


def query_of(call: StageCall) -> str:
    """Return the query that a call wrote, or nothing."""
    query, _ = query_and_prose(call.outputs.get("sql") or "")
    return query


def _without_a_query(inquiry: Inquiry, writers: list[StageCall]) -> Fault | None:
    """Blame a writer whose reply was no query, or the first of those whose queries did not run."""
    first = writers[0]
    last = writers[-1]
    if query_of(last) or last.error:
        if inquiry.outcome.error or inquiry.outcome.details.get("fallback"):
            return inquiry.blame(first, f"Its query {quoted(query_of(first))} does not run.", "execution")
        return None
    reply = last.outputs.get("sql")
    if reply and fold(reply).split()[:1] != [NONE]:
        return inquiry.blame(last, f"Its reply {quoted(reply)} is no query.", "format")
    inquiry.clear(*writers[:-1])
    if inquiry.has_one_suspect():
        return inquiry.blame(last, "It declined to write a query.")
    return None


def _rows_read(inquiry: Inquiry) -> Rows:
    """Return the table that was read, with all its columns."""
    source = tabular_source(inquiry.example)
    table = source.tables[0]
    for call in inquiry.calls_of(SelectTables):
        table = source.table(call.outputs["tables"][0]) or table
    stored = source.rows(table, table.column_names, MOST_ROWS_SEARCHED)
    return {row_name(number): dict(zip(table.column_names, row, strict=True)) for number, row in stored.items()}


def _values_in(rows: Rows, columns: Sequence[str]) -> set[str | float]:
    return meanings(cell_text(row[column]) for row in rows.values() for column in columns)


def _mentions(inquiry: Inquiry) -> list[Any]:
    source = tabular_source(inquiry.example)
    return list(mentioned_values(source, list(source.tables), inquiry.example["question"]))


def _check_columns(inquiry: Inquiry, columns: list[str], holders: list[str]) -> Fault | None:
    """Blame a selection without the answer's column. One that lacks a column which the question names stays suspect."""
    asked = stems(inquiry.example["question"])
    named = {column for column in columns if set() < stems(column) <= asked}
    for call in inquiry.calls_of(SelectColumns):
        # Code adds the columns that hold the question's values.
        shown = {*call.outputs["columns"], *(mention.column for mention in _mentions(inquiry))}
        if holders and shown.isdisjoint(holders):
            return inquiry.blame(call, f"It left out the column {quoted(holders[0])}, which holds the answer.")
        if named <= shown:
            inquiry.clear(call)
    return None


def _check_rows_of_a_claim(inquiry: Inquiry, rows: Rows, selected: Rows) -> Fault | None:
    """Compare the selection with the rows that hold a value of the claim. With none selected, all are read."""
    needed = set()
    for mention in _mentions(inquiry):
        needed |= {name for name, row in rows.items() if row.get(mention.column) == mention.value}
    if not selected or (needed and needed <= selected.keys()):
        inquiry.clear(*inquiry.calls_of(SelectRows))
    elif needed and needed.isdisjoint(selected):
        return _blame_rows(inquiry, "It selected none of the rows that the claim names.")
    return None


def _check_rows_counted(inquiry: Inquiry, wanted: set[str | float], count: int) -> Fault | None:
    """Check a selection whose size may be the answer."""
    if wanted == {count}:
        inquiry.clear(*inquiry.calls_of(SelectColumns, SelectRows))
    elif any(call.outputs["answers"] == [str(count)] for call in inquiry.calls_of(AnswerFromCells)):
        return _blame_rows(inquiry, f"It selected {count:,} rows, which were then counted.")
    return None


def _check_method(inquiry: Inquiry, wanted: set[str | float]) -> Fault | None:
    """Blame the choice to point at cells, where the answer is a number that is in none."""
    is_calculated = bool(wanted) and not any(isinstance(value, str) for value in wanted)
    if is_calculated and inquiry.calls_of(AnswerFromCells):
        for call in inquiry.calls_of(ChooseMethod):
            return inquiry.blame(call, "It chose to read the table, but the answer is in no cell: it takes a query.")
    return None


def _blame_rows(inquiry: Inquiry, why: str) -> Fault | None:
    """Blame the selection of rows, unless it may have lacked a column or a table to go by."""
    if any(is_of(call, SelectColumns, SelectTables) for call in inquiry.suspects):
        return None
    return inquiry.blame(inquiry.calls_of(SelectRows)[0], why)
