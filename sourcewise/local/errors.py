"""How the embedded engines and their weights fail. The embedded backend turns each into a model's usual error."""

from sourcewise.core.errors import InputError, RunError

LONGEST_CAUSE = 200


class LocalError(RunError):
    """The root of these errors."""


class NoWeightsError(InputError, LocalError):
    """The name leads to no weights, on disk or on the hub."""


class UnavailableError(LocalError):
    """The weights cannot be downloaded, or the engine has stopped."""


class RequestRefusedError(LocalError):
    """The engine does not take this request."""


class PromptTooLongError(LocalError):
    """A prompt does not fit the window."""


class OutOfMemoryError(LocalError):
    """A reply outgrew the engine's cache."""


def last_line(cause: Exception | str) -> str:
    """Return the end of a library's message or of a log, where the cause usually stands."""
    lines = str(cause).strip().splitlines()
    if not lines:
        return "no reason was given"
    return lines[-1][:LONGEST_CAUSE]
