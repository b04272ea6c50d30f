"""Choosing what the stage that writes SQL sees before a question: compiled demonstrations, and worked examples."""

from typing import Any

import dspy

from sourcewise.lm.module import stage_in, with_examples
from sourcewise.programs.profile import profile_of
from sourcewise.programs.schemas import stored_values
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.worked_examples import worked_examples
from sourcewise.sources.sql.focus import pattern_of, tables_in_focus
from sourcewise.sources.sql.linearise import likeliest_columns, outline
from sourcewise.sources.sql.parsing import names_used, reads_only
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular

MOST_COLUMNS_IN_FOCUS = 6

Demo = dict[str, Any]


def focus_inputs(write: dspy.Module, tables: list[Table], question: str) -> dict[str, str]:
    """Return the inputs that a question needs beside demonstrations, or none if the stage shows none.

    `pattern` finds the nearest ones. `excerpt` outlines the likely tables, for a model that would otherwise take the
    last demonstration's excerpt for the schema. It is a guess from the question's words, so other models get none.
    """
    stage = stage_in(write)
    if not (stage.demos and stage.k):
        return {}
    likely = tables_in_focus(tables, question)
    excerpt = ""
    if profile_of(write).outlines_likely_tables:
        outlines = [outline(table, likeliest_columns(table, question, MOST_COLUMNS_IN_FOCUS)) for table in likely]
        excerpt = " ".join(outlines)
    return {"excerpt": excerpt, "pattern": pattern_of(question, likely)}


def demonstration_arguments(
    write: dspy.Module,
    settings: StructGPTSettings,
    source: Tabular,
    tables: list[Table],
    inputs: dict[str, Any],
    focus: dict[str, str],
) -> dict[str, Any]:
    """Return the arguments, besides `inputs`, that give one call of `write` its examples and demonstrations."""
    stage = stage_in(write)
    is_tuned = stage.is_tuned()
    examples = []
    if settings.worked_examples and profile_of(write).worked_examples and not is_tuned:
        examples = _worked_examples(source, tables, inputs["today"], show_values=settings.show_values)

    nearest = []
    # A user's module may have several predictors, so it is not handed the demonstrations of one.
    if (len(tables) > 1 or is_tuned) and not stage.wrapper:
        nearest = stage.nearest(**inputs, **focus)

    if nearest and all(reads_only(source, tables, demo["sql"]) for demo in nearest):
        # Demonstrations on these very tables need no excerpts, nor the question a guess at its tables.
        return {**focus, "excerpt": "", "demos": [*examples, *map(_without_excerpt, nearest)]}
    if nearest and (examples or is_tuned) and not any(names_used(source, demo["sql"]) for demo in nearest):
        # Those on other databases are slow to read, and add little to worked examples or to an adapter.
        return {**focus, "excerpt": "", "demos": examples}
    # Otherwise the stage picks its own demonstrations, and shows them after any worked examples.
    if examples:
        return {**focus, **with_examples(write, examples)}
    return focus


def _worked_examples(source: Tabular, tables: list[Table], today: str, *, show_values: bool) -> list[Demo]:
    """Return queries on these very tables as demonstrations.

    Each has today's date: if only the question came with one, the model would filter on it.
    """
    examples = []
    for question, sql in worked_examples(source, tables, values=show_values):
        values = stored_values(source, tables, question, with_period=False)  # its query does not use the bounds
        examples.append({"stored_values": values, "today": today, "question": question, "sql": sql})
    return examples


def _without_excerpt(demo: Demo) -> Demo:
    return {name: value for name, value in demo.items() if name != "excerpt"}
