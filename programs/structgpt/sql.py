"""StructGPT on databases, and on tables by SQL."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.errors import CutReplyError, WindowError
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import Part, runs_on_a_small_model, spare_tokens, stage_in, with_examples
from sourcewise.lm.stage import Stage
from sourcewise.lm.tokens import estimate_tokens
from sourcewise.programs.schemas import SQL_TOKENS, NoQueryError, query_and_caveat, query_answer, schema_text, today_for
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.worked_examples import worked_examples
from sourcewise.signatures.structgpt import RepairSql, ReviewSql, SelectTables, WriteSql
from sourcewise.sources.sql.checks import error_text, findings_about
from sourcewise.sources.sql.focus import pattern_of, tables_in_focus
from sourcewise.sources.sql.guard import LimitError, QueryError
from sourcewise.sources.sql.linearise import by_relevance, definition, likeliest_columns, outline
from sourcewise.sources.sql.parsing import names_used, reads_only
from sourcewise.sources.sql.repair.mending import mend
from sourcewise.sources.sql.schema import Table, in_sql, text_literal, with_bridges, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import Run, run_without_traps
from sourcewise.sources.sql.values import mentioned_values

ROOM_FOR_A_REPAIR = 150
MOST_TABLES_OFFERED = 40
MOST_COLUMNS_IN_AN_OUTLINE = 10
MOST_COLUMNS_IN_FOCUS = 6


@dataclass(frozen=True)
class Attempt:
    """A query as the model wrote it, and its run; or why it did not run. With neither, the model declined."""

    written: str
    caveat: str = ""
    run: Run | None = None
    is_mended: bool = False
    error: str = ""


class SqlWriter(Part):
    """Select tables, write SQL, run it, and have the model repair it or look at it again if code finds a fault."""

    def __init__(self, settings: StructGPTSettings, place: str = "database") -> None:
        super().__init__()
        self.settings, k = settings, (settings.demos + 1) // 2
        self.select_tables = Stage(SelectTables, f"{place}.select_tables", shows=("question", "excerpt"), k=k)
        self.write = Stage(
            WriteSql,
            f"{place}.write",
            shows=("question", "excerpt", "stored_values", "pattern"),
            matches=("pattern", "question"),
            k=k,
            reply_tokens=SQL_TOKENS,
        )
        self.repair = Stage(RepairSql, f"{place}.repair", reply_tokens=SQL_TOKENS)
        self.review = Stage(ReviewSql, f"{place}.review", reply_tokens=SQL_TOKENS)

    def forward(self, sources: Sequence[Tabular], question: str, choices: Sequence[str] = ()) -> Answer:
        (source,) = sources
        tables, steps = list(source.tables), []
        if len(tables) > 1 and _schema_tokens(source) > self.settings.max_schema_tokens:
            tables = with_bridges(with_implied_keys(source.tables), self.choose_tables(source, question))
            steps.append(f"Selected the tables {', '.join(table.name for table in tables)}")

        asked, focus = self.inputs(source, tables, question)
        attempt = self._attempt(source, self.write, **asked, **self._teaching(source, tables, asked, focus))
        attempt = self._repaired(source, attempt, asked, steps)
        attempt = self._reviewed(source, attempt, asked, steps)
        return _answer(source, attempt, steps)

    def _repaired(self, source: Tabular, attempt: Attempt, asked: dict[str, Any], steps: list[str]) -> Attempt:
        """Show the model its failed queries until one runs, up to `repairs` times."""
        failures: list[str] = []
        while attempt.error:
            if len(failures) == self.settings.repairs:
                raise NoQueryError(attempt.written, attempt.error)
            steps.append(f"Set aside {attempt.written}: {attempt.error}")
            failures.append(f"{clip(attempt.written, 400)} -- {clip(attempt.error, 100)}")
            attempt = self._attempt(source, self.repair, failures=failures[-2:], **asked)
        return attempt

    def _reviewed(self, source: Tabular, attempt: Attempt, asked: dict[str, Any], steps: list[str]) -> Attempt:
        """Show the model what code found in a query that ran, once. It may keep the query, since that can be right."""
        findings = findings_about(source, attempt.run.sql) if attempt.run else []
        if not (attempt.run and findings):
            return attempt
        second = None
        if self.settings.repairs:
            with suppress(WindowError, NoQueryError):
                reply = self._attempt(source, self.review, query=attempt.run.written, findings=findings, **asked)
                second = self._repaired(source, reply, asked, steps)
        if second is None or second.run is None:
            for finding in findings:
                warn(finding)
            return attempt
        if second.run.result.rows == attempt.run.result.rows:
            steps.append(f"Told the model, which kept its result: {' '.join(findings)}")
            return attempt
        steps.append(f"Set aside {attempt.written}: {' '.join(findings)}")
        return second

    def inputs(self, source: Tabular, tables: list[Table], question: str) -> tuple[dict[str, Any], dict[str, str]]:
        """What every attempt is given, and what one with demonstrations is given besides."""
        asked = {"question": question, "stored_values": stored_values(source, tables, question)}
        asked["today"] = today_for(source, tables, self.settings.today)
        focus = self._focus(tables, question)

        def fits(schema: SourceText) -> bool:
            return spare_tokens(self.write, database=schema, **asked, **focus) >= ROOM_FOR_A_REPAIR

        return {
            "database": schema_text(source, tables, question, fits, values=self.settings.show_values),
            **asked,
        }, focus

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
            if count == 1 or spare_tokens(self.select_tables, database=database, **inputs) >= 0:
                break
            count = max(1, count * 2 // 3)
        if len(offered) < len(source.tables):
            warn(f"The model was offered the {len(offered)} of {len(source.tables):,} tables most like the question.")
        return list(self.select_tables(database=database, **inputs).tables)

    def _teaching(
        self, source: Tabular, tables: list[Table], asked: dict[str, Any], focus: dict[str, str]
    ) -> dict[str, Any]:
        """Demonstrations on these very tables need no excerpts, nor the question a guess at its tables.

        A small model is slow to read those on other databases, and they add little to its worked examples.
        A user's module may have several predictors, so it is not handed the demonstrations of one.
        """
        examples, stage = self._examples(source, tables, asked["today"]), stage_in(self.write)
        nearest = stage.nearest(**asked, **focus) if len(tables) > 1 and not stage.wrapper else []
        if nearest and all(reads_only(source, tables, demo["sql"]) for demo in nearest):
            bare = ({name: value for name, value in demo.items() if name != "excerpt"} for demo in nearest)
            return {**focus, "excerpt": "", "demos": [*examples, *bare]}
        if nearest and examples and not any(names_used(source, demo["sql"]) for demo in nearest):
            return {**focus, "excerpt": "", "demos": examples}
        return {**focus, **(with_examples(self.write, examples) if examples else {})}

    def _examples(self, source: Tabular, tables: list[Table], today: str) -> list[dict[str, Any]]:
        """A small model copies the plain form of queries on these very tables. A capable one needs none.

        If only the question came with today's date, it would filter on that.
        """
        if not (self.settings.worked_examples and runs_on_a_small_model(self.write)):
            return []
        return [
            {"stored_values": stored_values(source, tables, question), "today": today, "question": question, "sql": sql}
            for question, sql in worked_examples(source, tables, values=self.settings.show_values)
        ]

    def _focus(self, tables: list[Table], question: str) -> dict[str, str]:
        """Without an excerpt of its own, a small model takes the last demonstration's for the schema.

        It is a guess from the question's words, which would only mislead a capable one.
        """
        stage = stage_in(self.write)
        if not (stage.demos and stage.k):
            return {}
        likely = tables_in_focus(tables, question)
        outlined = likely if runs_on_a_small_model(self.write) else []
        excerpt = " ".join(
            outline(table, likeliest_columns(table, question, MOST_COLUMNS_IN_FOCUS)) for table in outlined
        )
        return {"excerpt": excerpt, "pattern": pattern_of(question, likely)}

    def _attempt(self, source: Tabular, stage: dspy.Module, **inputs: Any) -> Attempt:
        """Have a stage write a query, and run it. Code mends one that fails before the model is asked to."""
        try:
            written, caveat = query_and_caveat(stage(**inputs))
        except CutReplyError as error:
            return Attempt("", error=str(error))
        if not written:
            return Attempt("", caveat)
        try:
            return Attempt(written, caveat, run_without_traps(source, written))
        except QueryError as error:
            if self.settings.mend and not isinstance(error, LimitError):
                with suppress(QueryError):
                    mended = mend(source, written, inputs["question"])
                    return Attempt(written, caveat, run_without_traps(source, mended), is_mended=True)
            return Attempt(written, error=error_text(source, written, error))


def stored_values(source: Tabular, tables: list[Table], question: str) -> str:
    """The values that the question mentions, spelled as they are stored."""
    dialect, described = source.guard.dialect, []
    for mention in mentioned_values(source, tables, question):
        owner = f"{in_sql(mention.table.name, dialect)}." if len(source.tables) > 1 else ""
        described.append(f"{owner}{in_sql(mention.column, dialect)} = {text_literal(mention.value, dialect)}")
    return ", ".join(described)


def _answer(source: Tabular, attempt: Attempt, steps: list[str]) -> Answer:
    if attempt.run is None:
        return Answer.of(steps=[*steps, "The model wrote no query"], caveat=attempt.caveat)
    if attempt.is_mended:
        steps.append(f"Mended this query of the model's against the schema: {attempt.written}")
        warn("Code mended the model's query. Check that the query in the evidence asks what you meant.")
    return query_answer(source, attempt.run, [*steps, "Ran the query"], attempt.caveat)


def _schema_tokens(source: Tabular) -> int:
    return sum(estimate_tokens(definition(table, source.guard.dialect)) for table in source.tables)
