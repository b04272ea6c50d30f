"""A stage's demonstrations, indexed once however often they are searched."""

import operator
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from sourcewise.lm.formatting.outputs import plain

if TYPE_CHECKING:
    from sourcewise.lm.similarity import SimilarityIndex

ORIGIN = "origin"
"""The key under which a demonstration names the user's question that it came from. It never reaches a prompt."""


def without_origin(demo: Any) -> dict[str, Any]:
    """Return a demonstration's fields, but for its origin."""
    return {name: demo[name] for name in demo if name != ORIGIN}


class Pool:
    """The demonstrations that have the first of `outputs` and of `shows`, cut down to those fields.

    Pools of the same demonstration objects are equal, which is far quicker to tell than whether their texts are.
    """

    def __init__(
        self, demos: Sequence[Any], shows: tuple[str, ...], outputs: tuple[str, ...], matches: tuple[str, ...]
    ) -> None:
        self._given = list(demos) if shows else []
        self._shows = tuple(shows)
        self._outputs = outputs
        self._main_output = outputs[0]
        self._matches = tuple(matches)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pool) or hash(self) != hash(other):
            return False
        return all(map(operator.is_, self._given, other._given))

    def __hash__(self) -> int:
        first_id = id(self._given[0]) if self._given else None
        return hash((self._shows, self._outputs, self._matches, len(self._given), first_id))

    def indexed(self) -> "Pool":
        """Return an equal pool that may have been searched before, and so have its index."""
        return _first_seen(self)

    def demos(self) -> list[dict[str, Any]]:
        """Return the usable demonstrations, in their own order."""
        return [self._cut_down(demo) for demo in self._usable]

    def ranked(self, inputs: Mapping[str, Any], offered: Set[str], candidates_field: str) -> Iterator[dict[str, Any]]:
        """Yield the demonstrations, those most like `inputs` first.

        One whose reply is not `offered` would mislead, unless it brings its own candidates or source `excerpt`.
        """
        for position in self._index.ranked(self._text_to_match(inputs)):
            demo = self._usable[position]
            stands_alone = "excerpt" in demo or candidates_field in demo
            if not offered or stands_alone or self._replies[position] <= offered:
                yield self._cut_down(demo)

    @cached_property
    def _usable(self) -> list[Any]:
        return [demo for demo in self._given if demo.get(self._main_output, "") != "" and self._shows[0] in demo]

    @cached_property
    def _replies(self) -> list[frozenset[str]]:
        """The values that each usable demonstration gives for the main output."""
        replies = []
        for demo in self._usable:
            values = demo[self._main_output]
            if not isinstance(values, list):
                values = [values]
            replies.append(frozenset(map(str, values)))
        return replies

    @cached_property
    def _index(self) -> "SimilarityIndex":
        from sourcewise.lm.similarity import SimilarityIndex  # only now: NumPy is slow to import

        return SimilarityIndex([self._text_to_match(demo) for demo in self._usable])

    def _cut_down(self, demo: Any) -> dict[str, Any]:
        outputs = [name for name in self._outputs if demo.get(name, "") != ""]
        return {name: plain(demo[name]) for name in (*self._shows, *outputs, ORIGIN) if name in demo}

    def _text_to_match(self, values: Mapping[str, Any]) -> str:
        return " ".join(str(values.get(name, "")) for name in self._matches)


@lru_cache(maxsize=32)
def _first_seen(pool: Pool) -> Pool:
    """Return the first pool that was equal to this one. The cache does the remembering."""
    return pool
