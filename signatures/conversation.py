"""What a user brings besides one question: earlier turns, and definitions of their own."""

from typing import Annotated

import dspy

from sourcewise.lm.fields import DryRunReply, Prose, Secondary

# Wording that code puts into inputs
A_GLOSSARY = "The user's definitions and rules, which hold wherever they apply:\n{}"
A_TURN = "Q: {question}\nA: {answer}"
ITS_CAVEAT = "Note: {}"
ITS_QUERY = "Query: {}"
AN_EARLIER_TURN = (
    "The user asked this earlier. Where the question builds on it, keep its definitions and assumptions, "
    "and repeat any note that still holds:\n{}"
)

# Descriptions of output fields
THE_CHART = (
    "only if the follow-up asks for a chart: the file that it names, or else chart.png; otherwise leave this out"
)
THE_SAVED_FILE = (
    "only if it asks to save or export the result: the file that it names, or else result.csv or result.xlsx; "
    "otherwise leave this out"
)
THE_SAME_RESULT = "whether it only asks to chart or save the last result, just as that is"


class RewriteQuestion(dspy.Signature):
    """Rewrite the follow-up as a whole question that needs no earlier turn: name what it refers to, and keep the
    conditions, definitions and assumptions that still hold. If it already stands alone, repeat it. Use its language,
    and do not answer it."""

    earlier_turns: list[str] = dspy.InputField()
    follow_up: str = dspy.InputField()
    whole_question: Annotated[str, Prose(80), DryRunReply("{follow_up}")] = dspy.OutputField()
    chart: Annotated[str, Secondary()] = dspy.OutputField(desc=THE_CHART, default="")
    save: Annotated[str, Secondary()] = dspy.OutputField(desc=THE_SAVED_FILE, default="")
    same_result: Annotated[bool, Secondary()] = dspy.OutputField(desc=THE_SAME_RESULT, default=False)
