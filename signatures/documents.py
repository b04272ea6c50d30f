"""The last stages of any program that reads a document."""

from typing import Annotated

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import OneOf, Prose, Unspoken


class AnswerFromText(dspy.Signature):
    """Answer the question from the text above, in as few words as will do. If it does not say, reply: not found"""

    text: SourceText = dspy.InputField()
    excerpt: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    notes: str = dspy.InputField(default="")
    most_words: Annotated[int, Unspoken()] = dspy.InputField()
    answer: Annotated[str, Prose("most_words")] = dspy.OutputField()


class ChooseOption(dspy.Signature):
    """Give the option that answers the question, going by the text above."""

    text: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    notes: str = dspy.InputField(default="")
    options: list[str] = dspy.InputField()
    option: Annotated[str, OneOf("options", listed=True)] = dspy.OutputField()


class QuoteSupport(dspy.Signature):
    """Copy, word for word, the sentence of the text above that shows this answer to be right."""

    text: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    answer: str = dspy.InputField()
    most_words: Annotated[int, Unspoken()] = dspy.InputField()
    quote: Annotated[str, Prose("most_words")] = dspy.OutputField()


class Reason(dspy.Signature):
    """Think step by step about what the text above says on this question. Give your reasoning, not yet the answer."""

    text: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    most_words: Annotated[int, Unspoken()] = dspy.InputField()
    thoughts: Annotated[str, Prose("most_words")] = dspy.OutputField()
