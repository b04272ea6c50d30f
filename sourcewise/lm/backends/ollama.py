"""Ollama, by its own API: the OpenAI-compatible one cannot set the window."""

import ipaddress
import os
from typing import Any

from dspy.lm15 import Message, Request, Response, TextPart, ThinkingPart, Usage
from dspy.utils.exceptions import LMProviderError

from sourcewise.core.addresses import is_local_url
from sourcewise.lm.backends.base import OLLAMA_WINDOW, Backend
from sourcewise.lm.backends.probes import OllamaProbe
from sourcewise.lm.http.clients import JsonClient
from sourcewise.lm.private_api import openai_token_logprobs
from sourcewise.lm.tokens import messages_of

PORT = 11434
HIGHEST_PORT = 65_535
_PORTS_OF_SCHEMES = {"http": 80, "https": 443}
_LOOPBACK = {4: "127.0.0.1", 6: "[::1]"}
ADDRESS_VARIABLES = ("OLLAMA_CHAT_API_BASE", "OLLAMA_CHAT_BASE_URL", "OLLAMA_API_BASE", "OLLAMA_BASE_URL")


class OllamaBackend(Backend):
    """An `ollama/` or `ollama_chat/` model, at the address that the environment gives."""

    key_name = "OLLAMA_API_KEY"
    is_self_hosted = True

    def __init__(self, model: str, window: int | None, timeout: float, *, may_think: bool) -> None:
        super().__init__(model, window)
        self.place, _, name = model.partition("/")
        root = ollama_address()
        key = os.environ.get(self.key_name, "").strip()
        self._client = OllamaClient(root, name, key, timeout, may_think=may_think)
        self._probe = OllamaProbe(root, name, JsonClient.with_key(key))

    @property
    def is_at_hand(self) -> bool:
        return is_local_url(ollama_address())

    @property
    def stated_window(self) -> int:
        return self.given_window or OLLAMA_WINDOW

    def send(self, request: Request) -> Response:
        return self._client.send(request, self.window)

    def _ask_for_window(self) -> int | None:
        return self._probe.window()

    def _ask_for_parameters(self) -> int | None:
        return self._probe.parameters()

    def _ask_for_fingerprint(self) -> str | None:
        return self._probe.fingerprint()


class OllamaClient:
    """Sends requests to Ollama's own chat route."""

    def __init__(self, root: str, name: str, key: str, timeout: float, *, may_think: bool) -> None:
        self._root = root
        self._name = name
        self._timeout = timeout
        self._may_think = may_think
        self._http = JsonClient.with_key(key)

    def send(self, request: Request, window: int) -> Response:
        """Send a request, and have the model run with this window."""
        said = self._http.send(f"{self._root}/api/chat", self._body(request, window), self._timeout)
        if not isinstance(said, dict) or "message" not in said:
            raise LMProviderError("Its answer holds no message")
        parts = [TextPart(said["message"].get("content", ""))]
        thinking = said["message"].get("thinking")
        if thinking:
            parts.insert(0, ThinkingPart(thinking))
        return Response(
            id=None,
            model=self._name,
            message=Message.assistant(parts),
            finish_reason="length" if said.get("done_reason") == "length" else "stop",
            usage=Usage(input_tokens=said.get("prompt_eval_count"), output_tokens=said.get("eval_count")),
            logprobs=openai_token_logprobs(said.get("logprobs")) or None,
        )

    def _body(self, request: Request, window: int) -> dict[str, Any]:
        config = request.config
        options = {
            "temperature": config.temperature,
            "top_p": config.top_p,
            "top_k": config.top_k,
            "seed": config.seed,
            "num_ctx": window,
            "num_predict": config.max_tokens,
            "stop": list(config.stop) or None,
        }
        body = {
            "model": self._name,
            "messages": messages_of(request),
            "stream": False,
            # Ollama would otherwise drop the start of a prompt that is too long, or of one that its reply outgrows.
            "truncate": False,
            "shift": False,
            "options": {name: value for name, value in options.items() if value is not None},
        }
        if config.response_format:
            body["format"] = config.response_format.get("schema", "json")
        if config.logprobs is not None:
            body["logprobs"] = True
        if not self._may_think:
            body["think"] = False
        return body


def ollama_address() -> str:
    """Return the address in DSPy's variables, or else the one in OLLAMA_HOST, read as Ollama reads it."""
    for name in ADDRESS_VARIABLES:
        if os.environ.get(name):
            return os.environ[name].rstrip("/").removesuffix("/v1")
    given = os.environ.get("OLLAMA_HOST", "").strip("\"' \t\r\n")
    if given == "ollama.com":
        return "https://ollama.com"
    scheme, _, rest = given.rpartition("://")
    authority, _, path = rest.partition("/")
    host, port = _host_and_port(authority)
    if not port.isdecimal() or int(port) > HIGHEST_PORT:
        port = str(_PORTS_OF_SCHEMES.get(scheme, PORT))
    return f"{scheme or 'http'}://{_host_to_call(host)}:{port}/{path}".rstrip("/")


def _host_and_port(authority: str) -> tuple[str, str]:
    if authority.startswith("["):
        host, _, rest = authority[1:].partition("]")
        return host, rest.removeprefix(":")
    if authority.count(":") == 1:
        host, _, port = authority.partition(":")
        return host, port
    return authority, ""


def _host_to_call(host: str) -> str:
    """Return the host for a URL. The variable also tells the server where to listen, so 0.0.0.0 means this machine."""
    try:
        address = ipaddress.ip_address(host or "0.0.0.0")
    except ValueError:
        return host
    if address.is_unspecified:
        return _LOOPBACK[address.version]
    if address.version == 6:
        return f"[{host}]"
    return host
