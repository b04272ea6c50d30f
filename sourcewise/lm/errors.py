"""How model calls fail. These are DSPy errors too, so that DSPy passes them on unchanged."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dspy.utils.exceptions import AdapterParseError, LMError

from sourcewise.core.errors import InputError, RunError


class ModelError(RunError, LMError):
    """One call failed; the next may work."""

    is_outage = True

    def __str__(self) -> str:
        return str(self.message)


class UnavailableError(ModelError):
    """The server failed, was overloaded, took too long or broke off its reply, at every try."""


class RefusedError(ModelError):
    """The server takes the request for invalid."""

    is_outage = False


class ModerationError(ModelError):
    """The provider's content filter blocked this request."""

    is_outage = False


class WindowError(ModelError):
    """A prompt does not fit the model's window."""

    is_outage = False


class CutReplyError(ModelError):
    """The reply stopped before its end."""

    is_outage = False


class EndpointError(ModelError):
    """The server is unreachable, or refuses the key."""

    ends_run = True


class BudgetError(ModelError):
    """The cap on calls has been reached."""

    ends_run = True


class UnknownModelError(InputError, ModelError):
    """No model goes by that name."""

    ends_run = True


class BadReplyError(RunError, AdapterParseError):
    """The reply does not have the form that the stage asked for."""

    def __init__(self, signature: Any, reply: str, problem: str) -> None:
        AdapterParseError.__init__(self, "SourceFirstAdapter", signature, reply)
        self.problem = problem
        self.args = (str(self),)

    def __str__(self) -> str:
        return f"The model's reply {self.lm_response[:80]!r} is unusable: {self.problem}."


UNUSABLE_REPLY = (BadReplyError, CutReplyError)
"""The model answered, but with nothing that can be used. Asking the same again would not help."""


@contextmanager
def passing_over_a_failed_call() -> Iterator[None]:
    """Leave the block quietly if a call fails, for work that can do without it. A fatal error is still raised."""
    try:
        yield
    except RunError as error:
        if error.ends_run:
            raise
