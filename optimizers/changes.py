"""What compiling changed in a program's prompts and settings."""

from collections.abc import Sequence

import dspy

from sourcewise.core.text import STOPWORDS, clip, fold, one_line
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import Program
from sourcewise.programs.choices import TRUTH_WORDS
from sourcewise.scoring.examples import gold_of

SHORTEST_DISTINCTIVE_ANSWER = 3


def changes(before: Program, after: Program, examples: Sequence[dspy.Example]) -> list[str]:
    """Return a line for each difference between two programs. `examples` are those that the second learned from."""
    lines = []
    for name, new in after.settings:
        old = getattr(before.settings, name)
        if new != old:
            lines.append(f"setting {name}: {old} -> {new}")
    old_stages = before.stages()
    for place, stage in after.stages().items():
        for line in _stage_changes(old_stages.get(place, stage), stage, examples):
            lines.append(f"{place}: {line}")
    return lines


def _stage_changes(before: Stage, after: Stage, examples: Sequence[dspy.Example]) -> list[str]:
    lines = []
    old = before.signature.instructions
    new = after.signature.instructions
    if new != old:
        lines.append(f"new instructions\n  - {one_line(old)}\n  + {one_line(new)}")
        leaked = _leaked_answer(old, new, examples)
        if leaked:
            lines.append(f"Warning: its instructions now quote the training answer {clip(leaked, 80)!r}.")
    for name, items in after.learned.items():
        if items != before.learned.get(name):
            lines.append(f"{len(items)} {name}")
    if after.lora and after.lora != before.lora:
        lines.append(f"an adapter, {after.lora.name}")
    added = len(after.pool()) - len(before.pool())
    if added:
        direction = "new" if added > 0 else "fewer"
        noun = "demonstration" if abs(added) == 1 else "demonstrations"
        lines.append(f"{abs(added):,} {direction} {noun}")
    return lines


def _leaked_answer(old: str, new: str, examples: Sequence[dspy.Example]) -> str | None:
    """Return a training answer that the new instructions quote and the old did not, unless it is a common word."""
    old_words = f" {fold(old)} "
    new_words = f" {fold(new)} "
    for example in examples:
        for answer in gold_of(example):
            words = fold(answer)
            if len(words) < SHORTEST_DISTINCTIVE_ANSWER or words in STOPWORDS or words in TRUTH_WORDS:
                continue
            if f" {words} " in new_words and f" {words} " not in old_words:
                return answer
    return None
