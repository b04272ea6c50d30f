"""Answers from tables that can fairly be read in more than one way."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sourcewise.core.answer import Answer, in_words
from sourcewise.core.evidence import CellsEvidence, QueryEvidence
from sourcewise.core.readings import Reading
from sourcewise.core.source import Source
from sourcewise.core.text import fold
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.programs.queries import result_of, values_of
from sourcewise.sources.sql.guard import Result
from sourcewise.sources.sql.linearise import cell_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import run_without_traps
from sourcewise.sources.tables.comparing import Outcome, outcomes, outcomes_of_query
from sourcewise.sources.tables.doubts import Doubt
from sourcewise.sources.tables.table_file import TableFile


def query_outcomes(source: TableFile, answer: Answer, query: QueryEvidence) -> list[Outcome]:
    """Run the query that gave this answer under each other reading. No model is asked."""
    sql = query.as_written
    first = result_of(answer)
    if not answer.values:  # the rows may be NULLs, which only the evidence keeps
        first = Result(query.columns, [tuple(row) for row in query.rows])
    return outcomes_of_query(source, sql, first, lambda other: run_without_traps(other, sql).result)


def with_other_readings(source: Tabular, answer: Answer) -> Answer:
    """Return one query's answer, or an ambiguous one if it depends on how a file beside the database is read."""
    query = answer.evidence[0] if answer.evidence else None
    if not isinstance(source, TableFile) or not isinstance(query, QueryEvidence):
        return answer
    return from_outcomes(answer, query_outcomes(source, answer, query))


def under_each_reading(source: TableFile, doubts: Sequence[Doubt], read: Callable[[TableFile], Answer]) -> Answer:
    """Answer where a model reads the cells itself. There is no query to run again, so it reads each version of them."""
    answer = read(source)

    def read_again(other: TableFile) -> Result:
        with suppress(*UNUSABLE_REPLY):
            again = read(other)
            is_in_no_cell = not again.evidence and any(isinstance(value, str) for value in again.values)
            if not (answer.evidence and is_in_no_cell):
                return result_of(again)
        return _same_cells(answer, other)

    return from_outcomes(answer, outcomes(source, doubts, result_of(answer), read_again))


def doubts_about_cells(source: TableFile, tables: Sequence[Table]) -> list[Doubt]:
    """Return the doubts that change what a model sees of whole tables. It sees a total under either reading."""
    doubts = []
    for table in tables:
        doubts += [doubt for doubt in source.doubts_in(table.name, table.column_names) if doubt.column]
    return doubts


def with_each_reading(sources: list[Source], read: Callable[[list[Source]], Answer]) -> Answer:
    """Answer where a model reads several sources whole. The table files among them are one source."""
    table_files = [source for source in sources if isinstance(source, TableFile)]
    if not table_files:
        return read(sources)
    table_file = table_files[0]

    def read_with(reading: TableFile) -> Answer:
        return read([reading if source is table_file else source for source in sources])

    return under_each_reading(table_file, doubts_about_cells(table_file, table_file.tables), read_with)


def from_outcomes(answer: Answer, found: Sequence[Outcome]) -> Answer:
    """Return the answer if the readings agree on it, and else one that gives each."""
    if len(found) == 1:
        values = values_of(found[0].result)
        if values != answer.values:
            answer.values = values
            answer.answer = in_words(values)
            answer.steps.append("Gave dates as the file writes them, since every reading finds the same cells")
        return answer
    readings = []
    for outcome in found:
        values = values_of(outcome.result)
        readings.append(Reading(outcome.options, outcome.causes, in_words(values), values, outcome.result.columns))
    return depending_on(readings, answer)


def depending_on(readings: Sequence[Reading], first: Answer) -> Answer:
    """Return an ambiguous answer, with all else that is known of the answer under the first reading."""
    steps = [*first.steps, f"Compared {len(readings)} readings; the evidence is that of {readings[0].flags}"]
    ambiguous = Answer.depending_on(readings, evidence=first.evidence, steps=steps)
    ambiguous.warnings = first.warnings
    ambiguous.caveat = first.caveat
    ambiguous.fallback = first.fallback
    ambiguous.certainty = first.certainty
    return ambiguous


def narrowed(answer: Answer, options: dict[str, str]) -> Answer:
    """Return the answer once these options are settled. It stays ambiguous if it depends on others too."""
    fitting = [reading for reading in answer.readings if reading.agrees_with(options)]
    if len(fitting) == len(answer.readings):
        return answer
    if len(fitting) > 1:
        return depending_on(fitting, answer)
    (reading,) = fitting
    settled: Answer = answer.copy(values=reading.values, answer=reading.answer, columns=reading.columns, readings=[])
    settled.status = "answered" if reading.values else "not_found"
    return settled


def reworded(answer: Answer, reword: Callable[[list[Any]], list[Any]]) -> Answer:
    """Return an ambiguous answer with other words for each reading's values."""
    readings = []
    for reading in answer.readings:
        values = reword(reading.values)
        readings.append(replace(reading, values=values, answer=in_words(values)))
    wording = Answer.depending_on(readings)
    changed: Answer = answer.copy(values=wording.values, answer=wording.answer, readings=readings)
    return changed


def _same_cells(answer: Answer, other: TableFile) -> Result:
    """Return what the cells that the answer gives hold under another reading."""
    changes: dict[str, Any] = {}
    for item in answer.evidence:
        if isinstance(item, CellsEvidence):
            changes |= _changed_cells(item, other)
    rows = []
    for row in result_of(answer).rows:
        rows.append(tuple(changes.get(fold(cell_text(cell)), cell) for cell in row))
    return Result(answer.columns, rows)


def _changed_cells(evidence: CellsEvidence, other: TableFile) -> dict[str, Any]:
    """Return the new value of each cell that another reading changes, by the folded text of its old one."""
    table = other.table(evidence.table)
    other_rows = other.rows(table, evidence.columns) if table else {}
    if not other_rows:
        return {}
    changes = {}
    for row_id, row in zip(evidence.row_ids, evidence.rows, strict=True):
        for old, new in zip(row, other_rows[row_id], strict=True):
            if old != new:
                changes[fold(cell_text(old))] = new
    return changes
