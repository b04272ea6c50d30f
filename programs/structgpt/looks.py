"""The queries of one investigation, with their results: as the model sees them, and as an answer."""

import re
from dataclasses import dataclass, field
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.text import one_line
from sourcewise.programs.queries import query_answer, result_of
from sourcewise.programs.readings import with_other_readings
from sourcewise.signatures.analysis import A_CHECK, A_LOOK, A_QUERY_NAME, NO_ROWS, ROWS_LEFT_OUT
from sourcewise.sources.sql.checks import error_text, findings_about
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.linearise import cell_text
from sourcewise.sources.sql.schema import text_literal
from sourcewise.sources.sql.secrets import stored_secrets_among
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import run_without_traps

MOST_ROWS_SHOWN = 60
_QUOTED_STAND_IN = re.compile(r"'(\[hidden \d+\])'")


@dataclass(frozen=True)
class Look:
    """One query, and its result or its error."""

    sql: str
    answer: Answer | None = None
    header: str = ""
    rows: list[str] = field(default_factory=list)
    """The first rows as the model may see them."""
    findings: list[str] = field(default_factory=list)
    error: str = ""

    def outcome(self, most_rows: int) -> str:
        """Write the result under its header, with what a check found in it."""
        if self.answer is None:
            return self.error
        lines = [self.header, *(self.rows[:most_rows] or [NO_ROWS])]
        left_out = len(self.answer.values) - most_rows
        if left_out > 0:
            lines.append(ROWS_LEFT_OUT.format(left_out))
        lines += [A_CHECK.format(finding) for finding in self.findings]
        return "\n".join(lines)


class Notebook:
    """The looks that have been taken at a source, starting with the query behind `first`."""

    def __init__(self, source: Tabular, placeholders: Placeholders, first: Answer) -> None:
        self.source = source
        self.placeholders = placeholders
        self.steps = list(first.steps)
        self._first = first
        self._secrets: set[str] = set()
        self._looks: dict[str, Look] = {}
        self._add(self._look_at(_query_of(first).as_written, first))

    def has_run(self, sql: str) -> bool:
        return any(one_line(look.sql) == one_line(sql) for look in self._looks.values())

    def run(self, sql: str) -> Look:
        """Run a query under the guard, and under each way to read the source. One that fails is kept with its error."""
        try:
            run = run_without_traps(self.source, self._with_real_values(sql))
            answer = with_other_readings(self.source, query_answer(self.source, run, []))
        except QueryError as error:
            look = Look(sql, error=self._hidden(error_text(self.source, sql, error)))
            self.steps.append(f"Set aside {sql}: {look.error}")
        else:
            look = self._look_at(sql, answer)
            self.steps += answer.steps
            self.steps += [f"Told the model: {finding}" for finding in look.findings]
        self._add(look)
        return look

    def texts(self, most_rows: int) -> list[str]:
        """Write each look for the model."""
        return [
            A_LOOK.format(name=name, sql=look.sql, outcome=look.outcome(most_rows))
            for name, look in self._looks.items()
        ]

    def looks_with_a_result(self) -> dict[str, Look]:
        """Return by their names the looks that found rows; the first one if none did."""
        found = {name: look for name, look in self._looks.items() if look.rows}
        return found or dict(list(self._looks.items())[:1])

    def facts(self) -> list[str]:
        """Return the texts from which a conclusion may take its figures: the queries that ran, and their results."""
        facts = []
        for look in self._looks.values():
            if look.answer is not None:
                facts += [look.sql, look.header, *look.rows, str(len(look.answer.values))]
        return facts

    def answer_from(self, shown: Look) -> Answer:
        """Return one look's result, with every query as evidence. Its own comes first."""
        assert shown.answer is not None
        evidence = list(shown.answer.evidence)
        for look in self._looks.values():
            if look is not shown and look.answer is not None:
                evidence += look.answer.evidence
        first = self._first
        return shown.answer.copy(evidence=evidence, steps=self.steps, caveat=first.caveat, warnings=first.warnings)

    def _add(self, look: Look) -> None:
        self._looks[A_QUERY_NAME.format(len(self._looks) + 1)] = look

    def _look_at(self, written: str, answer: Answer) -> Look:
        query = _query_of(answer)
        rows = [] if answer.readings else result_of(answer).rows[:MOST_ROWS_SHOWN]
        self._secrets |= stored_secrets_among(self.source, rows)
        hidden = self.placeholders.hide_rows(answer.columns, dict(enumerate(rows)), query.secret_columns).values()
        lines = [" | ".join(map(self._cell_shown, row)) for row in hidden]
        findings = [self._hidden(finding) for finding in findings_about(self.source, query.sql)]
        return Look(written, answer, self._hidden(" | ".join(answer.columns)), lines, findings)

    def _cell_shown(self, cell: Any) -> str:
        text = self._hidden(str(cell))
        return cell_text(cell if text == str(cell) else text)

    def _hidden(self, text: str) -> str:
        return self.placeholders.hide_text(text, self._secrets)

    def _with_real_values(self, sql: str) -> str:
        """Put back each value that the model could name only by its stand-in. Its result must not then show it."""
        for stand_in in _QUOTED_STAND_IN.findall(sql):
            value = str(self.placeholders.reveal(stand_in))
            literal = text_literal(value, self.source.guard.dialect)
            self._secrets |= {value, literal[1:-1]}  # a header or an error may quote the query
            sql = sql.replace(f"'{stand_in}'", literal)
        return sql


def _query_of(answer: Answer) -> QueryEvidence:
    query = answer.evidence[0]
    assert isinstance(query, QueryEvidence)
    return query
