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
from sourcewise.core.files import digest
from sourcewise.lm.backends.catalogue import listed_price, provider_of
from sourcewise.lm.backends.routed import endpoint_of, notify_assumed_window
from sourcewise.lm.calls.engine import Engine, forget_call
from sourcewise.lm.calls.limits import call_slot
from sourcewise.lm.calls.quirks import Quirks, with_opening
from sourcewise.lm.context import BYPASS_CACHE, CONTEXT_WINDOW, RELAY, RUN
from sourcewise.lm.faults import explain
from sourcewise.lm.halting import escalated
from sourcewise.lm.http.payloads import check_ending
from sourcewise.lm.metering import record_call
from sourcewise.lm.private_api import build_request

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
        lm = self._lm
        request = build_request(lm, prompt, options)
        if _provider(lm) == "anthropic" and len(source) >= SHORTEST_CACHED_CHARACTERS:
            request = _with_the_source_marked(request, source)
        try:
            if isinstance(lm.engine, Engine):  # which adapts to its server, and counts its own calls
                return self._call(request, options.get("rollout_id"))
            return self._send_to_own_model(request, options.get("rollout_id"))
        except SourcewiseError as error:
            raise escalated(error) from None
        except LMError as error:
            failure = error.__cause__
            if not isinstance(failure, SourcewiseError):
                key = str(lm.kwargs.get("api_key") or "")
                failure = explain(error, lm.model, "the model's server", "the key given to dspy.LM", key)
            raise escalated(failure) from None

    def forget(self) -> None:
        """Drop every reply so far from the cache."""
        for request, rollout_id in self._sent:
            forget_call(self._lm, request, rollout_id)

    def _send_to_own_model(self, request: Request, rollout_id: Any) -> Response:
        """Send to a `dspy.LM` that the user made, with its own cache and retries."""
        lm = self._lm
        endpoint = endpoint_of(lm)
        endpoint.prepare()
        if isinstance(lm.engine, str) and not CONTEXT_WINDOW.get() and not endpoint.known_window:
            setting = "dspy.configure(context_window=N)"
            notify_assumed_window(lm.model, "The model's server", endpoint.assumed_window, setting)
        if endpoint.stores_by_default and request.config.store is None:
            request = replace(request, config=replace(request.config, store=False))
        rollout_id = _scoped_rollout(lm, rollout_id)
        with call_slot(lm):
            started = time.monotonic()
            response = _quirks.setdefault(lm, Quirks()).send(request, lambda each: self._call_whole(each, rollout_id))
        price = None if lm.kwargs.get("api_base") else listed_price(lm.model)
        record_call(response, time.monotonic() - started, price)
        return response

    def _call_whole(self, request: Request, rollout_id: Any, *, may_repeat: bool = True) -> Response:
        """Ask once more for a broken reply that came past our transport: from DSPy's cache, or through LiteLLM."""
        response = self._call(request, rollout_id)
        try:
            check_ending(response.provider_data or {})
        except LMError:
            forget_call(self._lm, request, rollout_id)
            if not may_repeat:
                raise
            return self._call_whole(request, rollout_id, may_repeat=False)
        return response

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


def _scoped_rollout(lm: Any, rollout_id: Any) -> Any:
    """Return a rollout id that adds what the keys of DSPy's cache lack: the address, and the weights or the run."""
    if not lm.cache:
        return rollout_id
    endpoint = endpoint_of(lm)
    run = RUN.get()
    scope = [endpoint.address, endpoint.fingerprint.declared() or (run and run.token)]
    if not any(scope):
        return rollout_id
    return digest([rollout_id, lm.kwargs.get("rollout_id"), *scope])


def _provider(lm: Any) -> str | None:
    return lm.engine.backend.provider if isinstance(lm.engine, Engine) else provider_of(lm.model)


def _with_the_source_marked(request: Request, source: str) -> Request:
    """Anthropic caches up to a marked block. With the source alone in it, every stage shares that cache."""
    instructions = request.system.removeprefix(source).strip()
    config = replace(request.config, cache=request.config.cache or CacheConfig(prefix="stable"))
    return with_opening(replace(request, system=source, config=config), instructions)
