"""Finding stages by their places, which are dotted names such as `table.sql.write`."""

from collections.abc import Collection

from sourcewise.core.errors import InputError

EVERY_STAGE = ""
"""The name that every place holds."""
MEMORY = "memorise"
"""In the place of every stage that reads a document once, for all questions."""
MINING = "mine"
"""In the place of every stage that runs only while a program is compiled."""


def places_named(name: str, places: Collection[str]) -> list[str]:
    """Return the places that hold this name, such as `graph` or `sql.write`.

    Stages that answer no question are left out, unless the name fits only those.
    """
    name = name.strip()
    matches = [place for place in places if name == EVERY_STAGE or f".{name}." in f".{place}."]
    answering = [place for place in matches if {MEMORY, MINING}.isdisjoint(place.split("."))]
    return answering or matches


def check_names(names: Collection[str], places: Collection[str], program_name: str) -> None:
    """Raise `InputError` unless each of the names is in some place."""
    for name in names:
        if not isinstance(name, str):
            raise InputError('Give each stage\'s name as an argument of its own, as in focus("graph", "table").')
        if not places_named(name, places):
            raise InputError(f"The {program_name} program has no stage {name.strip()!r}. It has: {', '.join(places)}.")


def is_for_kind(place: str, kind: str) -> bool:
    """Return whether a source of this kind can reach the stage at this place."""
    *modules, _ = place.split(".")
    return kind in modules


def is_for_memory(place: str) -> bool:
    """Return whether the stage at this place reads a document once, for all questions."""
    return MEMORY in place.split(".")
