"""StructGPT's stages."""

from typing import Annotated

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import OneOf


class SelectPath(dspy.Signature):
    """Give the chain of relations that leads from X to the answer. ~ follows a relation backwards."""

    relations: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    paths: list[str] = dspy.InputField()
    path: Annotated[str, OneOf("paths")] = dspy.OutputField()


class SelectRelations(dspy.Signature):
    """Give the next relation to follow on the way from X to the answer. ~ follows a relation backwards."""

    relations: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    followed: str = dspy.InputField()
    candidates: list[str] = dspy.InputField()
    chosen: Annotated[list[str], OneOf("candidates", max_items=2)] = dspy.OutputField()


class JudgeSufficiency(dspy.Signature):
    """Have the relations followed from X reached what the question asks for? Reply yes or no."""

    triples: str = dspy.InputField()
    question: str = dspy.InputField()
    followed: str = dspy.InputField()
    suffices: bool = dspy.OutputField()


class SelectAnswers(dspy.Signature):
    """List every entity in these triples that answers the question."""

    triples: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    entities: list[str] = dspy.InputField()
    answers: Annotated[list[str], OneOf("entities")] = dspy.OutputField()
