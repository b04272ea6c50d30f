"""Adapting, once, to what a server refuses: a parameter, a schema keyword or the system role."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple

from dspy.lm15 import Message, Request, Response, TextPart, ThinkingPart
from dspy.utils.exceptions import LMError

from sourcewise.lm.calls.replies import text_of
from sourcewise.lm.faults import names_log_probabilities

TOKENS_FOR_THINKING = 16_000
"""Hosted models may think before they reply, and are charged only for what they write."""
# llama.cpp reports a template's refusal with status 500.
_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY, HTTPStatus.INTERNAL_SERVER_ERROR)


def with_opening(request: Request, text: str) -> Request:
    """Return the request with `text` at the start of its first turn."""
    first, *rest = request.messages
    said = "".join(part.text for part in first.parts if isinstance(part, TextPart))
    return replace(request, messages=(Message.user(f"{text}\n\n{said}"), *rest))


def _with_config(request: Request, **changes: Any) -> Request:
    return replace(request, config=replace(request.config, **changes))


def _with_max_completion_tokens(request: Request) -> Request:
    limit = request.config.max_tokens
    if not limit:
        return request
    extensions = {**(request.config.extensions or {}), "max_completion_tokens": limit}
    return _with_config(request, max_tokens=None, extensions=extensions)


def _without_keyword(keyword: str, request: Request) -> Request:
    def pruned(node: Any) -> Any:
        if isinstance(node, list):
            return [pruned(item) for item in node]
        if isinstance(node, dict):
            return {key: pruned(item) for key, item in node.items() if key != keyword}
        return node

    return _with_config(request, response_format=pruned(request.config.response_format))


def _without_system_role(request: Request) -> Request:
    if not request.system:
        return request
    return with_opening(replace(request, system=None), request.system)


class Remedy(NamedTuple):
    """A change to requests, and the words of the refusal that calls for it. Servers give these no code."""

    pattern: str
    change: Callable[[Request], Request]
    is_sign_of_thinking: bool = False


_MAX_TOKENS = r"\bmax_completion_tokens\b.{0,3} instead|(unsupported|unknown|unrecognized)\D{0,30}\bmax_tokens"
_OF_A_PARAMETER = r"(?is)\A(?=.*(?:param|support|allow|permit|unknown|unrecognized|extra|deprecated|only|must|cannot))"
_SYSTEM_ROLE = r"system (role|message|prompt|instruction)|support 'system'|roles must alternate|developer instruction"
_REMEDIES = (
    Remedy(_MAX_TOKENS, _with_max_completion_tokens, is_sign_of_thinking=True),
    Remedy(rf"{_OF_A_PARAMETER}.*\btemperature\b", partial(_with_config, temperature=None), is_sign_of_thinking=True),
    Remedy(rf"{_OF_A_PARAMETER}.*\bstore\b", partial(_with_config, store=None)),
    Remedy(rf"{_OF_A_PARAMETER}.*\bseed\b", partial(_with_config, seed=None)),
    Remedy(r"\bmax_?Items\b", partial(_without_keyword, "maxItems")),
    Remedy(r"\bmin_?Items\b", partial(_without_keyword, "minItems")),
    Remedy(_SYSTEM_ROLE, _without_system_role),
)


class Quirks:
    """What one model's server has refused so far, and whether the model turned out to think before it replies."""

    def __init__(self) -> None:
        self.refuses_schemas = False
        self.takes_log_probabilities: bool | None = None
        """Whether a request may ask for them; None until one has shown that."""
        self._remedies: set[Remedy] = set()
        self._thinks = False

    def send(self, request: Request, send: Callable[[Request], Response], most_reply_tokens: int | None) -> Response:
        """Send a request, and send it again for as long as the server's answer teaches a change to it.

        The limit on a thinking model's reply is raised up to `most_reply_tokens`, and without that never.
        """
        while True:
            sent = self.adapted(request, most_reply_tokens)
            try:
                response = send(sent)
            except LMError as error:
                self._learn_from(error, sent)
                if self.adapted(request, most_reply_tokens) == sent:
                    raise
            else:
                if _ran_out_while_thinking(response):
                    self._thinks = True
                if response.finish_reason != "length" or self.adapted(request, most_reply_tokens) == sent:
                    return response

    def adapted(self, request: Request, most_reply_tokens: int | None = None) -> Request:
        """Return the request with every change that has been learned."""
        limit = request.config.max_tokens
        if self._thinks and most_reply_tokens and limit:
            request = _with_config(request, max_tokens=max(limit, min(most_reply_tokens, TOKENS_FOR_THINKING)))
        for remedy in _REMEDIES:
            if remedy in self._remedies:
                request = remedy.change(request)
        return request

    def _learn_from(self, error: LMError, sent: Request) -> None:
        if error.status not in _REFUSALS:
            return
        # Such a refusal may quote the whole request, or list the parameters that are allowed.
        if sent.config.logprobs is not None and names_log_probabilities(error):
            return
        for remedy in _REMEDIES:
            if re.search(remedy.pattern, str(error), re.IGNORECASE) and remedy.change(sent) != sent:
                self._remedies.add(remedy)
                if remedy.is_sign_of_thinking:
                    self._thinks = True


def _ran_out_while_thinking(response: Response) -> bool:
    if response.finish_reason != "length":
        return False
    if response.usage.reasoning_tokens or any(isinstance(part, ThinkingPart) for part in response.message.parts):
        return True
    text = text_of(response).strip()
    return not text or text.startswith("<think>") or "</think>" in text
