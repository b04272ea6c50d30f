"""Several queries on one source: the model sees each result, drills down, and concludes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import dspy

from sourcewise.core.answer import Answer, in_words
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, one_line
from sourcewise.lm.context import STAGE_SETTINGS
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import announce
from sourcewise.lm.module import Module, token_budget
from sourcewise.lm.stage import Stage
from sourcewise.programs.queries import SQL_TOKENS, query_and_caveat
from sourcewise.programs.schemas import schema_text, schema_tokens, stored_values, today_for
from sourcewise.programs.structgpt.conclusions import filled_in, unfounded_in
from sourcewise.programs.structgpt.looks import MOST_ROWS_SHOWN, Look, Notebook
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.signatures.analysis import UNFOUNDED, ConcludeFromQueries, DrillDown
from sourcewise.sources.sql.schema import Table, tables_around, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular

TOKENS_KEPT_FOR_RESULTS = 1500
MOST_TABLES_SHOWN = 20
TRIES_AT_A_CONCLUSION = 2
LONGEST_CONCLUSION_IN_A_STEP = 600
UNEXPLAINED = "The model gave no explanation that the results bear out, so this is only the result of its last query."
VALUES_WITHHELD = "With show_values=false the model sees no result, so this is only its first look, and no explanation."


class Investigator(Module):
    """Takes a question on from the result of its first query, to a sentence whose figures code has checked."""

    def __init__(self, settings: StructGPTSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        self.drill_down = Stage(DrillDown, f"{place}.investigate.drill_down", reply_tokens=2 * SQL_TOKENS)
        self.conclude = Stage(ConcludeFromQueries, f"{place}.investigate.conclude")

    def forward(self, source: Tabular, question: str, first: Answer, plan: str) -> Answer:
        """Run further queries until the model has seen enough, and answer with its conclusion and the best result."""
        has_a_query = bool(first.evidence) and isinstance(first.evidence[0], QueryEvidence)
        if not has_a_query or first.readings or not self.settings.drill_downs:
            return first
        if not self.settings.show_values:
            first.warnings.append(VALUES_WITHHELD)
            return first
        notebook = Notebook(source, Placeholders(question), first)
        inputs = self._inputs(source, question, plan, first)

        for queries_left in range(self.settings.drill_downs, 0, -1):
            sql, purpose = self._next_query(notebook, queries_left=queries_left, **inputs)
            if not sql or notebook.has_run(sql):
                break
            notebook.steps.append(announce(f"Looked further: {purpose or sql}"))
            look = notebook.run(sql)
            if look.answer is not None and look.answer.readings:
                # No explanation holds until the user says how the file is to be read.
                return notebook.answer_from(look)

        conclusion, best = self._conclusion(notebook, question)
        answer = notebook.answer_from(best)
        if not conclusion:
            answer.warnings.append(UNEXPLAINED)
        elif answer.values:
            answer.answer = f"{in_words(answer.values)}\n{conclusion}"
        else:
            answer.caveat = f"{conclusion} {answer.caveat}".strip()
        return answer

    def _inputs(self, source: Tabular, question: str, plan: str, first: Answer) -> dict[str, Any]:
        """Return the inputs of every drill-down, with as much of the schema as leaves room for results."""
        tables = self._tables(source, first)
        inputs = {
            "question": question,
            "your_plan": plan,
            "stored_values": stored_values(source, tables, question),
            "today": today_for(source, tables, self.settings.today),
        }

        def fits(schema: SourceText) -> bool:
            return token_budget(self.drill_down, database=schema, **inputs) >= TOKENS_KEPT_FOR_RESULTS

        return {"database": schema_text(source, tables, question, fits, values=self.settings.show_values), **inputs}

    def _tables(self, source: Tabular, first: Answer) -> list[Table]:
        """Return all tables, or of a long schema those around the first query's. A cause is often a few joins away."""
        if len(source.tables) <= MOST_TABLES_SHOWN or schema_tokens(source) <= self.settings.max_schema_tokens:
            return list(source.tables)
        used = [table.name for table in source.tables_used(first.evidence)]
        return tables_around(with_implied_keys(source.tables), used)[:MOST_TABLES_SHOWN] or list(source.tables)

    def _next_query(self, notebook: Notebook, **inputs: Any) -> tuple[str, str]:
        """Return the model's next query and its purpose; no query if it has seen enough, or its reply is of no use."""
        try:
            reply = self.drill_down(results=_results_that_fit(notebook, self.drill_down, inputs), **inputs)
        except (*UNUSABLE_REPLY, WindowError):
            return "", ""
        sql, _ = query_and_caveat(reply)
        return sql, one_line(reply.get("purpose") or "")

    def _conclusion(self, notebook: Notebook, question: str) -> tuple[str, Look]:
        """Return a conclusion that has no figure but the results' own, or else none; and the look to show with it."""
        looks = notebook.looks_with_a_result()
        known = [question, STAGE_SETTINGS.get().glossary, *notebook.facts()]
        inputs = {"question": question, "queries": list(looks), "objection": ""}
        last = list(looks.values())[-1]
        with suppress(*UNUSABLE_REPLY, WindowError):
            for _ in range(TRIES_AT_A_CONCLUSION):
                reply = self.conclude(results=_results_that_fit(notebook, self.conclude, inputs), **inputs)
                written = one_line(reply.conclusion)
                unfounded = ", ".join(unfounded_in(written, known))
                if not unfounded:
                    return notebook.placeholders.reveal(filled_in(written)), looks.get(reply.get("best_query"), last)
                notebook.steps.append(
                    f"Set aside {clip(written, LONGEST_CONCLUSION_IN_A_STEP)!r}: no result gives {unfounded}"
                )
                inputs["objection"] = UNFOUNDED.format(conclusion=written, figures=unfounded)
        return "", last


def _results_that_fit(notebook: Notebook, stage: dspy.Module, inputs: dict[str, Any]) -> Sequence[str]:
    """Return the text of each look, with fewer rows until they fit the stage's window."""
    most_rows = MOST_ROWS_SHOWN
    while most_rows > 1 and token_budget(stage, results=notebook.texts(most_rows), **inputs) < 0:
        most_rows //= 2
    return notebook.texts(most_rows)
