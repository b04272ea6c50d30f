"""Turning a provider's failure into one message with a remedy, and deciding whether to try again."""

import re

from dspy.utils import exceptions as lm

from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, one_line, printable
from sourcewise.lm.errors import EndpointError, ModelError, RefusedError, UnknownModelError, WindowError

_OVERFLOW = re.compile(r"context (size|length|window)|maximum context|too many tokens|prompt is too long", re.I)
_NO_CONNECTION = re.compile(r"refused|resolve|name or service|unreachable|connect(ing)? (to|failed|timed)|certif", re.I)
_OUT_OF_CREDIT = re.compile(r"credit balance|insufficient[ _](quota|credits|balance|funds)", re.IGNORECASE)
_BUSY = (429, 529)


def is_busy(error: lm.LMError) -> bool:
    """A rate limit or an overload. The status decides: one on tokens a minute is worded like a prompt too long."""
    return (error.status in _BUSY or isinstance(error, lm.LMRateLimitError)) and not is_out_of_credit(error)


def is_out_of_credit(error: lm.LMError) -> bool:
    return isinstance(error, lm.LMBillingError) or error.status == 402 or bool(_OUT_OF_CREDIT.search(str(error)))


def is_passing(error: lm.LMError) -> bool:
    """Whether the same request might succeed a little later."""
    is_garbled = type(error) is lm.LMProviderError and (error.status or 200) < 300
    kinds = lm.LMServerError | lm.LMTimeoutError | lm.LMTransportError | lm.LMUnexpectedError
    return is_garbled or is_busy(error) or isinstance(error, kinds)


def is_unreachable(error: lm.LMError) -> bool:
    return isinstance(error, lm.LMTransportError) and bool(_NO_CONNECTION.search(str(error)))


def explain(error: lm.LMError, model: str, place: str, key_name: str) -> ModelError:
    said = clip(one_line(redact(printable(str(error.message)).split("\n\n")[0])), 200).rstrip(".")
    if is_unreachable(error):
        return EndpointError(f"Cannot reach {place} ({said}). Check that the server is running, and its address.")
    if is_busy(error):
        return ModelError(f"{model} is rate-limited or overloaded ({said}). Try later, or with fewer --threads.")
    if is_out_of_credit(error):
        return EndpointError(f"Cannot use {model}: {said}.")
    if isinstance(error, lm.LMAuthError):
        return EndpointError(f"The key was refused by {place} (HTTP {error.status}). Check {key_name}.")
    if isinstance(error, lm.LMConfigurationError):
        return EndpointError(f"Cannot use {model}: {said}.")
    if isinstance(error, lm.LMUnsupportedModelError) or error.status == 404:
        return UnknownModelError(
            f"Unknown model {model!r} at {place} ({said}). Check the name, and that any --base-url ends in /v1."
        )
    if isinstance(error, lm.ContextWindowExceededError) or _OVERFLOW.search(said):
        return WindowError(f"The prompt is too long for {model} ({said}). Set --context-window to its real window.")
    kind = RefusedError if error.status in (400, 422) else ModelError
    return kind(f"The call to {model} at {place} failed: {said}.")
