"""Packing examples into training steps, in which the tokens that several prompts start with are read once."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from os.path import commonprefix

import numpy as np
from numpy.typing import NDArray

EXAMPLES_IN_A_STEP = 16
FEWEST_EXAMPLES_IN_A_STEP = 2
STEPS_AIMED_AT = 60
"""A small training set gets smaller steps, since it is the number of steps that moves the weights."""
TOKENS_IN_A_STEP = 1400
"""Attention's cost and the memory grow with this. A longer example has a step to itself."""
TOKENS_THAT_TELL_A_SOURCE = 48
_NO_PARENT = -1


@dataclass(frozen=True, order=True)
class Example:
    """A prompt and the reply to learn, as tokens. The reply ends with the token that ends a turn."""

    prompt: tuple[int, ...]
    reply: tuple[int, ...]


@dataclass
class Step:
    """Examples as a forest of tokens. Each token sees its ancestors alone, and so no other example."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    predicting: list[int] = field(default_factory=list)
    """The index of each token that a reply's token follows."""
    targets: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Step":
        """Return the step for these examples. Sorted, each shares the most with the one before it."""
        step = cls()
        previous: tuple[int, ...] = ()
        path: list[int] = []
        for example in sorted(examples):
            tokens = example.prompt + example.reply[:-1]
            path = path[: len(commonprefix([previous, tokens]))]  # noqa: RUF071  (these are not paths)
            for token in tokens[len(path) :]:
                step.parents.append(path[-1] if path else _NO_PARENT)
                step.positions.append(len(path))
                path.append(len(step.tokens))
                step.tokens.append(token)
            step.predicting += path[len(example.prompt) - 1 :]
            step.targets += example.reply
            previous = tokens
        return step

    def visible(self) -> NDArray[np.bool_]:
        """Return, for each token, which tokens it attends to."""
        mask = np.eye(len(self.tokens), dtype=np.bool_)
        for index, parent in enumerate(self.parents):
            if parent != _NO_PARENT:
                mask[index] |= mask[parent]
        return mask


def steps_for(examples: Sequence[Example], generator: random.Random) -> list[Step]:
    """Return one pass over the examples, in a random order that keeps several of a source's together."""
    size = min(max(len(examples) // STEPS_AIMED_AT, FEWEST_EXAMPLES_IN_A_STEP), EXAMPLES_IN_A_STEP)
    by_source: dict[tuple[int, ...], list[Example]] = {}
    for example in generator.sample(examples, len(examples)):
        by_source.setdefault(example.prompt[:TOKENS_THAT_TELL_A_SOURCE], []).append(example)

    groups = []
    for same_source in by_source.values():
        groups += _joined([[example] for example in same_source], size)
    generator.shuffle(groups)
    return [Step.of(group) for group in _joined(groups, size)]


def _joined(groups: list[list[Example]], size: int) -> list[list[Example]]:
    """Join neighbouring groups, for as long as they fit one step."""
    joined: list[list[Example]] = []
    for group in groups:
        if joined and _fits_a_step(joined[-1] + group, size):
            joined[-1] = joined[-1] + group
        else:
            joined.append(group)
    return joined


def _fits_a_step(examples: list[Example], size: int) -> bool:
    if len(examples) > size:
        return False
    # A long source is read once however many questions follow it, so it does not use up the step.
    shortest_prompt = min(len(example.prompt) for example in examples)
    return len(Step.of(examples).tokens) <= max(TOKENS_IN_A_STEP, shortest_prompt + TOKENS_IN_A_STEP // 2)
