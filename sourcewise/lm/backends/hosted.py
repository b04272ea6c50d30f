"""Models that DSPy itself routes to a provider or a server."""

from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import dspy
from dspy.lm15 import Request, Response
from dspy.utils.exceptions import LMError

from sourcewise.core.addresses import is_local_url
from sourcewise.core.files import digest
from sourcewise.core.secrets import redact
from sourcewise.lm.backends.base import OLLAMA_WINDOW, PROVIDER_WINDOW, Backend
from sourcewise.lm.backends.catalogue import inferred_window, is_snapshot, listed_price, listed_window, provider_of
from sourcewise.lm.backends.probes import ServerProbe, window_in
from sourcewise.lm.context import LISTENERS
from sourcewise.lm.errors import UnknownModelError
from sourcewise.lm.http.clients import JsonClient
from sourcewise.lm.http.payloads import check_ending
from sourcewise.lm.http.transport import Transport, exempt_from_proxy
from sourcewise.lm.private_api import error_boundary, models_request, native_client, route_of, set_transport

OPENAI_URL = "https://api.openai.com/v1"
OPENAI_ROUTES = ("openai", "openai-chat")
_SERVER_ROUTES = ("vllm", "sglang", "ollama", "lmstudio")


class RoutedBackend(Backend):
    """What can be found out about the provider or the server behind a `dspy.LM`."""

    def __init__(self, lm: Any, window: int | None) -> None:
        super().__init__(lm.model, window)
        self._lm = lm
        self._route = route_of(lm)
        self.provider = provider_of(lm.model)
        is_like_openai = self._route.provider in OPENAI_ROUTES and bool(self._route.address)
        self.is_self_hosted = is_like_openai or self._route.provider in _SERVER_ROUTES
        if not self.is_self_hosted and not self._route.has_custom_engine:
            self.assumed_window = PROVIDER_WINDOW

    @cached_property
    def offers_log_probabilities(self) -> bool:  # type: ignore[override]
        """Whether DSPy knows the provider to take that parameter. Providers refuse it of a model that thinks."""
        if self._lm.kwargs.get("logprobs") is False:
            return False
        if self.reasons and self._route.provider not in _SERVER_ROUTES:
            return False
        return "logprobs" in self._lm.supported_params

    @property
    def is_at_hand(self) -> bool:
        return self.is_self_hosted and is_local_url(self._route.address or "")

    @property
    def host_given_the_openai_key(self) -> str | None:
        if self._route.provider in OPENAI_ROUTES and not self._lm.kwargs.get("api_key"):
            return urlsplit(self._route.address or OPENAI_URL).netloc
        return None

    @property
    def stated_window(self) -> int | None:
        if self.given_window:
            return self.given_window
        if self.model.startswith("ollama"):
            return OLLAMA_WINDOW
        if self.is_self_hosted:
            return listed_window(self.model)
        return listed_window(self.model) or inferred_window(self.model)

    def _use_our_transport(self) -> None:
        """Have the model's next call go through our transport, or at least past any proxy if it is local."""
        with error_boundary(self.model):
            has_ours = set_transport(self._lm, Transport)
        if not has_ours and self._route.address:
            exempt_from_proxy(self._route.address)

    @cached_property
    def _probe(self) -> ServerProbe | None:
        if self.is_self_hosted and self._route.is_native:
            with suppress(LMError), error_boundary(self.model):
                url, headers = models_request(self._lm)
                return ServerProbe(url.removesuffix("/models"), self._route.name, JsonClient(headers))
        return None

    def _ask_for_window(self) -> int | None:
        if not self._probe:
            return listed_window(self.model) or self._window_in_the_providers_list()
        if self._probe.is_ollama:
            return OLLAMA_WINDOW
        return self._probe.window()

    def _window_in_the_providers_list(self) -> int | None:
        if not self._route.lists_models:
            return None
        # A variant such as OpenRouter's `:nitro` is not always listed apart.
        base_name = self._route.name.partition(":")[0]
        with suppress(LMError), error_boundary(self.model, unexpected=True):
            self._use_our_transport()
            entries = {model.id: model.origin.provider_data for model in native_client(self._lm).list_models()}
            return window_in(entries.get(self._route.name) or entries.get(base_name) or {})
        return None

    def _ask_for_parameters(self) -> int | None:
        return self._probe.parameters() if self._probe else None

    def _ask_for_fingerprint(self) -> str | None:
        said = self._probe.fingerprint() if self._probe else None
        # A server, or a deployment on Azure, has whatever name its owner gave it.
        is_named_by_owner = self._route.provider in _SERVER_ROUTES or provider_of(self.model).startswith("azure")
        if said or (is_snapshot(self.model) and not is_named_by_owner):
            return digest([self._route.address, said or self.model])
        return None


class HostedBackend(RoutedBackend):
    """A hosted provider's model, under DSPy's name for it."""

    shares_cache = True

    def __init__(self, model: str, window: int | None, timeout: float) -> None:
        try:
            lm = dspy.LM(model, cache=False, num_retries=0, timeout=timeout)
            self.reasons = bool(lm.supports_reasoning)
        except (ImportError, ValueError, LMError) as error:
            raise UnknownModelError(
                f"Unknown model {model!r}. Name it as PROVIDER/MODEL (openai/, anthropic/, gemini/, ollama_chat/) or "
                "local/REPOSITORY, or add --base-url for your own server. Other providers need `pip install litellm`."
            ) from error
        super().__init__(lm, window)
        self.place = model.partition("/")[0]
        self.price = listed_price(model)

    @cached_property
    def identity(self) -> str:
        return f"{self.model} at {redact(self._route.address or self.place)}"

    def send(self, request: Request) -> Response:
        self._use_our_transport()
        forwarder = LISTENERS.get().forwarder
        # The outer model already reports this call to DSPy's history and callbacks.
        with dspy.context(disable_history=True, usage_tracker=None, callbacks=[], send_stream=forwarder):
            response = self._lm(request)
        # What LiteLLM sends does not pass through our transport.
        check_ending(response.provider_data or {})
        return response
