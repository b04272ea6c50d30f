"""A stage's demonstrations, indexed once however often they are searched."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property, lru_cache
from operator import is_
from typing import Any

from sourcewise.lm.outputs import plain
from sourcewise.lm.similarity import SimilarityIndex

ORIGIN = "origin"
"""The key under which a demonstration names the user's question that it came from. It never reaches a prompt."""


class Pool:
    """The demonstrations that have the first of `outputs` and of `shows`, cut down to those fields.

    Pools of the same demonstration objects are equal, which is far quicker to tell than whether their texts are.
    """

    def __init__(
        self, demos: Sequence[Any], shows: tuple[str, ...], outputs: tuple[str, ...], matches: tuple[str, ...]
    ) -> None:
        self._given = list(demos) if shows else []
        self._shows, self._outputs, self._matches = self._fields = tuple(shows), outputs, tuple(matches)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pool) and hash(self) == hash(other) and all(map(is_, self._given, other._given))

    def __hash__(self) -> int:
        return hash((self._fields, len(self._given), *map(id, self._given[:1])))

    def indexed(self) -> "Pool":
        """An equal pool that may have been searched before, and so have its index."""
        return _first_seen(self)

    def demos(self) -> list[dict[str, Any]]:
        return list(map(self._cut, self._usable))

    def ranked(self, inputs: Mapping[str, Any], offered: Set[str], candidates: str) -> Iterator[dict[str, Any]]:
        """The demonstrations, those most like `inputs` first.

        One whose reply is not `offered` would mislead, unless it brings its own `candidates` or source `excerpt`.
        """
        for position in self._index.ranked(self._wording(inputs)):
            demo = self._usable[position]
            if not offered or "excerpt" in demo or candidates in demo or self._replies[position] <= offered:
                yield self._cut(demo)

    @cached_property
    def _usable(self) -> list[Any]:
        return [demo for demo in self._given if demo.get(self._outputs[0], "") != "" and self._shows[0] in demo]

    def _cut(self, demo: Any) -> dict[str, Any]:
        said = [name for name in self._outputs if demo.get(name, "") != ""]
        return {name: plain(demo[name]) for name in (*self._shows, *said, ORIGIN) if name in demo}

    @cached_property
    def _replies(self) -> list[frozenset[str]]:
        said = (demo[self._outputs[0]] for demo in self._usable)
        return [frozenset(map(str, reply if isinstance(reply, list) else [reply])) for reply in said]

    @cached_property
    def _index(self) -> SimilarityIndex:
        return SimilarityIndex([self._wording(demo) for demo in self._usable])

    def _wording(self, values: Mapping[str, Any]) -> str:
        return " ".join(str(values.get(name, "")) for name in self._matches)


@lru_cache(maxsize=32)
def _first_seen(pool: Pool) -> Pool:
    return pool
