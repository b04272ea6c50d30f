"""Putting several sequences together."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import TypeVar

Item = TypeVar("Item")


def interleaved(groups: Iterable[Iterable[Item]]) -> list[Item]:
    """Return the first item of each group, then the second of each, and so on. No item may be None."""
    return [item for turn in zip_longest(*groups) for item in turn if item is not None]
