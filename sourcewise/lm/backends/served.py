"""Any server that speaks OpenAI's chat completions."""

import os
from functools import cached_property
from urllib.parse import urlsplit

from dspy.lm15 import Request, Response

from sourcewise.core.secrets import redact
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.ollama import OllamaClient
from sourcewise.lm.clients import ChatClient, JsonClient
from sourcewise.lm.probes import ServerProbe

_OPENAI_STYLE_PREFIXES = ("openai", "hosted_vllm", "ollama", "ollama_chat")


class ServedBackend(Backend):
    key_name = "OPENAI_API_KEY"
    is_self_hosted = True

    def __init__(self, model: str, window: int | None, url: str, timeout: float, *, may_think: bool = False) -> None:
        super().__init__(model, window)
        self.place = redact(url)
        if urlsplit(url).hostname == "api.openai.com":
            self.provider = "openai"
        prefix, _, rest = model.partition("/")
        self._served_name = rest if rest and prefix in _OPENAI_STYLE_PREFIXES else model
        key = os.environ.get(self.key_name, "").strip()
        self._client = ChatClient(url, key or "none", timeout)
        self._ollama = OllamaClient(url.removesuffix("/v1"), self._served_name, key, timeout, may_think=may_think)
        self._probe = ServerProbe(url, self._served_name, JsonClient.with_key(key))
        self._shares_cache = False

    @cached_property
    def known_window(self) -> int | None:
        if self._window:
            return self._window
        if self._probe.is_ollama:
            return self._probe.ollama.window()
        return self._probe.window() or self.stated_window

    @property
    def shares_cache(self) -> bool:
        return self._shares_cache

    def send(self, request: Request) -> Response:
        if self._probe.is_ollama:
            return self._ollama.send(request, self.window)
        response = self._client.send(self._served_name, request)
        # llama.cpp and Ollama keep a prefix in one slot, and each of their other slots would read it again.
        said = response.provider_data or {}
        self._shares_cache = "timings" not in said and said.get("system_fingerprint") != "fp_ollama"
        return response

    def _ask_for_fingerprint(self) -> str | None:
        return self._probe.fingerprint()
