"""Tying a result to the data that it was scored on."""

from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.source import UNCHECKED
from sourcewise.sources.opening import open_sources


class SourceContents:
    """What the sources of some examples held when this was made."""

    def __init__(self, examples: list[Any]) -> None:
        self._examples = examples
        self._sources = {source.id: source for example in examples for source in open_sources(example.source)}
        self._contents = {key: source.content_id() for key, source in self._sources.items()}
        self.size = len(examples)

    def names(self) -> dict[str, str]:
        """The sources' names by their content's id."""
        return {self._contents[key]: source.name for key, source in self._sources.items()}

    def digest(self) -> str:
        """Changes with any question or answer, and with any source's name or content."""

        def described(example: Any) -> dict[str, Any]:
            sources = [(each.id, self._contents[each.id]) for each in open_sources(example.source)]
            return {**dict(example.items()), "source": sources}

        return digest([digest(described(example)) for example in self._examples])[:16]

    def changes(self) -> list[str]:
        """A warning for each database whose rows are known to have changed since."""
        now = {key: source.content_id() for key, source in self._sources.items()}
        return [
            f"Warning: {self._sources[key].name} changed during this run, so its questions saw different rows."
            for key, before in self._contents.items()
            if before != now[key] and UNCHECKED not in before + now[key]
        ]
