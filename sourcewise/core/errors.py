"""Errors meant for users: each says what failed, where, and what to do."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class SourcewiseError(Exception):
    """The root of every error that Sourcewise raises on purpose."""

    exit_status = 1
    ends_run = False
    """True where the next question would fail the same way, so a run stops instead of counting it wrong."""
    is_outage = False
    """True where the program is not at fault, and the same question may be answered later."""


class InputError(SourcewiseError):
    """A file, flag or name cannot be used as given."""

    exit_status = 2


class SetupError(InputError):
    """The program, as it was set up, can answer no question."""

    ends_run = True


class RunError(SourcewiseError):
    """The input was usable, but the work failed."""


class OutageError(RunError):
    """Something that the program needs was not there for one question."""

    is_outage = True


class HomeError(RunError):
    """The folder that holds Sourcewise's state cannot be used."""

    ends_run = True

    def __init__(self, failure: str, cause: Exception) -> None:
        super().__init__(failure, cause)

    def __str__(self) -> str:
        failure, cause = self.args
        return f"{failure}: {cause}. Free some disk space, or point SOURCEWISE_HOME at a writable folder."


def look_up(table: Mapping[str, T], name: str, what: str) -> T:
    """Return `table[name]`, or refuse with the names that exist."""
    if name not in table:
        raise InputError(f"Unknown {what} {name!r}. Choose from: {', '.join(table)}.")
    return table[name]
