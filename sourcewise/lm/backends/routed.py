"""The provider or server behind a `dspy.LM` that DSPy itself routes: one of ours, or the user's own."""

from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from dspy.utils.exceptions import LMError

from sourcewise.core.files import digest
from sourcewise.core.progress import notify_once
from sourcewise.lm.backends.catalogue import (
    inferred_window,
    is_snapshot,
    listed_window,
    parameters_in_name,
    provider_of,
)
from sourcewise.lm.backends.fingerprints import Fingerprint
from sourcewise.lm.backends.probes import ServerProbe, window_in
from sourcewise.lm.http.clients import JsonClient
from sourcewise.lm.http.transport import Transport, exempt_from_proxy
from sourcewise.lm.private_api import Route, error_boundary, models_request, native_client, route_of, set_transport

SERVER_WINDOW = 8192
"""Assumed of a server that does not say. Some cut a longer prompt without a word."""
PROVIDER_WINDOW = 128_000
"""Assumed of a hosted model that nothing describes. Providers refuse a longer prompt, and never cut it."""
OLLAMA_WINDOW = 4096
"""Ollama's default, which its OpenAI-compatible API cannot raise."""
_SERVERS = ("vllm", "sglang", "ollama", "lmstudio")
_OPENAI = ("openai", "openai-chat")
MOST_ENDPOINTS_REMEMBERED = 32


class Endpoint:
    def __init__(self, lm: Any) -> None:
        self._lm = lm
        self.fingerprint = Fingerprint(lm.model, self._ask_for_fingerprint)

    @cached_property
    def _route(self) -> Route:
        return route_of(self._lm)

    @property
    def address(self) -> str | None:
        """Where calls go, if that is not the provider's usual address."""
        return self._route.address

    def prepare(self) -> None:
        """Have the model's next call go through our transport, or at least past any proxy if it is local."""
        with error_boundary(self._lm.model):
            is_ours = set_transport(self._lm, Transport)
        if not is_ours and self.address:
            exempt_from_proxy(self.address)

    @property
    def stated_window(self) -> int | None:
        """The window as far as the model's name tells."""
        if self._lm.model.startswith("ollama"):
            return OLLAMA_WINDOW
        if self.is_self_hosted:
            return listed_window(self._lm.model)
        return listed_window(self._lm.model) or inferred_window(self._lm.model)

    @cached_property
    def known_window(self) -> int | None:
        """The window that the server or the provider gives, or else the stated one."""
        if self._probe and self._probe.is_ollama:
            return OLLAMA_WINDOW
        if self._probe:
            return self._probe.window() or self.stated_window
        return listed_window(self._lm.model) or self._ask_provider_for_window() or self.stated_window

    @cached_property
    def parameters(self) -> int | None:
        """The number of parameters that the server gives, or else the model's name."""
        served = self._probe.parameters() if self._probe else None
        return served or parameters_in_name(self._lm.model)

    @property
    def assumed_window(self) -> int:
        if self.is_self_hosted or not isinstance(self._lm.engine, str):
            return SERVER_WINDOW
        return PROVIDER_WINDOW

    @property
    def stores_by_default(self) -> bool:
        """Whether the provider keeps a copy of each request unless it is told not to."""
        return self._route.is_native and self._route.provider in (*_OPENAI, "azure", "azure-chat")

    @property
    def is_self_hosted(self) -> bool:
        """Whether it is somebody's own server, and no provider."""
        return self._route.provider in _SERVERS or (self._route.provider in _OPENAI and bool(self.address))

    @cached_property
    def _probe(self) -> ServerProbe | None:
        if self.is_self_hosted and self._route.is_native:
            with suppress(LMError), error_boundary(self._lm.model):
                url, headers = models_request(self._lm)
                return ServerProbe(url.removesuffix("/models"), self._route.name, JsonClient(headers))
        return None

    def _ask_provider_for_window(self) -> int | None:
        if not self._route.lists_models:
            return None
        # A variant such as OpenRouter's `:nitro` is not always listed apart.
        names = (self._route.name, self._route.name.partition(":")[0])
        with suppress(LMError), error_boundary(self._lm.model, unexpected=True):
            self.prepare()
            entries = {each.id: each.origin.provider_data for each in native_client(self._lm).list_models()}
            return window_in(entries.get(names[0]) or entries.get(names[1]) or {})
        return None

    def _ask_for_fingerprint(self) -> str | None:
        said = self._probe.fingerprint() if self._probe else None
        # A server, or a deployment on Azure, has whatever name its owner gave it.
        is_named_by_owner = self._route.provider in _SERVERS or provider_of(self._lm.model).startswith("azure")
        if said or (is_snapshot(self._lm.model) and not is_named_by_owner):
            return digest([self.address, said or self._lm.model])
        return None


def notify_assumed_window(model: str, place: str, window: int, setting: str) -> None:
    notify_once(
        f"window-{digest(f'{model} at {place}')}",
        f"{place} does not say how many tokens {model} takes, so {window:,} are assumed. {setting} sets that.",
    )


def endpoint_of(lm: Any) -> Endpoint:
    """Return the endpoint of a user's own model, with what has been found out about it."""
    return _endpoint(lm, lm.model, lm.kwargs.get("api_base"))


@lru_cache(maxsize=MOST_ENDPOINTS_REMEMBERED)
def _endpoint(lm: Any, *_settings: Any) -> Endpoint:
    return Endpoint(lm)
