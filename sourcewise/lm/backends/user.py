"""A `dspy.LM` that the user made. It keeps its own settings, cache, retries, callbacks and history."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import dspy
from dspy.clients.engines import StreamingEngine
from dspy.lm15 import Request, Response
from dspy.utils.exceptions import LMError

from sourcewise.core.files import digest
from sourcewise.core.secrets import redact
from sourcewise.lm.backends.base import SERVER_WINDOW
from sourcewise.lm.backends.catalogue import listed_price
from sourcewise.lm.backends.hosted import OPENAI_ROUTES, RoutedBackend
from sourcewise.lm.context import CALL_OPTIONS, CONTEXT_WINDOW, LISTENERS, RUN
from sourcewise.lm.http.payloads import check_ending
from sourcewise.lm.private_api import evict_from_dspy_cache, is_in_dspy_cache

_ROUTES_THAT_STORE_REQUESTS = (*OPENAI_ROUTES, "azure", "azure-chat")
_ROLLOUT_ID = "rollout_id"
"""The extension of a request that carries its rollout id through the engine. No server sees it."""


class UserBackend(RoutedBackend):
    """The user's own model. A DSPy engine of theirs may offer a `window`, `count_tokens` and `supports_grammar`."""

    place = "the model's server"
    key_name = "the key given to dspy.LM"
    window_setting = "dspy.configure(context_window=N)"
    threads = 1
    is_portable = False
    has_own_settings = True

    def __init__(self, lm: Any) -> None:
        super().__init__(lm, getattr(lm.engine, "window", None))
        self.supports_grammar = getattr(lm.engine, "supports_grammar", False)
        self._count_tokens = getattr(lm.engine, "count_tokens", super().count_tokens)
        if not lm.kwargs.get("api_base"):
            self.price = listed_price(lm.model)

    def prepare(self, request: Request, rollout_id: Any) -> Request:
        """Return the request with its rollout id, and with a provider told not to keep the user's text."""
        config = request.config
        if self._route.is_native and self._route.provider in _ROUTES_THAT_STORE_REQUESTS and config.store is None:
            config = replace(config, store=False)
        extensions = {**(config.extensions or {}), _ROLLOUT_ID: self._scoped(rollout_id)}
        return replace(request, config=replace(config, extensions=extensions))

    def send(self, request: Request) -> Response:
        """Call the model. A broken reply may come past our transport, from DSPy's cache or LiteLLM: ask once more."""
        self._use_our_transport()
        if CALL_OPTIONS.get().bypass_cache:
            self.forget(request)
        response = self._call(request)
        try:
            self._check_ending(request, response)
        except LMError:
            response = self._call(request)
            self._check_ending(request, response)
        return response

    def forget(self, request: Request) -> None:
        if self._lm.cache:
            bare_request, rollout_id = _split_off_the_rollout_id(request)
            evict_from_dspy_cache(self._lm, bare_request, rollout_id)

    def has_cached(self, request: Request) -> bool:
        if not self._lm.cache or CALL_OPTIONS.get().bypass_cache:
            return False
        return is_in_dspy_cache(self._lm, *_split_off_the_rollout_id(request))

    def count_tokens(self, text: str) -> int:
        return int(self._count_tokens(text))

    @cached_property
    def reasons(self) -> bool:  # type: ignore[override]
        """Whether DSPy knows the model to think before it replies."""
        return bool(self._lm.supports_reasoning)

    @property
    def given_window(self) -> int | None:
        window = self._window or CONTEXT_WINDOW.get()
        return int(window) if window else None

    def notify_assumed_window(self) -> None:
        if not self._route.has_custom_engine:
            super().notify_assumed_window()

    @property
    def storage_key(self) -> str:
        return redact(f"{self.model} at {self._lm.kwargs.get('api_base')}")

    def legacy_keys(self) -> list[tuple[str, int]]:
        windows = [self.window, self.stated_window, SERVER_WINDOW]
        return [(self.storage_key, window) for window in windows if window]

    @property
    def _key_to_hide(self) -> str:
        return str(self._lm.kwargs.get("api_key") or "")

    @property
    def _place_in_notices(self) -> str:
        return self.place.capitalize()

    def _call(self, request: Request) -> Response:
        bare_request, rollout_id = _split_off_the_rollout_id(request)
        forwarder = LISTENERS.get().forwarder
        stream = None
        if forwarder and isinstance(self._lm.engine, str | StreamingEngine):
            stream = forwarder.restarted()
        # DSPy's `DummyLM` writes its reply with the adapter in use, which must be one of DSPy's whose replies we read.
        with dspy.context(send_stream=stream, adapter=dspy.ChatAdapter()):
            return self._lm(bare_request, rollout_id=rollout_id)

    def _check_ending(self, request: Request, response: Response) -> None:
        try:
            check_ending(response.provider_data or {})
        except LMError:
            self.forget(request)
            raise

    def _scoped(self, rollout_id: Any) -> Any:
        """Return a rollout id that adds what the keys of DSPy's cache lack: the address, and the weights or the run."""
        if not self._lm.cache:
            return rollout_id
        run = RUN.get()
        weights_or_run = self.fingerprint.declared()
        if run and not weights_or_run:
            weights_or_run = run.token
        if not self._route.address and not weights_or_run:
            return rollout_id
        return digest([rollout_id, self._lm.kwargs.get("rollout_id"), self._route.address, weights_or_run])


def _split_off_the_rollout_id(request: Request) -> tuple[Request, Any]:
    extensions = dict(request.config.extensions or {})
    rollout_id = extensions.pop(_ROLLOUT_ID, None)
    return replace(request, config=replace(request.config, extensions=extensions or None)), rollout_id
