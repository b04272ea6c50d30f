"""The stage of the plain baseline on data, and the one that maps any answer to a multiple-choice option."""

from typing import Annotated

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import OneOf

# How the input `answer` of `MapToOption` goes on, if it opens with passages of the source
AFTER_THE_PASSAGES = "\nFrom which it seems: "
PASSAGES_BEFORE_AN_ANSWER = "The text says:\n{passages}" + AFTER_THE_PASSAGES


class AnswerFromData(dspy.Signature):
    """Answer from the data above. Give only the answer: a name, number or short phrase. List several one a line.
    If the data does not say, reply: none"""

    data: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    answers: list[str] | None = dspy.OutputField()


class MapToOption(dspy.Signature):
    """Give the option that agrees best with the answer."""

    question: str = dspy.InputField()
    answer: str = dspy.InputField()
    options: list[str] = dspy.InputField()
    option: Annotated[str, OneOf("options", listed=True)] = dspy.OutputField()
