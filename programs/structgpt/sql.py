"""StructGPT on databases, and on tables by SQL."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.certainty import Certainty
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.errors import CutReplyError, WindowError
from sourcewise.lm.metering import metered, warn
from sourcewise.lm.module import Module, token_budget
from sourcewise.lm.stage import Stage
from sourcewise.programs.queries import SQL_TOKENS, NoQueryError, query_and_caveat, query_answer
from sourcewise.programs.schemas import outlines_text, schema_text, schema_tokens, stored_values, today_for
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.sql_demonstrations import demonstration_arguments, focus_inputs
from sourcewise.programs.structgpt.sql_voting import Attempt, SecondOpinions, copy_added_outputs, elected
from sourcewise.programs.voting import sample_count
from sourcewise.signatures.structgpt import RepairSql, ReviewSql, SelectTables, WriteSql
from sourcewise.sources.sql.checks import error_text, findings_about
from sourcewise.sources.sql.guard import LimitError, QueryError
from sourcewise.sources.sql.linearise import by_relevance
from sourcewise.sources.sql.repair.mending import mend
from sourcewise.sources.sql.schema import Table, with_bridges, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import run_without_traps

TOKENS_KEPT_FOR_A_REPAIR = 150
MOST_TABLES_OFFERED = 40
MOST_TABLES_IN_A_WHOLE_SCHEMA = 20
MOST_FAILURES_SHOWN = 2
LONGEST_FAILED_QUERY = 400
LONGEST_ERROR = 100

Inputs = dict[str, Any]
"""What `write`, `repair` and `review` are all given: `database`, `question`, `stored_values` and `today`."""


class SqlWriter(Module):
    """Answers with one query's result. The paper stops once the query is written; this also runs and checks it."""

    def __init__(self, settings: StructGPTSettings, place: str = "database") -> None:
        super().__init__()
        self.settings = settings
        half = settings.half_demos
        self.select_tables = Stage(SelectTables, f"{place}.select_tables", shows=("question", "excerpt"), k=half)
        self.write = Stage(
            WriteSql,
            f"{place}.write",
            shows=("question", "excerpt", "stored_values", "pattern"),
            matches=("pattern", "question"),
            k=half,
            reply_tokens=SQL_TOKENS,
        )
        self.repair = Stage(RepairSql, f"{place}.repair", reply_tokens=SQL_TOKENS)
        self.review = Stage(ReviewSql, f"{place}.review", reply_tokens=SQL_TOKENS)

    def forward(
        self,
        sources: Sequence[Tabular],
        question: str,
        choices: Sequence[str] = (),
        second_opinions: SecondOpinions | None = None,
    ) -> Answer:
        """Select tables, write SQL, run it, repair it if it fails, and review it if code finds a fault."""
        (source,) = sources
        steps = []

        # Select tables by their names and columns, and add those that join them. A short schema is shown whole.
        tables = list(source.tables)
        if len(tables) > 1 and schema_tokens(source) > self.settings.max_schema_tokens:
            selected = self.choose_tables(source, question)
            tables = with_bridges(with_implied_keys(source.tables), selected)
            steps.append(f"Selected the tables {', '.join(table.name for table in tables)}")

        # Write SQL from the columns and foreign keys of those tables, and run it read-only and under a time limit.
        focus = focus_inputs(self.write, tables, question)
        inputs = self._inputs(source, tables, question, focus)
        demonstrations = demonstration_arguments(self.write, self.settings, source, tables, inputs, focus)

        def write_and_run() -> Attempt:
            return self._run(source, question, _ask_for_query(self.write, **inputs, **demonstrations))

        # If the model is in doubt, do that several times, and take the result that most give.
        attempt, ballot = elected(write_and_run, second_opinions)
        if attempt is None:
            return ballot
        steps += ballot.steps

        with metered() as meter:
            # Repair it until it runs.
            final = self._repair_until_it_runs(source, attempt, inputs, steps)

            # Review it, if a check of the data finds something.
            final = self._review_once(source, final, inputs, steps)

        # A mended query is a guess. One that won a vote, or was too sure to need one, is right as often as any other.
        was_open_to_a_vote = final is attempt and ballot.certainty.is_known and sample_count() > 0
        if final.is_mended and not was_open_to_a_vote:
            warn("Code mended the model's query. Check that the query in the evidence asks what you meant.")
        answer = _answer(source, final, steps)
        answer.warnings += ballot.warnings
        if final is attempt:
            answer.certainty = ballot.certainty
            copy_added_outputs(ballot, answer)
        else:
            answer.certainty = Certainty.of_all([ballot.certainty, meter.certainty])
        return answer

    def choose_tables(self, source: Tabular, question: str) -> list[str]:
        """Have the model name the tables needed. Of very many, it is offered those most like the question."""
        count = MOST_TABLES_OFFERED
        while True:
            offered = list(source.tables)
            if count < len(offered):
                offered = by_relevance(source.tables, question)[:count]
            inputs = {
                "database": outlines_text(source, offered, question),
                "question": question,
                "candidates": [table.name for table in offered],
            }
            if count == 1 or token_budget(self.select_tables, **inputs) >= 0:
                break
            count = max(1, count * 2 // 3)
        if len(offered) < len(source.tables):
            warn(f"The model was offered the {len(offered)} of {len(source.tables):,} tables most like the question.")
        return list(self.select_tables(**inputs).tables)

    def whole_schema(self, source: Tabular, question: str) -> SourceText:
        """Return the text that `write` is shown when no tables are selected. Of very many, it has the likeliest."""
        tables = list(source.tables)
        if len(tables) > MOST_TABLES_IN_A_WHOLE_SCHEMA:
            tables = by_relevance(tables, question)[:MOST_TABLES_IN_A_WHOLE_SCHEMA]
        focus = focus_inputs(self.write, tables, question)
        schema: SourceText = self._inputs(source, tables, question, focus)["database"]
        return schema

    def _inputs(self, source: Tabular, tables: list[Table], question: str, focus: dict[str, str]) -> Inputs:
        """Return the inputs of every attempt, with as much of the schema as leaves room for a repair."""
        inputs = {
            "question": question,
            "stored_values": stored_values(source, tables, question),
            "today": today_for(source, tables, self.settings.today),
        }

        def fits(schema: SourceText) -> bool:
            return token_budget(self.write, database=schema, **inputs, **focus) >= TOKENS_KEPT_FOR_A_REPAIR

        schema = schema_text(source, tables, question, fits, values=self.settings.show_values)
        return {"database": schema, **inputs}

    def _run(self, source: Tabular, question: str, attempt: Attempt) -> Attempt:
        """Run the attempt's query, if it has one. Code tries to mend one that fails before the model is asked to."""
        if not attempt.sql:
            return attempt
        try:
            return replace(attempt, run=run_without_traps(source, attempt.sql))
        except QueryError as error:
            if self.settings.mend and not isinstance(error, LimitError):
                with suppress(QueryError):
                    mended = mend(source, attempt.sql, question)
                    return replace(attempt, run=run_without_traps(source, mended), is_mended=True)
            return Attempt(attempt.sql, error=error_text(source, attempt.sql, error))

    def _repair_until_it_runs(self, source: Tabular, attempt: Attempt, inputs: Inputs, steps: list[str]) -> Attempt:
        """Show the model its failed queries until one runs. Raise `NoQueryError` after `repairs` more."""
        failures: list[str] = []
        while attempt.error:
            if len(failures) == self.settings.repairs:
                raise NoQueryError(attempt.sql, attempt.error)
            steps.append(f"Set aside {attempt.sql}: {attempt.error}")
            failures.append(f"{clip(attempt.sql, LONGEST_FAILED_QUERY)} -- {clip(attempt.error, LONGEST_ERROR)}")
            attempt = _ask_for_query(self.repair, failures=failures[-MOST_FAILURES_SHOWN:], **inputs)
            attempt = self._run(source, inputs["question"], attempt)
        return attempt

    def _review_once(self, source: Tabular, attempt: Attempt, inputs: Inputs, steps: list[str]) -> Attempt:
        """Show the model what code found in a query that ran. It may keep the query, since that can be right."""
        if attempt.run is None:
            return attempt
        findings = findings_about(source, attempt.run.sql)
        if not findings:
            return attempt

        reviewed = None
        if self.settings.repairs:
            with suppress(WindowError, NoQueryError):
                second = _ask_for_query(self.review, query=attempt.run.written, findings=findings, **inputs)
                second = self._run(source, inputs["question"], second)
                reviewed = self._repair_until_it_runs(source, second, inputs, steps)

        if reviewed and reviewed.run:
            if reviewed.run.result.rows == attempt.run.result.rows:
                steps.append(f"Told the model, which kept its result: {' '.join(findings)}")
                return attempt
            # The first query may be right, so it gives way only to one that runs as written and settles a finding.
            if not reviewed.is_mended and len(findings_about(source, reviewed.run.sql)) < len(findings):
                steps.append(f"Set aside {attempt.sql}: {' '.join(findings)}")
                return reviewed
        for finding in findings:
            warn(finding)
        return attempt


def _ask_for_query(stage: dspy.Module, **inputs: Any) -> Attempt:
    """Have a stage write a query. A reply that was cut off is an error that a repair may put right."""
    try:
        sql, caveat = query_and_caveat(stage(**inputs))
    except CutReplyError as error:
        return Attempt("", error=str(error))
    return Attempt(sql, caveat)


def _answer(source: Tabular, attempt: Attempt, steps: list[str]) -> Answer:
    if attempt.run is None:
        return Answer.of(steps=[*steps, "The model wrote no query"], caveat=attempt.caveat)
    if attempt.is_mended:
        steps.append(f"Mended this query of the model's against the schema: {attempt.sql}")
    return query_answer(source, attempt.run, [*steps, "Ran the query"], attempt.caveat)
