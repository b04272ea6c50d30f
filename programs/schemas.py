"""Showing a database to a stage within its window, and turning a query's result into an answer."""

from collections.abc import Callable, Sequence
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.errors import RunError
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.metering import warn
from sourcewise.sources.sql.guard import Result
from sourcewise.sources.sql.linearise import cell_text, definition, likeliest_columns
from sourcewise.sources.sql.parsing import query_and_prose
from sourcewise.sources.sql.schema import Table, quoted
from sourcewise.sources.sql.tabular import Tabular

SQL_TOKENS = 300
SAMPLE_ROWS = 3
LONGEST_SAMPLE_CELL = 30
MOST_EVIDENCE_ROWS = 200
LONGEST_CAVEAT = 600
FEWEST_COLUMNS_SHOWN = 8
_DIALECT_NAMES = {"postgres": "PostgreSQL", "mysql": "MySQL"}


def schema_text(
    source: Tabular, tables: Sequence[Table], question: str, fits: Callable[[SourceText], bool]
) -> SourceText:
    """The tables' definitions. If they do not fit, the least likely columns go, and then the last tables."""
    all_columns = most = max(len(table.columns) for table in tables)
    kept = len(tables)
    while True:
        lines = [f"-- {name}" for name in (_DIALECT_NAMES.get(source.guard.dialect), source.caption) if name]
        for table in tables[:kept]:
            lines += _table_lines(source, table, likeliest_columns(table, question, most))
        text = SourceText(name=source.name, text="\n".join(lines))
        if fits(text) or (most == kept == 1):
            break
        if most > FEWEST_COLUMNS_SHOWN or kept == 1:
            most = max(1, most * 2 // 3)
        else:
            kept = kept * 2 // 3
    if most < all_columns or kept < len(tables):
        warn(f"To fit the window, the model saw {kept} of {len(tables)} tables, with up to {most} columns of each.")
    return text


def _table_lines(source: Tabular, table: Table, columns: list[str]) -> list[str]:
    lines = [definition(table, source.guard.dialect, columns)]
    if source.kind == "table":  # a spreadsheet's headers say less about their cells than a database's names do
        sample = source.guard.fetch(
            f"SELECT {', '.join(map(quoted, columns))} FROM {table.in_sql()} LIMIT {SAMPLE_ROWS}"
        )
        lines += ["-- " + " | ".join(clip(cell_text(cell), LONGEST_SAMPLE_CELL) for cell in row) for row in sample.rows]
    return lines


def query_and_caveat(reply: dspy.Prediction) -> tuple[str, str]:
    """What a stage that writes SQL said. With no query, the caveat is its reason for declining."""
    sql, prose = query_and_prose(reply.sql or "")
    return sql, clip(reply.get("caveat") or prose, LONGEST_CAVEAT)


def query_answer(source: Tabular, sql: str, result: Result, steps: Sequence[str], caveat: str = "") -> Answer:
    """The values are the database's own: no model rewords them. Several columns give a list for each row."""
    values: list[Any] = [] if result.is_empty else [row[0] if len(row) == 1 else list(row) for row in result.rows]
    if len(result.rows) > MOST_EVIDENCE_ROWS:
        warn(f"The evidence is cut to the first {MOST_EVIDENCE_ROWS} of {len(result.rows):,} rows; `values` has all.")
    evidence = QueryEvidence(source.name, sql, result.columns, [list(row) for row in result.rows[:MOST_EVIDENCE_ROWS]])
    return Answer.of(values, evidence=[evidence], steps=steps, caveat=caveat)


class NoQueryError(RunError):
    """The model wrote no query that runs."""

    def __init__(self, sql: str, error: str) -> None:
        super().__init__(
            f"The model wrote no query that runs. {error} The query: {clip(sql, 400)}\n"
            "Reword the question with the source's own names, or use a stronger --model."
        )
