"""Drafts, and the checks that every kind of source applies to them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from sourcewise.core.text import fold
from sourcewise.lm.similarity import SimilarityIndex

Item = TypeVar("Item")
MOST_ANSWERS = 20
LONGEST_ANSWER = 80
RIVALS = 3
"""How many other drafts a wording must be told apart from."""


@dataclass(frozen=True)
class Draft:
    """A question that code has drawn from a source, with its answer, before a model has worded it."""

    answers: list[str]
    word: Callable[[], str | None]
    """Has the model word it, and gives None if the wording does not lead back to the answers."""
    sql: str = ""
    rows: list[list[str]] = field(default_factory=list)
    ordered: bool | None = None


def is_a_short_answer(answers: Sequence[str]) -> bool:
    """Tell whether there are a few values, and each is short and not blank."""
    return 0 < len(answers) <= MOST_ANSWERS and all(0 < len(answer.strip()) <= LONGEST_ANSWER for answer in answers)


def spells(text: str, name: str) -> bool:
    """Tell whether the text has the name, perhaps as a plural or a possessive."""
    padded_text = f" {fold(text)} "
    folded_name = fold(name)
    return any(f" {folded_name}{ending} " in padded_text for ending in ("", "s", "es"))


def nearest_rivals(text: str, others: Iterable[str]) -> list[str]:
    """Return the other drafts that are most easily taken for this one."""
    candidates = [other for other in dict.fromkeys(others) if other != text]
    nearest = SimilarityIndex(candidates).ranked(text)[:RIVALS]
    return [candidates[position] for position in nearest]


def round_robin(streams: Iterable[Iterator[Item]]) -> Iterator[Item]:
    """Yield an item of each stream, round after round, until all have ended."""
    waiting = deque(streams)
    while waiting:
        stream = waiting.popleft()
        try:
            item = next(stream)
        except StopIteration:
            continue
        yield item
        waiting.append(stream)
