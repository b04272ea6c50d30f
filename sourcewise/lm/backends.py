"""The three places where a model runs: in this process, on a server that the user names, or at a provider."""

import os
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import dspy
from dspy.clients.engines.lm15_engine import LM15Engine
from dspy.clients.errors import error_boundary
from dspy.lm15 import Request, Response, RouterConfig, Timeouts
from dspy.utils.exceptions import LMError

from sourcewise.core.secrets import redact
from sourcewise.lm.embedded.server import Server, serve
from sourcewise.lm.embedded.weights import find_weights
from sourcewise.lm.errors import UnknownModelError
from sourcewise.lm.prices import FREE, Price, listed_price
from sourcewise.lm.tokens import DEFAULT_WINDOW, estimate_tokens, listed_window, texts_of

CONNECT_SECONDS = 10
# A CPU may take many minutes over a full window, and there is no network that could hang.
EMBEDDED_TIMEOUT = 3600
_OPENAI_STYLE_PREFIXES = ("openai", "hosted_vllm", "ollama", "ollama_chat")


class Backend(ABC):
    """Sends one request. Caching, retries and budgets are the engine's job."""

    place: str
    """Where the model runs, for messages."""
    key_name = "the provider's API key variable"
    supports_grammar = False
    reasons = False
    price: Price | None = None
    shares_cache = False
    """Whether calls made at once reuse a prefix that an earlier call had the server read."""

    def __init__(self, model: str, window: int | None) -> None:
        self.model = model
        self._window = window

    @property
    def window(self) -> int:
        return self.stated_window

    @cached_property
    def stated_window(self) -> int:
        """The window as far as it is known without starting or asking a server."""
        return self._window or listed_window(self.model)

    @property
    def identity(self) -> str:
        """Differs between any two models that might answer differently."""
        return f"{self.model} at {self.place}"

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    @abstractmethod
    def send(self, request: Request) -> Response: ...


class ServedBackend(Backend):
    """Any server that speaks OpenAI's chat completions."""

    key_name = "OPENAI_API_KEY"

    def __init__(self, model: str, window: int | None, url: str, timeout: float) -> None:
        super().__init__(model, window)
        self.place = redact(url)
        prefix, _, rest = model.partition("/")
        self._served_name = rest if rest and prefix in _OPENAI_STYLE_PREFIXES else model
        self._client = _chat_client(url, os.environ.get(self.key_name, "").strip() or "none", timeout)

    def send(self, request: Request) -> Response:
        response = _chat(self._client, self._served_name, request)
        # llama.cpp and Ollama keep a prefix in one slot, and each of their other slots would read it again.
        said = response.provider_data or {}
        self.shares_cache = "timings" not in said and said.get("system_fingerprint") != "fp_ollama"
        return response


class EmbeddedBackend(Backend):
    place = "the embedded server"
    supports_grammar = True
    price = FREE

    def __init__(self, model: str, window: int | None, *, keeps_prompts: bool) -> None:
        super().__init__(model, window)
        self._keeps_prompts = keeps_prompts

    @cached_property
    def weights(self) -> Path:
        return find_weights(self.model.removeprefix("local/"))

    @property
    def server(self) -> Server:
        return serve(self.weights, self._window or DEFAULT_WINDOW)

    @property
    def window(self) -> int:
        return self.server.window

    @cached_property
    def identity(self) -> str:
        file = self.weights.stat()
        return f"{self.weights.resolve()} {file.st_size} {file.st_mtime_ns}"

    def count_tokens(self, text: str) -> int:
        return self.server.count_tokens(text)

    @cached_property
    def _client(self) -> Any:
        return _chat_client(f"{self.server.url}/v1", self.server.key, EMBEDDED_TIMEOUT)

    def send(self, request: Request) -> Response:
        self.server.prompts.before(texts_of(request)[0] if self._keeps_prompts else "")
        response = _chat(self._client, self.weights.stem, request)
        self.server.prompts.after(response.usage.input_tokens or 0, response.usage.cache_read_tokens or 0)
        return response


class ProviderBackend(Backend):
    """A hosted provider or Ollama, reached by DSPy under DSPy's name for it."""

    def __init__(self, model: str, window: int | None, timeout: float) -> None:
        super().__init__(model, window)
        self.place = model.partition("/")[0]
        self.price = listed_price(model)
        self.shares_cache = not self.place.startswith("ollama")
        try:
            self._lm = dspy.LM(model, cache=False, num_retries=0, timeout=timeout)
            self.reasons = bool(self._lm.supports_reasoning)
        except (ImportError, ValueError, LMError) as error:
            raise UnknownModelError(
                f"Unknown model {model!r}. Name it as PROVIDER/MODEL (openai/, anthropic/, gemini/, ollama_chat/) or "
                "local/REPOSITORY, or add --base-url for your own server. Other providers need `pip install litellm`."
            ) from error

    def send(self, request: Request) -> Response:
        # The outer model already reports this call to DSPy's history and callbacks.
        with dspy.context(disable_history=True, usage_tracker=None, callbacks=[]):
            return self._lm(request)


def _chat_client(url: str, key: str, timeout: float) -> Any:
    timeouts = Timeouts(connect=CONNECT_SECONDS, read=timeout)
    return LM15Engine(RouterConfig(env={}, base_urls={"vllm": url}, api_keys={"vllm": key}, timeouts=timeouts))


def _chat(client: Any, served_name: str, request: Request) -> Response:
    with error_boundary(served_name, unexpected=True):
        return client.complete(replace(request, model=f"vllm:{served_name}"))
