"""Turning a provider's failure into one message with a remedy, and deciding whether to try again."""

import re

from dspy.utils import exceptions as lm

from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, one_line, printable
from sourcewise.lm.errors import EndpointError, ModelError, UnknownModelError, WindowError

_OVERFLOW = re.compile(r"context (size|length|window)|maximum context|too many tokens|prompt is too long", re.I)
_NO_CONNECTION = re.compile(r"refused|resolve|name or service|unreachable|connect(ing)? (to|failed|timed)|certif", re.I)
_NO_SCHEMAS = re.compile(r"response_format|json_schema|structured output", re.IGNORECASE)


def is_passing(error: lm.LMError) -> bool:
    """Whether the same request might succeed a little later."""
    is_garbled = type(error) is lm.LMProviderError and (error.status or 200) < 300
    return is_garbled or isinstance(
        error, lm.LMRateLimitError | lm.LMServerError | lm.LMTimeoutError | lm.LMTransportError | lm.LMUnexpectedError
    )


def is_unreachable(error: lm.LMError) -> bool:
    return isinstance(error, lm.LMTransportError) and bool(_NO_CONNECTION.search(str(error)))


def refuses_schemas(error: Exception) -> bool:
    return isinstance(error, lm.LMError) and bool(_NO_SCHEMAS.search(str(error)))


def explain(error: lm.LMError, model: str, place: str, key_name: str) -> ModelError:
    said = clip(one_line(redact(printable(str(error.message)).split("\n\n")[0])), 200).rstrip(".")
    if is_unreachable(error):
        return EndpointError(f"Cannot reach {place} ({said}). Check that the server is running, and its address.")
    if isinstance(error, lm.LMAuthError):
        return EndpointError(f"The key was refused by {place} (HTTP {error.status}). Check {key_name}.")
    if isinstance(error, lm.LMConfigurationError | lm.LMBillingError):
        return EndpointError(f"Cannot use {model}: {said}.")
    if isinstance(error, lm.LMUnsupportedModelError) or error.status == 404:
        return UnknownModelError(
            f"Unknown model {model!r} at {place} ({said}). Check the name, and that any --base-url ends in /v1."
        )
    if isinstance(error, lm.ContextWindowExceededError) or _OVERFLOW.search(said):
        return WindowError(f"The prompt is too long for {model} ({said}). Set --context-window to its real window.")
    return ModelError(f"The call to {model} at {place} failed: {said}.")
