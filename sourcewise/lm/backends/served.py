"""Any server that speaks OpenAI's chat completions."""

import os
from functools import cached_property
from urllib.parse import urlsplit

from dspy.lm15 import Request, Response

from sourcewise.core.addresses import is_local_url
from sourcewise.core.secrets import OPENAI_KEY, redact
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.ollama import OllamaClient
from sourcewise.lm.backends.probes import ServerProbe, key_for_server
from sourcewise.lm.http.clients import ChatClient, JsonClient

_OPENAI_STYLE_PREFIXES = ("openai", "hosted_vllm", "ollama", "ollama_chat")


class ServedBackend(Backend):
    """A model on the server at `--base-url`. If that turns out to be Ollama, its own API is used."""

    is_self_hosted = True

    def __init__(
        self,
        model: str,
        window: int | None,
        url: str,
        timeout: float,
        *,
        may_think: bool = False,
        key_variable: str = OPENAI_KEY,
    ) -> None:
        super().__init__(model, window)
        self.key_name = key_variable
        self.place = redact(url)
        if urlsplit(url).hostname == "api.openai.com":
            self.provider = "openai"
        prefix, _, rest = model.partition("/")
        self._served_name = rest if rest and prefix in _OPENAI_STYLE_PREFIXES else model
        self._url = url
        self._given_key = os.environ.get(self.key_name, "")
        self._timeout = timeout
        self._may_think = may_think

    @cached_property
    def _key(self) -> str:
        return key_for_server(self._url, self._given_key)

    @cached_property
    def _client(self) -> ChatClient:
        return ChatClient(self._url, self._key or "none", self._timeout)

    @cached_property
    def _ollama(self) -> OllamaClient:
        root = self._url.removesuffix("/v1")
        return OllamaClient(root, self._served_name, self._key, self._timeout, may_think=self._may_think)

    @cached_property
    def _probe(self) -> ServerProbe:
        return ServerProbe(self._url, self._served_name, JsonClient.with_key(self._key))

    @property
    def is_at_hand(self) -> bool:
        return is_local_url(self._url)

    @property
    def host_given_the_openai_key(self) -> str | None:
        if self.key_name == OPENAI_KEY and self._key:
            return urlsplit(self._url).netloc
        return None

    def send(self, request: Request) -> Response:
        if self._probe.is_ollama:
            return self._ollama.send(request, self.window)
        response = self._client.send(self._served_name, request)
        # llama.cpp and Ollama keep a prefix in one slot, and each of their other slots would read it again.
        said = response.provider_data or {}
        self.shares_cache = "timings" not in said and said.get("system_fingerprint") != "fp_ollama"
        return response

    def _ask_for_window(self) -> int | None:
        if self._probe.is_ollama:
            return self._probe.ollama.window()
        return self._probe.window()

    def _ask_for_parameters(self) -> int | None:
        return self._probe.parameters()

    def _ask_for_fingerprint(self) -> str | None:
        return self._probe.fingerprint()
