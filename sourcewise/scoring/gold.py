"""A question's gold answer and a prediction, each as the tables that it can fairly be read as."""

from contextlib import suppress
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError
from sourcewise.scoring.cells import GoldCells
from sourcewise.scoring.examples import (
    as_list,
    gold_run,
    is_scored_by_sql,
    predicted_sql,
    predicted_values,
    tabular_source,
)
from sourcewise.scoring.listings import listings
from sourcewise.scoring.rankings import ranks_of
from sourcewise.scoring.tables import Table, respelled, same_table
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.parsing import parse
from sourcewise.sources.sql.traps.running import run_without_traps


def gold_tables(example: Any) -> list[Table]:
    """Return the right answers: first the gold answer as it stands, and then what else its text or its query may mean.

    The question's `ordered` says whether order counts. Where that is not set, a gold query's ORDER BY says so.
    """
    if is_scored_by_sql(example):
        return query_tables(example)
    stated = stated_tables(example)
    if not (example.get("sql") and example.get("source")):
        return stated
    try:
        results = _query_results(example)
    except InputError:  # the answer is the label, and its query only adds to it
        return stated
    for at, result in enumerate(results):
        for table in stated:
            shaped = _shaped_by(result, table)
            if shaped:
                as_strict = [reading for reading in stated if _is_as_strict(reading, shaped)]
                return [shaped, *results[at + 1 :], *as_strict]
    if results[0].ranks:
        return [_as_ranked(table) for table in stated]
    return stated


def stated_tables(example: Any) -> list[Table]:
    """Return the gold `answer` as it stands, and then the rows or rankings that its text may spell."""
    answer = Table.of(example.get("rows") or as_list(example.get("answer")))
    return [_as_marked(example, table) for table in (answer, *listings(answer))]


def query_tables(example: Any) -> list[Table]:
    """Return the gold query's result without its traps; and as written too, where that only cuts a tie short."""
    *as_written, meant = _query_results(example)
    cut_short = [table for table in as_written if table.rows and set(table.rows) < set(meant.rows)]
    return [meant, *cut_short]


def given_table(example: Any, prediction: Any, *, may_be_sql: bool) -> Table | None:
    """Return what the prediction answers. If it `may_be_sql`, another system's query is run; None if that fails."""
    if may_be_sql and not isinstance(prediction, Answer) and "values" not in prediction:
        source = tabular_source(example)
        sql = predicted_sql(prediction)
        if "sql" in prediction or parse(source, sql):
            with suppress(QueryError):
                return Table.of(run_without_traps(source, sql).result.rows)
            return None
    return Table.of(predicted_values(prediction))


def _query_results(example: Any) -> list[Table]:
    """Return the result of the gold query as it is written, if that has a trap; and last, its result without any."""
    source = tabular_source(example)
    run = gold_run(example)
    results = {run.sql: run.result}
    if run.written != run.sql:
        results = {run.written: source.guard.run(run.written), **results}
    tables = []
    for sql, result in results.items():
        table = Table.of(result.rows, ranks_of(source, sql, result))
        tables.append(_as_marked(example, table) if len(table.rows) > 1 else table)
    return tables


def _as_marked(example: Any, table: Table) -> Table:
    """Return the table with or without an order, if the question's `ordered` says which."""
    ordered = example.get("ordered")
    if ordered is None:
        return table
    return _as_ranked(table) if ordered else table.in_any_order()


def _as_ranked(table: Table) -> Table:
    """Return the table as a ranking. One that was typed on one line is its cells, one after another."""
    if len(table.rows) == 1:
        table = Table.of(table.cells)
    return table.in_order()


def _shaped_by(result: Table, stated: Table) -> Table | None:
    """Return the query's rows and ties in the answer's own spelling, if the two agree."""
    shaped = respelled(result, GoldCells(stated.cells))
    if shaped is None or (stated.ranks and not result.ranks):
        return None
    expected = shaped if stated.ranks else shaped.in_any_order()
    if not same_table(expected, stated):
        return None
    return shaped


def _is_as_strict(stated: Table, shaped: Table) -> bool:
    """Return whether a reading of the answer's text asks for all the pairings and order that its query does."""
    keeps_pairings = stated.width > 1 or shaped.width == 1
    keeps_order = bool(stated.ranks) or not shaped.ranks
    return keeps_pairings and keeps_order
