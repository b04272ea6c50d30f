"""Turning a provider's failure into one message with a remedy, and deciding whether to try again."""

import re
from http import HTTPStatus

from dspy.utils import exceptions as lm

from sourcewise.core.errors import SourcewiseError
from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, one_line, printable
from sourcewise.lm.errors import (
    EndpointError,
    ModelError,
    ModerationError,
    RefusedError,
    UnavailableError,
    UnknownModelError,
    WindowError,
)

MODERATION_CODE = "content_policy_violation"
LONGEST_QUOTE = 300
_MODERATION_CODES = (MODERATION_CODE, "content_filter", "invalid_prompt", "moderation_blocked")
_BUSY_STATUSES = (429, 503, 529)
_BUSY_CODES = ("overloaded_error", "server_is_overloaded")
# Providers give these failures no status or code of their own, so only their words tell.
_OVERFLOW = re.compile(
    r"context (size|length|window)|maximum context|too many (input )?tokens|(prompt|input) is too long", re.IGNORECASE
)
_LOG_PROBABILITIES = re.compile(r"log[ _-]?prob", re.IGNORECASE)
_TOO_LARGE = re.compile(r"request too large", re.IGNORECASE)
_TOKEN_LIMIT = re.compile(r"(?:\bLimit|maximum context length is) (\d+)")
_NO_CONNECTION = re.compile(r"refused|resolve|name or service|unreachable|connect(ing)? (to|failed|timed)|certif", re.I)
_OUT_OF_CREDIT = re.compile(
    r"credit balance|insufficient[ _](quota|credits|balance|funds)|API usage limits"
    r"|(billing hard|spend(ing)?|key) (limit|cap)\b",
    re.IGNORECASE,
)


def is_outage(error: BaseException) -> bool:
    """Whether the same question may be answered later. It also judges the errors that DSPy itself raises."""
    if isinstance(error, SourcewiseError):
        return error.is_outage
    return isinstance(error, lm.LMError) and explain(error, "", "", "").is_outage


def is_transient(error: lm.LMError) -> bool:
    """Whether the same request might succeed a little later."""
    is_garbled = type(error) is lm.LMProviderError and (error.status or 200) < 300
    kinds = (lm.LMServerError, lm.LMTimeoutError, lm.LMTransportError, lm.LMStreamAssemblyError, lm.LMUnexpectedError)
    return is_garbled or is_busy(error) or isinstance(error, kinds)


def is_crash(error: lm.LMError) -> bool:
    """Whether the server broke down or hung up over this request, or its reply could not be read."""
    if is_busy(error) or is_unreachable(error) or isinstance(error, lm.LMTimeoutError):
        return False
    return is_transient(error)


def names_log_probabilities(error: lm.LMError) -> bool:
    """Whether the failure's message speaks of log-probabilities."""
    return bool(_LOG_PROBABILITIES.search(str(error)))


def is_busy(error: lm.LMError) -> bool:
    """Whether it is a rate limit or an overload, which waiting cures."""
    if _is_too_large(error) or _is_out_of_credit(error):
        return False
    # OpenRouter answers 402, with a time to wait, while the calls in flight hold all of the credit.
    statuses = (*_BUSY_STATUSES, HTTPStatus.PAYMENT_REQUIRED)
    return error.status in statuses or error.provider_code in _BUSY_CODES or isinstance(error, lm.LMRateLimitError)


def is_unreachable(error: lm.LMError) -> bool:
    """Whether no connection to the server could be made."""
    return isinstance(error, lm.LMTransportError) and bool(_NO_CONNECTION.search(str(error)))


def explain(error: lm.LMError, model: str, place: str, key_name: str, key: str = "") -> ModelError:
    """Return our own error for one of DSPy's. `key` is hidden in it, as are the keys in the environment."""
    first_paragraph = printable(str(error.message)).split("\n\n")[0]
    said = clip(one_line(redact(first_paragraph, key)), LONGEST_QUOTE).rstrip(".")
    if is_unreachable(error):
        return EndpointError(f"Cannot reach {place} ({said}). Check the address, and that {model} is running there.")
    # This comes before the test for a long prompt: a limit on tokens a minute is worded like one.
    if is_busy(error):
        return UnavailableError(f"{model} is rate-limited or overloaded ({said}). Try later, or with fewer --threads.")
    if _is_out_of_credit(error):
        return EndpointError(f"Cannot use {model}: {said}.")
    if error.provider_code in _MODERATION_CODES:
        return ModerationError(f"{place} blocked this request: {said}.")
    if isinstance(error, lm.LMAuthError):
        return EndpointError(f"The key was refused by {place} (HTTP {error.status}: {said}). Check {key_name}.")
    if isinstance(error, lm.LMConfigurationError):
        return EndpointError(f"Cannot use {model}: {said}.")
    if isinstance(error, lm.LMUnsupportedModelError) or error.status == HTTPStatus.NOT_FOUND:
        return UnknownModelError(
            f"Unknown model {model!r} at {place} ({said}). Check the name, and that any --base-url ends in /v1. "
            'A dspy.LM on a server with no /responses needs model_type="chat".'
        )
    if isinstance(error, lm.ContextWindowExceededError) or _is_too_large(error) or _OVERFLOW.search(said):
        limit = _TOKEN_LIMIT.search(first_paragraph)
        window = f"{limit[1]} or less" if limit else "its real window"
        return WindowError(f"The prompt is too long for {model} ({said}). Set --context-window to {window}.")
    status = f" (HTTP {error.status})" if error.status else ""
    failed = f"The call to {model} at {place} failed: {said}{status}."
    if is_transient(error):
        return UnavailableError(failed)
    if isinstance(error, lm.LMInvalidRequestError | lm.LMUnsupportedFeatureError) or 400 <= (error.status or 0) < 500:
        return RefusedError(failed)
    return ModelError(failed)


def _is_too_large(error: lm.LMError) -> bool:
    """Whether this one request is past a limit on size, or on tokens a minute. No wait would let it through."""
    return error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or bool(_TOO_LARGE.search(str(error)))


def _is_out_of_credit(error: lm.LMError) -> bool:
    if error.status == HTTPStatus.PAYMENT_REQUIRED:
        return not error.retry_after
    return isinstance(error, lm.LMBillingError) or bool(_OUT_OF_CREDIT.search(str(error)))
