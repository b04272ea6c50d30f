"""Running a user's own query on their sources. No model is used."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.readings import as_flags
from sourcewise.sources.tables.comparing import Outcome, outcomes_of_query


@dataclass
class QueryReport:
    """A query's result, or one result for each reading of the tables if they differ."""

    outcomes: list[Outcome]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the report as JSON data."""
        first = self.outcomes[0].result
        report: dict[str, Any] = {"status": "answered", "columns": first.columns, "rows": first.rows, "readings": []}
        if len(self.outcomes) > 1:
            report.update(status="ambiguous", rows=[], readings=[_reading(outcome) for outcome in self.outcomes])
        return {**report, "warnings": self.warnings}


def run_query(sources: Sequence[Any], sql: str) -> QueryReport:
    """Run one read-only query on table files or a database."""
    if len(sources) > 1 or sources[0].kind not in ("table", "database"):
        raise InputError(
            "--sql takes table files, or one database; a SQLite database may have table files beside it. "
            "If a file is a table, add --kind table."
        )
    (source,) = sources
    result = source.guard.run(sql)
    outcomes = outcomes_of_query(source, sql, result, lambda other: other.guard.run(sql))
    return QueryReport(outcomes, source.warnings_for([QueryEvidence(source.name, sql, [], [])]))


def _reading(outcome: Outcome) -> dict[str, Any]:
    flags = as_flags(outcome.options)
    return {"flags": flags, "options": outcome.options, "causes": outcome.causes, "rows": outcome.result.rows}
