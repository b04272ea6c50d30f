"""What a graph reader hands to the importer."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

LITERAL = "\x1f"
"""Starts the key of a node that is a plain value, such as a date, so that it never merges with an entity."""
BLANK = "_:"
"""Starts the key of a blank node, as in RDF."""

Triple = tuple[str, str, str]
_MACHINE_ID = re.compile(r"[mg]\.[0-9a-z_]{3,}|_:\S+")


@dataclass
class Content:
    """A graph as it was read from a file.

    `triples` hold nodes by their keys, and may be a stream: the other fields are complete only after it ends.
    """

    triples: Iterable[Triple] = ()
    labels: dict[str, str | None] = field(default_factory=dict)
    """For nodes that are not named by their key. None marks a mediator: a nameless node that ties facts together."""
    aliases: list[tuple[str, str]] = field(default_factory=list)
    relation_names: dict[str, str] = field(default_factory=dict)
    """For relations that turned out to need another name than `triples` gave them."""
    warnings: list[str] = field(default_factory=list)
    guesses: dict[str, str] = field(default_factory=dict)


def is_machine_id(key: str) -> bool:
    """Return whether a key is one of Freebase's ids or a blank node's, and so no name."""
    return bool(_MACHINE_ID.fullmatch(key))
