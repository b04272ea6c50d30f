"""Several queries for one question, such as why a figure moved. A class's docstring is its prompt."""

from typing import Annotated

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import OneOf, Prose
from sourcewise.signatures.structgpt import A_QUERY, A_TYPICAL_QUERY

# Descriptions of fields
THE_NEXT_QUERY = "the next query, or none if the results so far answer the question"
THE_PURPOSE = "what it is to show, in a few words"
THE_BEST_QUERY = "the query whose result bears the conclusion out best; the user sees that result"

# Wording that code puts into inputs
A_QUERY_NAME = "query {}"
A_LOOK = "{name}: {sql}\n{outcome}\n"
NO_ROWS = "No rows."
ROWS_LEFT_OUT = "… and {:,} more rows, which you have not seen."
A_CHECK = "A check of the data found: {}"
UNFOUNDED = (
    "You wrote: {conclusion}\nNo result gives {figures}. Copy each figure from a result, or calculate it in braces."
)


class DrillDown(dspy.Signature):
    """You are looking into the question, one SQL query at a time. From the results so far, write the query that gets
    closest to the answer. First check that what the question takes for granted is so. Then break the change down by
    whatever might account for it, with the periods or groups side by side and their difference, the largest first. Keep
    each result to a few rows. If a query failed or a check found a fault in it, correct it."""

    database: SourceText = dspy.InputField()
    stored_values: str = dspy.InputField(default="")
    today: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    your_plan: str = dspy.InputField(default="")
    results: list[str] = dspy.InputField()
    queries_left: int = dspy.InputField()
    sql: Annotated[str | None, A_QUERY, A_TYPICAL_QUERY] = dspy.OutputField(desc=THE_NEXT_QUERY)
    purpose: Annotated[str, Prose(15)] = dspy.OutputField(desc=THE_PURPOSE, default="")


class ConcludeFromQueries(dspy.Signature):
    """Answer the question in a sentence or two, in its language, and say only what these results show. If they do not
    bear out what it takes for granted, or do not show the cause, say so. Copy each figure from a result; you may round
    it. Do no arithmetic yourself: write it in braces, and code fills it in, as in "fell by {5200 - 3900}, or
    {(5200 - 3900) / 5200 * 100}%"."""

    question: str = dspy.InputField()
    results: list[str] = dspy.InputField()
    objection: str = dspy.InputField(default="")
    queries: list[str] = dspy.InputField()
    conclusion: Annotated[str, Prose(80)] = dspy.OutputField()
    best_query: Annotated[str, OneOf("queries")] = dspy.OutputField(desc=THE_BEST_QUERY, default="")
