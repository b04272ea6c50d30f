"""Tying a result to the data that it was scored on."""

from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.source import UNCHECKED, Source
from sourcewise.core.text import WARNING
from sourcewise.sources.opening import open_sources

DIGEST_LENGTH = 16


class SourceContents:
    """A record of what the sources of some examples hold at the moment that it is made."""

    def __init__(self, examples: list[Any]) -> None:
        self.size = len(examples)
        self._examples = examples
        self._sources: dict[str, Source] = {}
        for example in examples:
            for source in open_sources(example.source):
                self._sources[source.id] = source
        self._contents = {source_id: source.content_id() for source_id, source in self._sources.items()}

    def names(self) -> dict[str, str]:
        """Return the sources' names by their content's id."""
        return {self._contents[source_id]: source.name for source_id, source in self._sources.items()}

    def digest(self) -> str:
        """Return a digest that changes with any question or answer, and with any source's name or content."""
        digests = []
        for example in self._examples:
            fields = dict(example.items())
            fields["source"] = [(source.id, self._contents[source.id]) for source in open_sources(example.source)]
            digests.append(digest(fields))
        return digest(digests)[:DIGEST_LENGTH]

    def changes(self) -> list[str]:
        """Return a warning for each database whose rows are known to have changed since."""
        warnings = []
        for source_id, source in self._sources.items():
            before = self._contents[source_id]
            now = source.content_id()
            if before != now and UNCHECKED not in before and UNCHECKED not in now:
                warnings.append(
                    f"{WARNING} {source.name} changed during this run, so its questions saw different rows."
                )
        return warnings
