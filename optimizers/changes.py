"""What compiling changed in a program's prompts and settings."""

from collections.abc import Iterator, Sequence
from typing import Any

from sourcewise.core.stopwords import STOPWORDS
from sourcewise.core.text import clip, fold, one_line
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import TRUTH_WORDS, Program
from sourcewise.scoring.examples import gold_of

SHORTEST_TELLING_ANSWER = 3


def changes(before: Program, after: Program, examples: Sequence[Any]) -> list[str]:
    old, earlier = before.settings.model_dump(), before.stages()
    lines = [
        f"setting {key}: {old[key]} -> {value}"
        for key, value in after.settings.model_dump().items()
        if value != old[key]
    ]
    return [
        *lines,
        *(
            f"{name}: {line}"
            for name, stage in after.stages().items()
            for line in _of_stage(earlier.get(name, stage), stage, examples)
        ),
    ]


def _of_stage(before: Stage, after: Stage, examples: Sequence[Any]) -> Iterator[str]:
    old, new = before.signature.instructions, after.signature.instructions
    if new != old:
        yield f"new instructions\n  - {one_line(old)}\n  + {one_line(new)}"
        if quoted := _quoted_answer(old, new, examples):
            yield f"Warning: its instructions now quote the training answer {clip(quoted, 80)!r}."
    for what, items in after.learned.items():
        if items != before.learned.get(what):
            yield f"{len(items)} {what}"
    if count := len(after.pool()) - len(before.pool()):
        yield f"{abs(count):,} {'new' if count > 0 else 'fewer'} demonstration{'s' * (abs(count) > 1)}"


def _quoted_answer(old: str, new: str, examples: Sequence[Any]) -> str | None:
    old, new = f" {fold(old)} ", f" {fold(new)} "
    for answer in (answer for example in examples for answer in gold_of(example)):
        words = fold(answer)
        is_telling = len(words) >= SHORTEST_TELLING_ANSWER and words not in STOPWORDS and words not in TRUTH_WORDS
        if is_telling and f" {words} " in new and f" {words} " not in old:
            return answer
    return None
