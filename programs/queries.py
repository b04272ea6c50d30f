"""Taking a query from a stage's reply, and turning its result into an answer."""

from collections.abc import Sequence
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.errors import RunError
from sourcewise.core.evidence import QueryEvidence, RewrittenQueryEvidence
from sourcewise.core.text import clip
from sourcewise.lm.metering import warn
from sourcewise.sources.sql.checks import warnings_about
from sourcewise.sources.sql.guard import Result
from sourcewise.sources.sql.parsing import query_and_prose
from sourcewise.sources.sql.secret_results import secret_columns
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import Run

SQL_TOKENS = 300
MOST_EVIDENCE_ROWS = 200
LONGEST_CAVEAT = 600


class NoQueryError(RunError):
    """The model wrote no query that runs."""

    def __init__(self, sql: str, error: str) -> None:
        super().__init__(
            f"The model wrote no query that runs. {error} The query: {clip(sql, 400)}\n"
            "Narrow the question, reword it with the source's own names, or use a stronger --model."
        )


def query_and_caveat(reply: dspy.Prediction) -> tuple[str, str]:
    """Return the query in a reply, and its caveat. With no query, the caveat is the model's reason for declining."""
    sql, prose = query_and_prose(reply.sql or "")
    return sql, clip(reply.get("caveat") or prose, LONGEST_CAVEAT)


def query_answer(source: Tabular, run: Run, steps: Sequence[str], caveat: str = "") -> Answer:
    """Turn a query's result into an answer. No model rewords the values."""
    result = run.result
    rows = [list(row) for row in result.rows[:MOST_EVIDENCE_ROWS]]
    secret = secret_columns(source, run.sql, result.columns)
    evidence = QueryEvidence(source.name, run.sql, result.columns, rows, secret_columns=secret)
    steps = [*steps, *run.steps]
    if run.sql != run.written:
        evidence = RewrittenQueryEvidence(
            source.name, run.sql, result.columns, rows, run.written, secret_columns=secret
        )
        steps.append(f"The query as written: {run.written}")
    if len(result.rows) > MOST_EVIDENCE_ROWS:
        steps.append(f"Kept the first {MOST_EVIDENCE_ROWS} of {len(result.rows):,} rows as evidence; `values` has all")
    for warning in warnings_about(source, run.sql):
        warn(warning)
    return Answer.of(values_of(result), evidence=[evidence], steps=steps, caveat=caveat, columns=result.columns)


def values_of(result: Result) -> list[Any]:
    """Return a result as an answer's values. Several columns give a list for each row."""
    if result.is_empty:
        return []
    return [row[0] if len(row) == 1 else list(row) for row in result.rows]


def result_of(answer: Answer) -> Result:
    """Return an answer's values as a result. This is the reverse of `values_of`."""
    rows = [tuple(value) if isinstance(value, list) else (value,) for value in answer.values]
    return Result(answer.columns, rows)
