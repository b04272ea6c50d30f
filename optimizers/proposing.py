"""Asking a model for a stage's new instruction, in a prompt that fits its window."""

from collections.abc import Mapping
from typing import Any

import dspy

from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, count_words, one_line
from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.formatting.output_format import OutputFormat
from sourcewise.lm.pool import ORIGIN
from sourcewise.lm.stage import Stage, retry_config

LONGEST_VALUE = 240
GROWTH_ALLOWED = 1.5
FEWEST_WORDS_ALLOWED = 60
MOST_WORDS = 250


def propose_instruction(
    signature: type[dspy.Signature], instruction: str, cases_field: str, cases: list[str], **inputs: Any
) -> str:
    """Return a new instruction; or the old one if the reply is cut, unusable, or so long that it would crowd a source.

    The signature's input `cases_field` gets as many of the `cases` as fit the window.
    """
    stage = Stage(signature)
    words_allowed = max(int(count_words(instruction) * GROWTH_ALLOWED), FEWEST_WORDS_ALLOWED)
    inputs["instruction"] = instruction
    inputs["most_words"] = min(words_allowed, MOST_WORDS)
    inputs[cases_field] = list(cases)
    while inputs[cases_field] and stage.token_budget(**inputs) < 0:
        inputs[cases_field] = inputs[cases_field][:-1]

    proposed = ""
    with passing_over_a_failed_call():
        proposed = str(stage(**inputs, **retry_config()).new_instruction).strip('"` \n')
    if 0 < count_words(proposed) <= MOST_WORDS:
        return proposed
    return instruction


def describe_call(stage: Stage, values: Mapping[str, Any]) -> str:
    """Return on one line the fields of a call that its prompt shows, clipped, and without the source."""
    hidden = {*OutputFormat.of(stage.signature, {}).hidden, ORIGIN}
    parts = []
    for name, field in stage.signature.fields.items():
        if name in hidden or field.annotation is SourceText or values.get(name) in (None, ""):
            continue
        parts.append(f"{name}: {clip(one_line(str(values[name])), LONGEST_VALUE)}")
    return "; ".join(parts)
