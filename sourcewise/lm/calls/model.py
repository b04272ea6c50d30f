"""The door to any model. Only this file asks whether a `dspy.LM` is one of ours or the user's own.

One of ours holds its engine, and the user's own is put behind one:

    ours:    dspy.LM -> Engine -> Backend -> the server
    theirs:             Engine -> UserBackend -> dspy.LM -> the server

Either way a call passes one `Engine`, and one `dspy.LM` with its settings, callbacks and history.
"""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import dspy
from dspy.adapters import Prompt
from dspy.lm15 import CacheConfig, Request, Response
from dspy.utils.exceptions import LMError

from sourcewise.core.errors import SourcewiseError
from sourcewise.lm.backends.user import UserBackend
from sourcewise.lm.calls.engine import Engine
from sourcewise.lm.calls.limits import Budget
from sourcewise.lm.calls.quirks import with_opening
from sourcewise.lm.context import CALL_OPTIONS
from sourcewise.lm.halting import escalated
from sourcewise.lm.private_api import build_request

SHORTEST_CACHED_CHARACTERS = 3000
"""Providers cache no prefix under about a thousand tokens."""
MOST_MODELS_REMEMBERED = 32
_CACHE_BEHIND_THE_SCHEMA = ("openai", "azure", "anthropic")
_adapting = threading.Lock()


def engine_of(lm: Any) -> Engine:
    """Return the engine that a model's calls pass. Its backend tells all that is known of the model."""
    engine, _ = _adapt(lm)
    return engine


def _adapt(lm: Any) -> tuple[Engine, Callable[[Request], Response]]:
    """Return a model's engine, and the function at which a request starts."""
    if isinstance(lm.engine, Engine):
        return lm.engine, lm
    with _adapting:
        engine = _engine_around(lm, lm.model, lm.kwargs.get("api_base"))
    return engine, engine.complete


@lru_cache(maxsize=MOST_MODELS_REMEMBERED)
def _engine_around(lm: Any, _name: str, _address: str | None) -> Engine:
    """Return an engine for the user's own model, and a new one once that has another name or address."""
    return Engine(UserBackend(lm), Budget(), cache=False)


class Sender:
    """Sends the requests of one call of a stage, in the form that lets the provider cache the source."""

    def __init__(self, lm: Any) -> None:
        self._lm = lm
        self.engine, self._complete = _adapt(lm)
        self._sent: list[Request] = []

    def send(self, prompt: Prompt, source: str, options: dict[str, Any]) -> Response:
        """Return the model's reply. `source` is what the prompt's system text starts with."""
        backend = self.engine.backend
        request = build_request(self._lm, prompt, options)
        if backend.provider == "anthropic" and len(source) >= SHORTEST_CACHED_CHARACTERS:
            request = _with_the_source_marked(request, source)
        try:
            request = backend.prepare(request, options.get("rollout_id"))
            self._sent.append(request)
            if CALL_OPTIONS.get().bypass_cache:
                self.engine.forget(request)
            # Backends forward a stream themselves.
            with dspy.context(send_stream=None), CALL_OPTIONS.update(wants_log_probabilities=True):
                return self._complete(request)
        except SourcewiseError as error:
            raise escalated(error) from None
        except LMError as error:
            raise escalated(backend.explain(error)) from None

    def forget(self) -> None:
        """Drop every reply so far from the cache."""
        for request in self._sent:
            self.engine.forget(request)

    def is_cached_behind_the_schema(self, source: str) -> bool:
        """Whether the provider would cache this source, but only for as long as the reply's schema stays the same."""
        return len(source) >= SHORTEST_CACHED_CHARACTERS and self.engine.backend.provider in _CACHE_BEHIND_THE_SCHEMA


def _with_the_source_marked(request: Request, source: str) -> Request:
    """Leave the source alone in the block up to which Anthropic caches, so that every stage shares that cache."""
    instructions = request.system.removeprefix(source).strip()
    config = replace(request.config, cache=request.config.cache or CacheConfig(prefix="stable"))
    return with_opening(replace(request, system=source, config=config), instructions)
