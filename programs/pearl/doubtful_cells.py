"""A query's answer, where some cells of its tables could not be read: it is right, or says that it is not known."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from sourcewise.core.answer import Answer, in_words
from sourcewise.core.evidence import QueryEvidence
from sourcewise.lm.metering import metered
from sourcewise.programs.pearl.dependence import Dependence
from sourcewise.programs.pearl.tables import (
    CellDoubt,
    DoubtedAnswer,
    NotKnown,
    OutputTable,
    as_database,
    causes_of,
    with_truth_values,
)
from sourcewise.programs.queries import query_answer, result_of
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import run_without_traps

Place = tuple[str, CellDoubt]
"""A doubt, after the name of its table."""


def with_doubts_weighed(answer: Answer, tables: Mapping[str, OutputTable], database: Tabular) -> Answer:
    """Return the answer if no cell in doubt can change it, and else one that says which can.

    A table that only shows such a cell is still an answer, and keeps the doubt.
    """
    if not any(table.doubts for table in tables.values()):
        return answer
    queries = [item.as_written for item in answer.evidence if isinstance(item, QueryEvidence)]
    deciding = list(dict.fromkeys(place for sql in queries for place in _deciding(sql, tables, database)))
    answer.warnings += causes_of([doubt for _, doubt in deciding if not doubt.is_unknown])

    unknown = [(name, doubt) for name, doubt in deciding if doubt.is_unknown]
    if unknown:
        doubts = [doubt for _, doubt in unknown]
        if len(queries) > 1 or not all(doubt.alternatives for doubt in doubts):
            return NotKnown.for_lack_of(doubts, f"From the rest: {in_words(answer.values)}", answer)
        tables, *other_readings = _readings(tables, unknown)
        first = _run(queries[0], tables, database)
        for reading in other_readings:
            other = _run(queries[0], reading, database)
            if other.values != first.values:
                return NotKnown.for_lack_of(doubts, f"It may be {first.answer} or {other.answer}.", answer)
        if first.values != answer.values:
            answer = answer.copy(status=first.status, values=first.values, answer=first.answer, evidence=first.evidence)

    shown = [doubt for sql in queries for doubt in _shown(sql, tables, database, deciding)]
    if not shown:
        return answer
    unknown_shown = [doubt for doubt in shown if doubt.is_unknown]
    if unknown_shown and (len(queries) > 1 or not _stands_without(unknown_shown, answer)):
        return NotKnown.for_lack_of(unknown_shown, f"From the rest: {in_words(answer.values)}", answer)
    return DoubtedAnswer.made_from(answer, shown)


def _deciding(sql: str, tables: Mapping[str, OutputTable], database: Tabular) -> list[Place]:
    """Return the doubts about cells that the query computes with, in rows that its other conditions let through."""
    dependence = Dependence(database, sql)
    stored_tables = dict(zip(tables, database.tables, strict=True))
    doubted_columns: dict[tuple[str, int], set[str]] = defaultdict(set)
    for name, table in tables.items():
        for doubt in table.doubts:
            doubted_columns[name, doubt.row].add(stored_tables[name].columns[doubt.column].name)
    doubted_anywhere = set().union(*doubted_columns.values())
    computed_with = set(filter(dependence.computes_with, doubted_anywhere))

    reached: dict[tuple[str, frozenset[str]], set[int]] = {}
    deciding = []
    for name, table in tables.items():
        stored = stored_tables[name]
        for doubt in table.doubts:
            if stored.columns[doubt.column].name not in computed_with:
                continue
            untestable = doubted_columns[name, doubt.row] if dependence.reads_one_table_once else doubted_anywhere
            key = (name, frozenset(untestable))
            if key not in reached:
                reached[key] = dependence.rows_reached(stored, untestable)
            if doubt.row in reached[key]:
                deciding.append((name, doubt))
    return deciding


def _readings(tables: Mapping[str, OutputTable], places: Sequence[Place]) -> list[dict[str, OutputTable]]:
    """Return the tables under each convention, and at both extremes, since each file may have its own convention."""
    readings = []
    for choose in (itemgetter(0), itemgetter(1), min, max):
        values = {(name, doubt): choose(doubt.alternatives) for name, doubt in places}
        readings.append(_with_cells(tables, values))
    return readings


def _shown(
    sql: str, tables: Mapping[str, OutputTable], database: Tabular, deciding: Sequence[Place]
) -> list[CellDoubt]:
    """Return the other doubts whose cells reach the result, at their places there. Each is followed by a marker."""
    already_weighed = set(deciding)
    places = {}
    for name, table in tables.items():
        for doubt in table.doubts:
            if (name, doubt) not in already_weighed:
                places[str(uuid.uuid4())] = (name, doubt)
    if not places:
        return []
    marked = _with_cells(tables, {place: marker for marker, place in places.items()})
    cells = {marker: tables[name].rows[doubt.row][doubt.column] for marker, (name, doubt) in places.items()}

    # A marker may sort otherwise than its cell, so a row is found again by its values.
    positions = {row: position for position, row in enumerate(result_of(_run(sql, tables, database)).rows)}
    shown = []
    for row in result_of(_run(sql, marked, database)).rows:
        position = positions.get(tuple(cells.get(cell, cell) for cell in row), 0)
        for column, cell in enumerate(row):
            if cell in places:
                _, doubt = places[cell]
                shown.append(replace(doubt, row=position, column=column))
    return shown


def _stands_without(doubts: Sequence[CellDoubt], answer: Answer) -> bool:
    """Tell whether the result is a table in which each of these cells is a gap, in a row that says whose it is."""
    rows = result_of(answer).rows
    return len(rows) > 1 and all(any(cell is not None for cell in rows[doubt.row]) for doubt in doubts)


def _with_cells(tables: Mapping[str, OutputTable], values: Mapping[Place, Any]) -> dict[str, OutputTable]:
    """Return the tables with these values in the cells that are in doubt."""
    rows = {name: [list(row) for row in table.rows] for name, table in tables.items()}
    for (name, doubt), value in values.items():
        rows[name][doubt.row][doubt.column] = value
    return {name: replace(table, rows=rows[name]) for name, table in tables.items()}


def _run(sql: str, tables: Mapping[str, OutputTable], original: Tabular) -> Answer:
    """Run a query on another version of its tables. What it warns of is not about the answer."""
    with as_database(tables, original.guard.seconds) as database, metered(holds_warnings=True):
        return with_truth_values(query_answer(database, run_without_traps(database, sql), []), database)
