"""A draft: a question that code has drawn from a source, with its answer, before a model has worded it."""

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


@dataclass(frozen=True)
class Draft:
    answers: list[str]
    word: Callable[[], str | None]
    """Has the model word it, and gives None if the wording does not lead back to the answers."""
    sql: str = ""
    rows: list[list[str]] = field(default_factory=list)
    ordered: bool | None = None


def is_a_short_answer(answers: Sequence[str]) -> bool:
    return 0 < len(answers) <= MOST_ANSWERS and all(0 < len(each.strip()) <= LONGEST_ANSWER for each in answers)


def spells(text: str, name: str) -> bool:
    """Whether the text has the name, perhaps as a plural or a possessive."""
    wanted, said = fold(name), f" {fold(text)} "
    return any(f" {wanted}{ending} " in said for ending in ("", "s", "es"))


def nearest_rivals(text: str, others: Iterable[str]) -> list[str]:
    """The other drafts that are most easily taken for this one."""
    texts = [each for each in dict.fromkeys(others) if each != text]
    return [texts[at] for at in SimilarityIndex(texts).ranked(text)[:RIVALS]]


def in_turn(streams: Iterable[Iterator[Item]]) -> Iterator[Item]:
    """An item of each stream, round after round, until all have ended."""
    waiting = deque(streams)
    while waiting:
        for item in (stream := waiting.popleft()):
            yield item
            waiting.append(stream)
            break
