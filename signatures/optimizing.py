"""The stages that write other stages' instructions. DSPy's own proposers take a long window and a large model."""

from typing import Annotated

import dspy

from sourcewise.lm.fields import Hidden, Prose

STYLES = (
    "Be brief and direct.",
    "Say what to look at first, and what to do next.",
    "Name the mistake that is easiest to make, and how to avoid it.",
    "Describe the kind of question that will be asked.",
)


class ProposeInstruction(dspy.Signature):
    """Reword this instruction so that a small language model does its task better. It must suit any input, so quote no
    example. Reply with the new instruction alone."""

    examples: list[str] = dspy.InputField()
    style: str = dspy.InputField()
    instruction: str = dspy.InputField()
    most_words: Annotated[int, Hidden()] = dspy.InputField()
    new_instruction: Annotated[str, Prose("most_words")] = dspy.OutputField()


class ReflectOnInstruction(dspy.Signature):
    """A language model followed this instruction in the cases given, with the feedback shown. Write an instruction that
    avoids its mistakes. It must suit any input, so quote no answer. Reply with the new instruction alone."""

    cases: list[str] = dspy.InputField()
    instruction: str = dspy.InputField()
    most_words: Annotated[int, Hidden()] = dspy.InputField()
    new_instruction: Annotated[str, Prose("most_words")] = dspy.OutputField()
