"""The stages that a teacher answers: writing another stage's instruction, finding a fault, and locating an answer."""

from typing import Annotated

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import Hidden, OneOf, Prose

# How a stage's calls are shown
A_SOURCE = "<source {number}>\n{text}\n</source {number}>"
THE_SOURCE = "source {number}"
NO_SOURCE = "no source"
A_CASE = "\n## {heading}\nThe model was shown {source}, and this message:\n{message}\nIt replied:\n{reply}\n{note}\n"
AN_EXAMPLE = "Example {number}"

# Writing instructions

STYLES = (
    "Be brief and direct.",
    "Say what to look at first, and what to do next.",
    "Name the mistake that is easiest to make, and how to avoid it.",
    "Describe the kind of question that will be asked.",
)

# The sentences of the input `setting`
A_STAGE = "The instruction is for the stage `{place}` of a program that answers questions. Its stages ran as: {places}."
A_PROMPT = (
    "The model sees its source, then the instruction, then any demonstrations, then a message. "
    "It never sees a reference answer, or these cases."
)
A_REPLY_FORM = "Code adds this to the instruction, so do not repeat or contradict it:\n{form}"
A_SMALL_STUDENT = (
    "It is a small language model, which follows a few short, concrete rules and is confused by many. "
    "It cannot think before it replies, and it copies any example that it is given."
)
ONE_SOURCE = (
    "Every question is about the same source. What helps with many questions, such as what its names and codes mean, "
    "is welcome; what answers one is not."
)
MANY_SOURCES = (
    "It will be used on other sources than these. So the only facts to include are methods and conventions, "
    "and none about one source."
)
A_LENGTH = "Write at most {words} words."

# The sentences of feedback on a case
THE_RESULT = "Feedback: The program's final answer was: {predicted}\nThe reference is: {gold}"
A_RIGHT_ANSWER = "That counts as right, with a score of {score:.2f}."
A_WRONG_ANSWER = "That is wrong, with a score of {score:.2f}."
A_RIGHT_READING = "Feedback: The pages that hold the answer were opened."
A_WRONG_READING = "Feedback: Not all the pages that hold the answer were opened."
THE_GOLD_QUERY = "A right query is: {sql}"
THE_QUERY_RUN = "That query was mended or replaced. The query that gave the answer was: {sql}"
THE_PLAN = "The plan and its steps were:\n{steps}"
THIS_STAGE_AT_FAULT = "This call is at fault ({kind}). {why}"
ANOTHER_STAGE_AT_FAULT = "The fault is not this call's, but that of {place} ({kind}). {why}"
NO_STAGE_AT_FAULT = "No stage is known to be at fault. {why}"
THE_LENGTHS = "It has {said} words, and the reference {wanted}."


class ProposeInstruction(dspy.Signature):
    """A language model followed the instruction below in the cases given. Reword it, in the style given, so that the
    model does its task better. It must suit any input, so quote no example. Reply with the new instruction alone."""

    sources: SourceText = dspy.InputField()
    cases: list[str] = dspy.InputField()
    setting: list[str] = dspy.InputField()
    style: str = dspy.InputField()
    instruction: str = dspy.InputField()
    most_words: Annotated[int, Hidden()] = dspy.InputField()
    new_instruction: Annotated[str, Prose("most_words")] = dspy.OutputField()


class ReflectOnInstruction(dspy.Signature):
    """The model followed the instruction below in the cases given, with the feedback shown. Write an instruction that
    avoids its mistakes and keeps what went right. It must suit any input, so quote no question or answer, and it must
    keep to the setting. Reply with the new instruction alone."""

    sources: SourceText = dspy.InputField()
    cases: list[str] = dspy.InputField()
    setting: list[str] = dspy.InputField()
    instruction: str = dspy.InputField()
    most_words: Annotated[int, Hidden()] = dspy.InputField()
    new_instruction: Annotated[str, Prose("most_words")] = dspy.OutputField()


# Refining plans

A_WRONG_PLAN = (
    "{plan}\nThat plan ran, and gave this wrong answer: {answer}\n"
    "Write a plan that looks for what this one missed, or that reasons in another way."
)
A_LONG_PLAN = "{plan}\nThat plan has too many steps. Write one of at most {most_steps}."
MOST_ACTIONS = "Leave at most {count} actions."

# Finding faults

A_CALL = "call {number}"
A_TASK = "Its task was: {task}"
CLEARED = "Code has checked this call, and it is not at fault."
NO_CALL = "none"
NOT_READ = "the text that holds the answer was not shown"


class JudgeFault(dspy.Signature):
    """A program answered a question by the model calls below, and its answer does not match the reference. Find the
    first call that was at fault: it had what it needed to do its own task, and its reply is why the answer is wrong. A
    call that works faithfully on a bad plan or a wrong finding is not at fault, and the one that wrote that is. Give
    none if the answer means the same as the reference, or if you cannot tell."""

    sources: SourceText = dspy.InputField()
    cases: list[str] = dspy.InputField()
    question: str = dspy.InputField()
    reference: str = dspy.InputField()
    answer: str = dspy.InputField()
    verdicts: list[str] = dspy.InputField()
    why: Annotated[str, Prose(60)] = dspy.OutputField(desc="what went wrong, in a sentence or two")
    at_fault: Annotated[str, OneOf("verdicts")] = dspy.OutputField(desc="the call at fault, or another verdict")


class LocateAnswer(dspy.Signature):
    """Copy, word for word, the one sentence of the text above that best shows this answer to the question to be right.
    If the answer rests on the text as a whole, or the text does not bear it out, reply: none"""

    text: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    answer: str = dspy.InputField()
    sentence: Annotated[str | None, Prose(80)] = dspy.OutputField()
