"""Reading what DSPy drops from a server's reply: how it really ended, and the details of an error.

DSPy takes any finish reason that it does not know for `stop`, and any error inside a 200 for a failure of the server.
"""

import json
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from dspy.utils.exceptions import LMServerError

from sourcewise.lm.calls.replies import CUT_OFF
from sourcewise.lm.errors import CutReplyError, ModerationError
from sourcewise.lm.faults import MODERATION_CODE
from sourcewise.lm.private_api import map_http_error

_WHOLE = {"stop", "end", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed", "normal"}
_TOO_LONG = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
_BLOCKED = {"content_filter", "content_filtered", "guardrail_intervened", "refusal", "sensitive"}
_BLOCKED_BY_GEMINI = {"safety", "recitation", "blocklist", "prohibited_content", "spii", "language"}
# Each API's field, with the reasons that need no help from us.
_UNDERSTOOD = {
    "finish_reason": {"length", "content_filter", "tool_calls", "function_call"},
    "stop_reason": {"max_tokens", "model_context_window_exceeded", "refusal", "tool_use"},
    "finishReason": {"max_tokens", "safety", "recitation", "blocklist", "prohibited_content", "spii"},
    "done_reason": {"length"},
    "status": {"max_output_tokens", "content_filter", "queued", "in_progress"},
}


def check_payload(payload: Any, status: int = HTTPStatus.OK, retry_after: float | None = None) -> None:
    """Raise the error that a reply's JSON, or one event of a stream, amounts to, where DSPy would misread it."""
    if not isinstance(payload, dict):
        return
    for part in (payload, _first(payload, "choices")):
        if isinstance(part.get("error"), dict):
            _check_error(part["error"], status, retry_after)
    blocked_for = _part(payload, "promptFeedback").get("blockReason")
    if blocked_for:
        raise ModerationError(f"Gemini blocked this request ({blocked_for}).")
    if status < HTTPStatus.BAD_REQUEST and not payload.get("error"):
        check_ending(payload)


def check_ending(payload: dict[str, Any]) -> None:
    """Raise an error if the reply stopped for a reason that does not mean its end. An unknown reason does not."""
    for field, given in _finish_reasons(payload).items():
        reason = str(given or "stop").lower()
        if reason in _WHOLE or reason in _UNDERSTOOD[field]:
            continue
        if reason in _TOO_LONG:
            raise CutReplyError(CUT_OFF)
        if reason in _BLOCKED or reason in _BLOCKED_BY_GEMINI:
            raise ModerationError(f"The provider stopped the reply ({reason}), so it was not used.")
        raise LMServerError(f"The server broke off its reply ({reason}), so it was not used")


def _finish_reasons(payload: dict[str, Any]) -> dict[str, Any]:
    """Return the reason as OpenAI's chat, Anthropic, Gemini, Ollama and OpenAI's responses give it."""
    reasons = {
        "finish_reason": _first(payload, "choices").get("finish_reason"),
        "stop_reason": payload.get("stop_reason") or _part(payload, "delta").get("stop_reason"),
        "finishReason": _first(payload, "candidates").get("finishReason"),
        "done_reason": payload.get("done_reason"),
    }
    if payload.get("done") is False:
        reasons["done_reason"] = "not done"
    response = _part(payload, "response") or payload
    if "output" in response:
        reasons["status"] = _part(response, "incomplete_details").get("reason") or response.get("status")
    return reasons


def _check_error(error: dict[str, Any], http_status: int, retry_after: float | None) -> None:
    """Raise a body's error with its true status, reason and time to wait, which OpenRouter and Google put inside it."""
    metadata = _part(error, "metadata")
    delay = _google_retry_delay(error)
    status = http_status
    if http_status < HTTPStatus.BAD_REQUEST and str(error.get("code")).isdecimal():
        status = int(error["code"])
    if not 400 <= status < 600 or (status == http_status and not metadata and not delay):
        return
    said = [error.get("message"), _upstream_message(metadata.get("raw")), metadata.get("reasons")]
    message = " ".join(": ".join(str(part) for part in said if part).split())
    # A 403 about the key itself names no provider, reason or pattern.
    is_blocked = status == HTTPStatus.FORBIDDEN and bool(metadata.keys() & {"raw", "reasons", "patterns"})
    code = MODERATION_CODE if is_blocked else metadata.get("error_type")
    raise map_http_error(status, message, provider_code=code, retry_after=delay or retry_after)


def _upstream_message(raw: Any) -> Any:
    """Return the message in the error that a gateway got from its provider, or else all of that error."""
    with suppress(ValueError, LookupError, TypeError):
        body = json.loads(raw) if isinstance(raw, str) else raw
        return body["error"]["message"]
    return raw


def _google_retry_delay(error: dict[str, Any]) -> float | None:
    with suppress(ValueError, TypeError, AttributeError):
        for detail in error.get("details") or ():
            if "retryDelay" in detail:
                return float(detail["retryDelay"].removesuffix("s"))
    return None


def _part(payload: dict[str, Any], name: str) -> dict[str, Any]:
    value = payload.get(name)
    return value if isinstance(value, dict) else {}


def _first(payload: dict[str, Any], name: str) -> dict[str, Any]:
    items = payload.get(name)
    if isinstance(items, list) and items and isinstance(items[0], dict):
        return items[0]
    return {}
