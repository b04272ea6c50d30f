"""An answer under one of the ways in which a table can fairly be read."""

from dataclasses import asdict, dataclass
from typing import Any

DEPENDS = "Ambiguous: the result depends on how the table is read."


@dataclass(frozen=True)
class Reading:
    """The result under one way to read a table, and the options that choose that way."""

    options: dict[str, str]
    """The reading options that choose it, such as `{"date_order": "dmy"}`."""
    causes: list[str]
    """What in the file leaves each of these options open."""
    answer: str
    values: list[Any]
    columns: list[str]

    @property
    def flags(self) -> str:
        """The options as they are typed on a command line."""
        return as_flags(self.options)

    def agrees_with(self, options: dict[str, str]) -> bool:
        """Return whether none of these options contradicts this reading's own."""
        return all(options.get(name, value) == value for name, value in self.options.items())

    def to_dict(self) -> dict[str, Any]:
        """Return the reading as plain JSON data."""
        return {"flags": self.flags, **asdict(self)}


def as_flags(options: dict[str, str]) -> str:
    """Return reading options as they are typed on a command line."""
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
