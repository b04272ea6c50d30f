"""Asking a model for a stage's new instruction, in a prompt that fits its window."""

from collections.abc import Mapping
from typing import Any

from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, count_words, one_line
from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.forms import Form
from sourcewise.lm.pool import ORIGIN
from sourcewise.lm.stage import Stage, retry_config

LONGEST_VALUE = 240
FEWEST_WORDS_ALLOWED = 60
MOST_WORDS = 250


def propose(signature: Any, instruction: str, field: str, items: list[str], **inputs: Any) -> str:
    """The new instruction; or the old one if the reply is cut, unusable, or so long that it would crowd the source."""
    stage, most_words = Stage(signature), min(max(FEWEST_WORDS_ALLOWED, count_words(instruction) * 3 // 2), MOST_WORDS)
    inputs |= {"instruction": instruction, "most_words": most_words}
    while items and stage.spare_tokens(**inputs, **{field: items}) < 0:
        items = items[:-1]
    proposed = ""
    with passing_over_a_failed_call():
        proposed = str(stage(**inputs, **{field: items}, **retry_config()).new_instruction).strip('"` \n')
    return proposed if 0 < count_words(proposed) <= MOST_WORDS else instruction


def call_in_words(stage: Stage, values: Mapping[str, Any]) -> str:
    """A call's fields as its prompt shows them, clipped, and without the source."""
    hidden = {*Form.of(stage.signature, {}).hidden, ORIGIN}
    fields = stage.signature.fields
    shown = [name for name in fields if name not in hidden and fields[name].annotation is not SourceText]
    return "; ".join(
        f"{name}: {clip(one_line(str(values[name])), LONGEST_VALUE)}"
        for name in shown
        if values.get(name) not in (None, "")
    )
