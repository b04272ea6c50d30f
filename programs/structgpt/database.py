"""StructGPT on databases, and on tables by SQL."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.errors import CutReplyError
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import Part, runs_on_a_small_model, spare_tokens, stage_in, with_examples
from sourcewise.lm.stage import Stage
from sourcewise.lm.tokens import estimate_tokens
from sourcewise.programs.schemas import SQL_TOKENS, NoQueryError, query_and_caveat, query_answer, schema_text, today_for
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.worked_examples import worked_examples
from sourcewise.signatures.structgpt import RepairSql, SelectTables, WriteSql
from sourcewise.sources.sql.checks import notes_about, warnings_about
from sourcewise.sources.sql.focus import pattern_of, tables_in_focus
from sourcewise.sources.sql.guard import LimitError, QueryError, Result
from sourcewise.sources.sql.linearise import by_relevance, definition, likeliest_columns, outline
from sourcewise.sources.sql.parsing import names_used, reads_only
from sourcewise.sources.sql.repair.mending import mend
from sourcewise.sources.sql.schema import Table, in_sql, text_literal, with_bridges, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values

ROOM_FOR_A_REPAIR = 150
MOST_TABLES_OFFERED = 40
MOST_COLUMNS_IN_AN_OUTLINE = 10
MOST_COLUMNS_IN_FOCUS = 6


@dataclass(frozen=True)
class Attempt:
    """A query as the model wrote it and as it ran; or why it did not. With neither, the model declined."""

    written: str
    caveat: str = ""
    sql: str = ""
    result: Result | None = None
    error: str = ""


class SqlWriter(Part):
    """Select tables, write SQL, run it, and repair it a bounded number of times. A query that runs stands."""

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

    def forward(self, sources: Sequence[Tabular], question: str, choices: Sequence[str] = ()) -> Answer:
        (source,) = sources
        tables, steps = list(source.tables), []
        if len(tables) > 1 and _schema_tokens(source) > self.settings.max_schema_tokens:
            tables = with_bridges(with_implied_keys(source.tables), self.choose_tables(source, question))
            steps.append(f"Selected the tables {', '.join(table.name for table in tables)}")

        asked, focus = self.inputs(source, tables, question)
        attempts = [self._attempt(source, self.write, **asked, **self._teaching(source, tables, asked, focus))]
        while attempts[-1].error and len(attempts) <= self.settings.repairs:
            failures = [f"{clip(each.written, 400)} -- {clip(each.error, 100)}" for each in attempts[-2:]]
            attempts.append(self._attempt(source, self.repair, failures=failures, **asked))
        return _answer(source, attempts, steps)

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
        written = ""
        try:
            written, caveat = query_and_caveat(stage(**inputs))
            return Attempt(written, caveat, *(self._run(source, written, inputs["question"]) if written else ()))
        except (CutReplyError, QueryError) as error:
            return Attempt(written, error=str(error))

    def _run(self, source: Tabular, sql: str, question: str) -> tuple[str, Result]:
        """The query as it ran, and its result. Code mends one that fails before the model is asked to."""
        try:
            return sql, source.guard.run(sql)
        except QueryError as error:
            if self.settings.mend and not isinstance(error, LimitError):
                with suppress(QueryError):
                    return (mended := mend(source, sql, question)), source.guard.run(mended)
            raise


def stored_values(source: Tabular, tables: list[Table], question: str) -> str:
    """The values that the question mentions, spelled as they are stored."""
    dialect, described = source.guard.dialect, []
    for mention in mentioned_values(source, tables, question):
        owner = f"{in_sql(mention.table.name, dialect)}." if len(source.tables) > 1 else ""
        described.append(f"{owner}{in_sql(mention.column, dialect)} = {text_literal(mention.value)}")
    return ", ".join(described)


def _answer(source: Tabular, attempts: list[Attempt], steps: list[str]) -> Answer:
    *failed, last = attempts
    if last.error:
        raise NoQueryError(last.written, last.error)
    steps = [*steps, *(f"Set aside {each.written}: {each.error}" for each in failed)]
    if last.result is None:
        return Answer.of(steps=[*steps, "The model wrote no query"], caveat=last.caveat)
    if last.sql != last.written:
        steps.append(f"Mended this query of the model's against the schema: {last.written}")
        warn("Code mended the model's query. Check that the query in the evidence asks what you meant.")
    for warning in warnings_about(source, last.sql, last.result):
        warn(warning)
    return query_answer(
        source,
        last.sql,
        last.result,
        [*steps, "Ran the query", *notes_about(source, last.sql, last.result)],
        last.caveat,
    )


def _schema_tokens(source: Tabular) -> int:
    return sum(estimate_tokens(definition(table, source.guard.dialect)) for table in source.tables)
