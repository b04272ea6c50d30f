"""Showing a database to a stage within its window, and turning a query's result into an answer."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.errors import RunError
from sourcewise.core.evidence import QueryEvidence, RewrittenQueryEvidence
from sourcewise.core.sensitive import HIDDEN, is_sensitive, without_secrets
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, one_line
from sourcewise.lm.context import IS_REPEATABLE
from sourcewise.lm.metering import warn
from sourcewise.signatures.structgpt import A_SPAN, AN_EXAMPLE, ROW_ORDER
from sourcewise.sources.sql.checks import warnings_about
from sourcewise.sources.sql.linearise import cell_text, definition, likeliest_columns
from sourcewise.sources.sql.parsing import query_and_prose
from sourcewise.sources.sql.profiles import Profile, hidden_columns, profiles_of
from sourcewise.sources.sql.schema import Column, Table, quoted, text_literal
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import Run

SQL_TOKENS = 300
SAMPLE_ROWS = 3
LONGEST_SAMPLE_CELL = 30
MOST_EVIDENCE_ROWS = 200
LONGEST_CAVEAT = 600
FEWEST_COLUMNS_SHOWN = 8
LONGEST_COMMENT = 300
LONGEST_NOTES = 3300
_DIALECT_NAMES = {"sqlite": "SQLite", "postgres": "PostgreSQL", "mysql": "MySQL", "duckdb": "DuckDB"}


def schema_text(
    source: Tabular, tables: Sequence[Table], question: str, fits: Callable[[SourceText], bool], *, values: bool = True
) -> SourceText:
    """The tables' definitions. If they do not fit, `values` go, then the least likely columns, then the last tables."""
    all_columns = most = max(len(table.columns) for table in tables)
    kept = len(tables)
    while True:
        lines = [f"-- {one_line(name)}" for name in (_DIALECT_NAMES[source.guard.dialect], source.caption) if name]
        for table in tables[:kept]:
            lines += _table_lines(source, table, likeliest_columns(table, question, most), values)
        text = SourceText(name=source.name, text="\n".join([*lines, *[f"-- {ROW_ORDER}"] * (source.kind == "table")]))
        if fits(text) or (most == kept == 1 and not values):
            break
        if values:
            values = False
        elif most > FEWEST_COLUMNS_SHOWN or kept == 1:
            most = max(1, most * 2 // 3)
        else:
            kept = kept * 2 // 3
    if most < all_columns or kept < len(tables):
        warn(f"To fit the window, the model saw {kept} of {len(tables)} tables, with up to {most} columns of each.")
    return text


def today_for(source: Tabular, tables: Sequence[Table], setting: date | None) -> str:
    """Today's date, if these tables hold times. A run that must repeat is told only the date that its settings give."""
    if setting or IS_REPEATABLE.get():
        return str(setting or "")
    has_dates = any(column.type == "date" for table in tables for column in table.columns)
    profiles = (each for table in tables for each in profiles_of(source, table, searches=False).values())
    return str(date.today()) if has_dates or any(each.is_a_time for each in profiles) else ""


def _table_lines(source: Tabular, table: Table, columns: list[str], values: bool) -> list[str]:
    # A spreadsheet's headers say less about their cells than a database's names do, so it gets whole rows.
    is_sheet = source.kind == "table"
    profiles = profiles_of(source, table) if values else {}
    dialect = source.guard.dialect
    notes = {
        each.name: _note(each, profiles.get(each.name), dialect, with_example=not is_sheet) for each in table.columns
    }
    lines = []
    if table.comment:
        longest = LONGEST_NOTES if is_sheet and values else LONGEST_COMMENT
        lines.append(f"-- {clip(one_line(without_secrets(table.comment)), longest)}")
    lines.append(definition(table, dialect, columns, notes))
    if is_sheet and values:
        lines.extend(_sample_lines(source, table, columns))
    return lines


def _sample_lines(source: Tabular, table: Table, columns: list[str]) -> list[str]:
    """Return the table's first rows as comments, without their credentials and personal numbers."""
    hidden = hidden_columns(source, table)
    listed = ", ".join(map(quoted, columns))
    lines = []
    for row in source.guard.fetch(f"SELECT {listed} FROM {table.in_sql()} LIMIT {SAMPLE_ROWS}").rows:
        cells = []
        for name, cell in zip(columns, row, strict=True):
            if cell is not None and (name in hidden or is_sensitive(name, cell)):
                cells.append(HIDDEN)
            else:
                cells.append(clip(cell_text(cell), LONGEST_SAMPLE_CELL))
        lines.append(f"-- {' | '.join(cells)}")
    return lines


def _note(column: Column, profile: Profile | None, dialect: str, *, with_example: bool) -> str:
    values = ""
    if column.labels or (profile and profile.is_coded):
        more = ["…"] if profile and profile.may_have_others and not column.labels else []
        codes = column.labels or (profile.values if profile else ())
        values = ", ".join([*(text_literal(code, dialect) for code in codes), *more])
    elif profile and profile.span:
        values = A_SPAN.format(*(_example(end, dialect) for end in profile.span))
    elif profile and with_example and isinstance(example := profile.values[0], str):
        values = AN_EXAMPLE.format(_example(example, dialect))
    return one_line("; ".join(filter(None, [clip(column.comment, LONGEST_COMMENT), column.unit, values])))


def _example(value: Any, dialect: str) -> str:
    return text_literal(clip(value, LONGEST_SAMPLE_CELL), dialect) if isinstance(value, str) else str(value)


def query_and_caveat(reply: dspy.Prediction) -> tuple[str, str]:
    """What a stage that writes SQL said. With no query, the caveat is its reason for declining."""
    sql, prose = query_and_prose(reply.sql or "")
    return sql, clip(reply.get("caveat") or prose, LONGEST_CAVEAT)


def query_answer(source: Tabular, run: Run, steps: Sequence[str], caveat: str = "") -> Answer:
    """Turn a query's result into an answer. No model rewords the values. Several columns give a list for each row."""
    result = run.result
    values: list[Any] = []
    if not result.is_empty:
        values = [row[0] if len(row) == 1 else list(row) for row in result.rows]
    rows = [list(row) for row in result.rows[:MOST_EVIDENCE_ROWS]]
    evidence = QueryEvidence(source.name, run.sql, result.columns, rows)
    steps = [*steps, *run.steps]
    if run.sql != run.written:
        evidence = RewrittenQueryEvidence(source.name, run.sql, result.columns, rows, run.written)
        steps.append(f"The query as written: {run.written}")
    if len(result.rows) > MOST_EVIDENCE_ROWS:
        steps.append(f"Kept the first {MOST_EVIDENCE_ROWS} of {len(result.rows):,} rows as evidence; `values` has all")
    for warning in warnings_about(source, run.sql):
        warn(warning)
    return Answer.of(values, evidence=[evidence], steps=steps, caveat=caveat, columns=result.columns)


class NoQueryError(RunError):
    """The model wrote no query that runs."""

    def __init__(self, sql: str, error: str) -> None:
        super().__init__(
            f"The model wrote no query that runs. {error} The query: {clip(sql, 400)}\n"
            "Narrow the question, reword it with the source's own names, or use a stronger --model."
        )
