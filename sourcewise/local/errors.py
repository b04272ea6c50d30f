"""How the embedded engines and their weights fail. The embedded backend turns each into a model's usual error."""

from sourcewise.core.errors import InputError, RunError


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
