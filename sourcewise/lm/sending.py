"""Sending a stage's prompt to any DSPy model, in the form that lets its provider cache the source."""

import time
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import dspy
from dspy.adapters import Prompt
from dspy.clients.engines import StreamingEngine
from dspy.lm15 import CacheConfig, Request, Response
from dspy.utils.exceptions import LMError

from sourcewise.core.errors import SourcewiseError
from sourcewise.lm.context import BYPASS_CACHE, RELAY
from sourcewise.lm.engine import Engine, forget_call
from sourcewise.lm.faults import explain
from sourcewise.lm.halting import fatal
from sourcewise.lm.metering import record_call
from sourcewise.lm.prices import listed_price
from sourcewise.lm.private_api import build_request
from sourcewise.lm.quirks import Quirks, with_opening
from sourcewise.lm.tokens import provider_of

SHORTEST_CACHED_CHARACTERS = 3000
"""Providers cache no prefix under about a thousand tokens."""
_quirks: WeakKeyDictionary[Any, Quirks] = WeakKeyDictionary()


class Sender:
    """The requests of one call of a stage."""

    def __init__(self, lm: Any) -> None:
        self._lm = lm
        self._sent: list[tuple[Request, Any]] = []

    def send(self, prompt: Prompt, source: str, options: dict[str, Any]) -> Response:
        """`source` is what the prompt's system text starts with."""
        lm, request = self._lm, build_request(self._lm, prompt, options)
        if _provider(lm) == "anthropic" and len(source) >= SHORTEST_CACHED_CHARACTERS:
            request = _with_the_source_marked(request, source)
        try:
            if isinstance(lm.engine, Engine):  # which adapts to its server, and counts its own calls
                return self._call(request, options.get("rollout_id"))
            started = time.monotonic()
            response = _quirks.setdefault(lm, Quirks()).send(
                request, lambda each: self._call(each, options.get("rollout_id"))
            )
        except SourcewiseError:
            raise
        except LMError as error:
            if isinstance(cause := error.__cause__, SourcewiseError):
                raise fatal(cause) if cause.ends_run else cause from None
            raise explain(error, lm.model, "the model's server", "the key given to dspy.LM") from None
        record_call(response, time.monotonic() - started, None if lm.kwargs.get("api_base") else listed_price(lm.model))
        return response

    def forget(self) -> None:
        """Drop every reply so far from the cache."""
        for request, rollout_id in self._sent:
            forget_call(self._lm, request, rollout_id)

    def _call(self, request: Request, rollout_id: Any) -> Response:
        self._sent.append((request, rollout_id))
        if BYPASS_CACHE.get():
            forget_call(self._lm, request, rollout_id)
        relay = RELAY.get()
        can_stream = isinstance(
            self._lm.engine, str | StreamingEngine
        )  # our own backends write to the relay themselves
        with dspy.context(send_stream=relay.restarted() if relay and can_stream else None):
            return self._lm(request, rollout_id=rollout_id)


def is_cached_behind_the_schema(lm: Any, source: str) -> bool:
    """Whether the provider would cache this source, but only for as long as the reply's schema stays the same."""
    return len(source) >= SHORTEST_CACHED_CHARACTERS and _provider(lm) in ("openai", "azure", "anthropic")


def _provider(lm: Any) -> str | None:
    return lm.engine.backend.provider if isinstance(lm.engine, Engine) else provider_of(lm.model)


def _with_the_source_marked(request: Request, source: str) -> Request:
    """Anthropic caches up to a marked block. With the source alone in it, every stage shares that cache."""
    instructions = request.system.removeprefix(source).strip()
    config = replace(request.config, cache=request.config.cache or CacheConfig(prefix="stable"))
    return with_opening(replace(request, system=source, config=config), instructions)
