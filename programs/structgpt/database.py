"""StructGPT on databases, and on tables by SQL."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.errors import UNUSABLE_REPLY, CutReplyError, WindowError
from sourcewise.lm.metering import warn
from sourcewise.lm.stage import Stage
from sourcewise.lm.tokens import estimate_tokens
from sourcewise.programs.schemas import NoQueryError, query_answer, schema_text
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.signatures.structgpt import RepairSql, SelectQuery, SelectTables, WriteSql
from sourcewise.sources.sql.doubts import FINDS_NOTHING, doubts_about, mismatches
from sourcewise.sources.sql.drafts import likely_drafts
from sourcewise.sources.sql.focus import pattern_of, tables_in_focus
from sourcewise.sources.sql.guard import LimitError, QueryError, Result
from sourcewise.sources.sql.linearise import by_relevance, definition, likeliest_columns, outline
from sourcewise.sources.sql.literals import move_values, respell_values
from sourcewise.sources.sql.mending import mend
from sourcewise.sources.sql.parsing import query_in
from sourcewise.sources.sql.schema import Table, in_sql, text_literal, with_bridges, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values

SQL_TOKENS = 200
ROOM_FOR_A_REPAIR = 150
DRAFTS_OFFERED = 3
MOST_TABLES_OFFERED = 40
MOST_COLUMNS_IN_AN_OUTLINE = 10
MOST_COLUMNS_IN_FOCUS = 6


@dataclass(frozen=True)
class Attempt:
    """A query as the model wrote it and as it ran; or why it did not."""

    written: str
    sql: str = ""
    result: Result | None = None
    doubts: Sequence[str] = ()
    error: str = ""

    @property
    def set_aside(self) -> str:
        objection = self.error or f"it {' and '.join(self.doubts) or 'is the longer'}"
        return f"Set aside {self.written}: {objection}"


class SqlWriter(dspy.Module):
    """Select tables, write SQL, run it, and repair it a bounded number of times."""

    def __init__(self, settings: StructGPTSettings) -> None:
        super().__init__()
        self.settings = settings
        self.select_tables = Stage(SelectTables, shows=("question", "excerpt"), k=(settings.demos + 1) // 2)
        self.write = Stage(
            WriteSql,
            shows=("question", "excerpt", "stored_values", "pattern"),
            matches=("pattern", "question"),
            k=(settings.demos + 1) // 2,
            reply_tokens=SQL_TOKENS,
        )
        self.select_query = Stage(SelectQuery)
        self.repair = Stage(RepairSql, reply_tokens=SQL_TOKENS)

    def forward(self, source: Tabular, question: str) -> Answer:
        tables, steps = list(source.tables), []
        if len(tables) > 1 and _schema_tokens(source) > self.settings.max_schema_tokens:
            tables = with_bridges(with_implied_keys(source.tables), self.choose_tables(source, question))
            steps.append(f"Selected the tables {', '.join(table.name for table in tables)}")
        asked, focus = self._inputs(source, tables, question)

        attempts = [first := self._attempt(source, self.write, **asked, **focus)]
        if focus and self.settings.mend and (first.error or first.doubts):
            if drafted := self._drafted(source, asked["database"], question, first):
                warn("The model's own query was set aside. Check that the query in the evidence asks what you meant.")
                return query_answer(source, *drafted, [*steps, first.set_aside, "Chose a query that code drafted"])
            # Demonstrations from other questions can mislead, so ask once without them.
            attempts.append(self._attempt(source, self.write, demos=[], **asked))
        for _ in range(self.settings.repairs):
            if all(attempt.error for attempt in attempts):
                attempts.append(self._attempt(source, self.repair, **asked, **_repair_inputs(source, tables, attempts)))
        return _best_answer(source, question, attempts, steps)

    def _inputs(self, source: Tabular, tables: list[Table], question: str) -> tuple[dict[str, Any], dict[str, str]]:
        """What every attempt is given, and what one with demonstrations is given besides."""
        asked = {"question": question, "stored_values": stored_values(source, tables, question)}
        focus = self._focus(tables, question)

        def fits(schema: SourceText) -> bool:
            return self.write.spare_tokens(database=schema, **asked, **focus) >= ROOM_FOR_A_REPAIR

        return {"database": schema_text(source, tables, question, fits), **asked}, focus

    def _drafted(self, source: Tabular, schema: SourceText, question: str, own: Attempt) -> tuple[str, Result] | None:
        """A small model that has failed to write a table's query can often still recognise it."""
        if source.kind != "table" or not (
            own.error or FINDS_NOTHING in own.doubts or mismatches(source, question, own.sql)
        ):
            return None
        if drafts := likely_drafts(source, question, DRAFTS_OFFERED):
            with suppress(*UNUSABLE_REPLY, WindowError):
                chosen = self.select_query(database=schema, queries=[*drafts, "none"], question=question).query
                return (chosen, drafts[chosen]) if chosen in drafts else None
        return None

    def _focus(self, tables: list[Table], question: str) -> dict[str, str]:
        """Without an excerpt of its own, a small model takes the last demonstration's for the schema."""
        if not (self.write.demos and self.write.k):
            return {}
        likely = tables_in_focus(tables, question)
        excerpt = " ".join(
            outline(table, likeliest_columns(table, question, MOST_COLUMNS_IN_FOCUS)) for table in likely
        )
        return {"excerpt": excerpt, "pattern": pattern_of(question, likely)}

    def _attempt(self, source: Tabular, stage: Stage, **inputs: Any) -> Attempt:
        written = ""
        try:
            written = query_in(stage(**inputs).sql)
            sql, result = self._run(source, written, inputs["question"])
        except (CutReplyError, QueryError) as error:
            return Attempt(written, error=str(error))
        return Attempt(written, sql, result, doubts_about(source, inputs["question"], sql, result))

    def choose_tables(self, source: Tabular, question: str) -> list[str]:
        """A large schema is first narrowed by code, to the tables that share words with the question."""
        offered = list(source.tables)
        count = MOST_TABLES_OFFERED
        while True:
            if count < len(source.tables):
                offered = by_relevance(source.tables, question)[:count]
            lines = [
                outline(table, likeliest_columns(table, question, MOST_COLUMNS_IN_AN_OUTLINE)) for table in offered
            ]
            inputs = {"question": question, "candidates": [table.name for table in offered]}
            database = SourceText(name=source.name, text="\n".join(lines))
            if count == 1 or self.select_tables.spare_tokens(database=database, **inputs) >= 0:
                break
            count = max(1, count * 2 // 3)
        if len(offered) < len(source.tables):
            warn(f"The model was offered the {len(offered)} of {len(source.tables):,} tables most like the question.")
        return list(self.select_tables(database=database, **inputs).tables)

    def _run(self, source: Tabular, sql: str, question: str) -> tuple[str, Result]:
        """The query as it ran, and its result. Code mends one that fails before the model is asked to."""
        if not self.settings.mend:
            return sql, source.guard.run(sql)
        try:
            respelled = respell_values(source, move_values(source, sql, question))
            return respelled, source.guard.run(respelled)
        except LimitError:
            raise
        except QueryError:
            with suppress(QueryError):
                mended = mend(source, move_values(source, mend(source, sql, question), question), question)
                mended = respell_values(source, mended)
                return mended, source.guard.run(mended)
            raise


def _best_answer(source: Tabular, question: str, attempts: list[Attempt], steps: list[str]) -> Answer:
    """From the query that runs with the fewest doubts, or of equals the shortest."""
    best = min(attempts, key=lambda attempt: (attempt.result is None, len(attempt.doubts), len(attempt.sql)))
    if best.result is None:
        raise NoQueryError(attempts[-1].written, attempts[-1].error)
    steps = [*steps, *(each.set_aside for each in attempts if each.sql != best.sql)]
    if best.sql != best.written:
        steps.append(f"Mended this query of the model's against the schema: {best.written}")
        warn("Code mended the model's query. Check that the query in the evidence asks what you meant.")
    for mismatch in mismatches(source, question, best.sql):
        warn(f"The query {mismatch}.")
    return query_answer(source, best.sql, best.result, [*steps, "Ran the query"])


def stored_values(source: Tabular, tables: list[Table], question: str) -> str:
    """The values that the question mentions, spelled as they are stored."""
    dialect, described = source.guard.dialect, []
    for mention in mentioned_values(source, tables, question):
        owner = f"{in_sql(mention.table.name, dialect)}." if len(source.tables) > 1 else ""
        described.append(f"{owner}{in_sql(mention.column, dialect)} = {text_literal(mention.value)}")
    return ", ".join(described)


def _repair_inputs(source: Tabular, tables: list[Table], attempts: list[Attempt]) -> dict[str, Any]:
    failures = [f"{clip(each.written, 200)} -- {clip(each.error, 100)}" for each in attempts[-2:]]
    dialect = source.guard.dialect
    columns = dict.fromkeys(in_sql(name, dialect) for table in tables for name in table.column_names)
    return {"failures": failures, "tables": [table.in_sql(dialect) for table in tables], "columns": list(columns)}


def _schema_tokens(source: Tabular) -> int:
    return sum(estimate_tokens(definition(table, source.guard.dialect)) for table in source.tables)
