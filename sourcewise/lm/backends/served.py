"""Any server that speaks OpenAI's chat completions."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from dspy.lm15 import Request, Response

from sourcewise.core.files import digest
from sourcewise.core.progress import notify_once
from sourcewise.core.secrets import redact
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.ollama import OllamaClient
from sourcewise.lm.clients import ChatClient, JsonClient
from sourcewise.lm.tokens import listing

_OPENAI_STYLE_PREFIXES = ("openai", "hosted_vllm", "ollama", "ollama_chat")
# As vLLM, LM Studio, OpenRouter and Groq name it.
_WINDOW_KEYS = ("max_model_len", "loaded_context_length", "context_length", "context_window")


class ServedBackend(Backend):
    key_name = "OPENAI_API_KEY"

    def __init__(self, model: str, window: int | None, url: str, timeout: float, *, may_think: bool = False) -> None:
        super().__init__(model, window)
        self.place, self._url, self._root = redact(url), url, url.removesuffix("/v1")
        prefix, _, rest = model.partition("/")
        self._served_name = rest if rest and prefix in _OPENAI_STYLE_PREFIXES else model
        key = os.environ.get(self.key_name, "").strip()
        self._client, self._http = ChatClient(url, key or "none", timeout), JsonClient(key)
        self._ollama = OllamaClient(self._root, self._served_name, key, timeout, may_think=may_think)
        self._shares_cache = False

    @property
    def window(self) -> int:
        return self._known_window or self.stated_window

    @cached_property
    def _known_window(self) -> int | None:
        said = (each for each in self._said_windows() if isinstance(each, int) and each > 0)
        return self._window or next(said, None) or listing(self.model).get("max_input_tokens")

    @property
    def shares_cache(self) -> bool:
        return self._shares_cache

    def send(self, request: Request) -> Response:
        if self._is_ollama:
            return self._ollama.send(request, self.window)
        response = self._client.send(self._served_name, request)
        if not self._known_window:
            notify_once(
                f"window-{digest(self.identity)}",
                f"{self.place} does not say how many tokens {self._served_name} takes, so {self.window:,} are "
                "assumed. --context-window sets that.",
            )
        # llama.cpp and Ollama keep a prefix in one slot, and each of their other slots would read it again.
        said = response.provider_data or {}
        self._shares_cache = "timings" not in said and said.get("system_fingerprint") != "fp_ollama"
        return response

    @cached_property
    def _is_ollama(self) -> bool:
        """Other servers answer one of its routes, but not both."""
        return self._http.describe(f"{self._root}/api/version").keys() == {"version"} and bool(self._ollama.window())

    def _said_windows(self) -> Iterator[Any]:
        """Each route is asked only if those before it told nothing."""
        yield from self._listed_at(f"{self._url}/models")
        settings = self._http.describe(f"{self._root}/props").get("default_generation_settings")
        yield settings.get("n_ctx") if isinstance(settings, dict) else None
        yield from self._listed_at(f"{self._root}/api/v0/models")
        yield self._is_ollama and self._ollama.window()

    def _listed_at(self, url: str) -> list[Any]:
        listed = self._http.describe(url).get("data")
        models = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
        named = [each for each in models if each.get("id") == self._served_name] or models * (len(models) == 1)
        return [each.get(key) for each in named for key in _WINDOW_KEYS]
