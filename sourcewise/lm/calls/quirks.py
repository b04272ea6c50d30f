"""Adapting, once, to what a server refuses: a parameter, a schema keyword or the system role."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from dspy.lm15 import Message, Request, Response, TextPart, ThinkingPart
from dspy.utils.exceptions import LMError

from sourcewise.lm.calls.replies import text_of

# Hosted models may think before they reply, and are charged only for what they write.
ROOM_FOR_THINKING = 16_000
Change = Callable[[Request], Request]


def _with_config(request: Request, **changes: Any) -> Request:
    return replace(request, config=replace(request.config, **changes))


def _as_completion_tokens(request: Request) -> Request:
    if not (limit := request.config.max_tokens):
        return request
    extensions = {**(request.config.extensions or {}), "max_completion_tokens": limit}
    return _with_config(request, max_tokens=None, extensions=extensions)


def _without_keyword(keyword: str, request: Request) -> Request:
    def pruned(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(pruned, node))
        return {key: pruned(item) for key, item in node.items() if key != keyword} if isinstance(node, dict) else node

    return _with_config(request, response_format=pruned(request.config.response_format))


def without_system(request: Request) -> Request:
    """The system text at the start of the first turn."""
    return with_opening(replace(request, system=None), request.system) if request.system else request


def with_opening(request: Request, text: str) -> Request:
    first, *rest = request.messages
    said = "".join(part.text for part in first.parts if isinstance(part, TextPart))
    return replace(request, messages=(Message.user(f"{text}\n\n{said}"), *rest))


_MAX_TOKENS = r"\bmax_completion_tokens\b.{0,3} instead|(unsupported|unknown|unrecognized)\D{0,30}\bmax_tokens"
_OF_A_PARAMETER = r"(?is)\A(?=.*(?:param|support|allow|permit|unknown|unrecognized|extra|deprecated|only|must|cannot))"
_TEMPERATURE = rf"{_OF_A_PARAMETER}.*\btemperature\b"
_SYSTEM_ROLE = r"system (role|message|prompt|instruction)|support 'system'|roles must alternate|developer instruction"
# What an error names, and the change that answers it.
_REMEDIES: dict[str, Change] = {
    _MAX_TOKENS: _as_completion_tokens,
    _TEMPERATURE: partial(_with_config, temperature=None),
    rf"{_OF_A_PARAMETER}.*\bstore\b": partial(_with_config, store=None),
    r"\bmax_?Items\b": partial(_without_keyword, "maxItems"),
    r"\bmin_?Items\b": partial(_without_keyword, "minItems"),
    _SYSTEM_ROLE: without_system,
}
_SIGNS_OF_THINKING = (_MAX_TOKENS, _TEMPERATURE)


class Quirks:
    """What one model's server has refused so far, and whether the model turned out to think before it replies."""

    def __init__(self) -> None:
        self._refused: set[str] = set()
        self._thinks = False

    def send(self, request: Request, send: Callable[[Request], Response], room: int | None = None) -> Response:
        """`room` is what the window leaves for the reply; without it, the limit on the reply is never raised."""
        while True:
            sent = self._adapted(request, room)
            try:
                response = send(sent)
            except LMError as error:
                self._learn_from(error, sent)
                if self._adapted(request, room) == sent:
                    raise
            else:
                self._thinks |= _ran_out_while_thinking(response)
                if response.finish_reason != "length" or self._adapted(request, room) == sent:
                    return response

    def _adapted(self, request: Request, room: int | None) -> Request:
        if self._thinks and room and (limit := request.config.max_tokens):
            request = _with_config(request, max_tokens=max(limit, min(room, ROOM_FOR_THINKING)))
        for pattern, change in _REMEDIES.items():
            request = change(request) if pattern in self._refused else request
        return request

    def _learn_from(self, error: LMError, sent: Request) -> None:
        """llama.cpp reports a template's refusal with status 500."""
        for pattern, change in _REMEDIES.items() if error.status in (400, 422, 500) else ():
            if re.search(pattern, str(error), re.IGNORECASE) and change(sent) != sent:
                self._refused.add(pattern)
                self._thinks |= pattern in _SIGNS_OF_THINKING


def _ran_out_while_thinking(response: Response) -> bool:
    text = text_of(response).strip()
    has_thought = response.usage.reasoning_tokens or any(
        isinstance(part, ThinkingPart) for part in response.message.parts
    )
    return response.finish_reason == "length" and bool(
        has_thought or not text or text.startswith("<think>") or "</think>" in text
    )
