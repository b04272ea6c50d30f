"""What a user brings besides one question: earlier turns, and definitions of their own."""

from typing import Annotated

import dspy

from sourcewise.lm.fields import DryRunReply, Prose

A_GLOSSARY = "The user's definitions and rules, which hold wherever they apply:\n{}"
A_TURN = "Q: {question}\nA: {answer}"


class RewriteQuestion(dspy.Signature):
    """Rewrite the follow-up as a whole question that needs no earlier turn: name what it refers to, and keep the
    conditions that still hold. If it already stands alone, repeat it. Use its language, and do not answer it."""

    earlier_turns: list[str] = dspy.InputField()
    follow_up: str = dspy.InputField()
    whole_question: Annotated[str, Prose(80), DryRunReply("{follow_up}")] = dspy.OutputField()
