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
from sourcewise.sources.sql.guard import Result
from sourcewise.sources.sql.linearise import cell_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.traps import run_without_traps
from sourcewise.sources.tables.comparing import Outcome, outcomes, outcomes_of_query
from sourcewise.sources.tables.doubts import Doubt
from sourcewise.sources.tables.table_file import TableFile


def query_outcomes(source: TableFile, answer: Answer) -> list[Outcome]:
    """Run the answer's query under each reading. No model is asked."""
    query: QueryEvidence = answer.evidence[0]
    sql = query.as_written
    first = result_of(answer) if answer.values else Result(query.columns, list(map(tuple, query.rows)))
    return outcomes_of_query(source, sql, first, lambda other: run_without_traps(other, sql).result)


def under_each_reading(source: TableFile, doubts: Sequence[Doubt], read: Callable[[TableFile], Answer]) -> Answer:
    """Answer where a model reads the cells itself. There is no query to run again, so it reads each version of them."""
    answer = read(source)

    def read_again(other: TableFile) -> Result:
        with suppress(*UNUSABLE_REPLY):
            again = read(other)
            if not again.get("unsupported") or answer.get("unsupported"):
                return result_of(again)
        return _same_cells(answer, other)

    return from_outcomes(answer, outcomes(source, doubts, result_of(answer), read_again))


def doubts_about_cells(source: TableFile, tables: Sequence[Table]) -> list[Doubt]:
    """The doubts that change what a model sees of whole tables. It sees a total in its place under either reading."""
    return [doubt for table in tables for doubt in source.doubts_in(table.name, table.column_names) if doubt.column]


def with_each_reading(sources: list[Source], read: Callable[[list[Source]], Answer]) -> Answer:
    """Answer where a model reads several sources whole. The table files among them are one source."""
    tables = next((source for source in sources if isinstance(source, TableFile)), None)
    if tables is None:
        return read(sources)

    def read_with(reading: TableFile) -> Answer:
        return read([reading if source is tables else source for source in sources])

    return under_each_reading(tables, doubts_about_cells(tables, tables.tables), read_with)


def from_outcomes(answer: Answer, found: Sequence[Outcome]) -> Answer:
    """The answer if the readings agree on it, and else one that gives each."""
    if len(found) == 1:
        values = _values_of(found[0].result)
        if values != answer.values:
            answer["values"] = values
            answer.answer = in_words(values)
            answer.steps.append("Gave dates as the file writes them, since every reading finds the same cells")
        return answer
    readings = []
    for outcome in found:
        values = _values_of(outcome.result)
        readings.append(Reading(outcome.options, outcome.causes, in_words(values), values, outcome.result.columns))
    return depending_on(readings, answer)


def depending_on(readings: Sequence[Reading], first: Answer) -> Answer:
    """An ambiguous answer, with all else that is known of the answer under the first reading."""
    steps = [*first.steps, f"Compared {len(readings)} readings; the evidence is that of {readings[0].flags}"]
    ambiguous = Answer.depending_on(readings, evidence=first.evidence, steps=steps)
    ambiguous.warnings = first.warnings
    ambiguous.caveat = first.caveat
    ambiguous.fallback = first.fallback
    return ambiguous


def narrowed(answer: Answer, options: dict[str, str]) -> Answer:
    """The answer once these options are settled. It stays ambiguous if it depends on others too."""
    fitting = [each for each in answer.readings if each.agrees_with(options)]
    if len(fitting) == len(answer.readings):
        return answer
    if len(fitting) > 1:
        return depending_on(fitting, answer)
    (reading,) = fitting
    settled: Answer = answer.copy(values=reading.values, answer=reading.answer, columns=reading.columns, readings=[])
    settled.status = "answered" if reading.values else "not_found"
    return settled


def reworded(answer: Answer, reword: Callable[[list[Any]], list[Any]]) -> Answer:
    """An ambiguous answer with other words for each reading's values."""
    values = [reword(reading.values) for reading in answer.readings]
    readings = [
        replace(each, values=own, answer=in_words(own)) for each, own in zip(answer.readings, values, strict=True)
    ]
    wording = Answer.depending_on(readings)
    changed: Answer = answer.copy(values=wording.values, answer=wording.answer, readings=readings)
    return changed


def result_of(answer: Answer) -> Result:
    return Result(answer.columns, [tuple(value) if isinstance(value, list) else (value,) for value in answer.values])


def _values_of(result: Result) -> list[Any]:
    return [] if result.is_empty else [row[0] if len(row) == 1 else list(row) for row in result.rows]


def _same_cells(answer: Answer, other: TableFile) -> Result:
    """What the cells that the answer gives hold under another reading."""
    changes: dict[str, Any] = {}
    for item in answer.evidence:
        table = other.table(item.table) if isinstance(item, CellsEvidence) else None
        rows = other.rows(table, item.columns) if table else {}
        for row_id, row in zip(item.row_ids, item.rows, strict=True) if rows else ():
            changes |= {fold(cell_text(old)): new for old, new in zip(row, rows[row_id], strict=True) if old != new}
    rows_given = result_of(answer).rows
    return Result(
        answer.columns, [tuple(changes.get(fold(cell_text(cell)), cell) for cell in row) for row in rows_given]
    )
