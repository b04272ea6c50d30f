"""Ollama, by its own API: the OpenAI-compatible one cannot set the window."""

import ipaddress
import os
from contextlib import suppress
from functools import cached_property
from typing import Any

from dspy.lm15 import Message, Request, Response, TextPart, ThinkingPart, Usage
from dspy.utils.exceptions import LMProviderError

from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.probes import OllamaProbe
from sourcewise.lm.backends.routed import OLLAMA_WINDOW
from sourcewise.lm.http.clients import JsonClient
from sourcewise.lm.tokens import messages_of

PORT = 11434
HIGHEST_PORT = 65_535
_PORTS_OF_SCHEMES = {"http": 80, "https": 443}
ADDRESS_VARIABLES = ("OLLAMA_CHAT_API_BASE", "OLLAMA_CHAT_BASE_URL", "OLLAMA_API_BASE", "OLLAMA_BASE_URL")


class OllamaBackend(Backend):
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
    def stated_window(self) -> int:
        return self._window or OLLAMA_WINDOW

    @cached_property
    def known_window(self) -> int:
        return self._window or self._probe.window() or self.stated_window

    def send(self, request: Request) -> Response:
        return self._client.send(request, self.window)

    def _ask_for_parameters(self) -> int | None:
        return self._probe.parameters()

    def _ask_for_fingerprint(self) -> str | None:
        return self._probe.fingerprint()


class OllamaClient:
    def __init__(self, root: str, name: str, key: str, timeout: float, *, may_think: bool) -> None:
        self._root = root
        self._name = name
        self._timeout = timeout
        self._may_think = may_think
        self._http = JsonClient.with_key(key)

    def send(self, request: Request, window: int) -> Response:
        config = request.config
        options = {name: getattr(config, name) for name in ("temperature", "top_p", "top_k", "seed")}
        options |= {"num_ctx": window, "num_predict": config.max_tokens, "stop": list(config.stop) or None}
        body: dict[str, Any] = {"model": self._name, "messages": messages_of(request), "stream": False}
        # Ollama would otherwise drop the start of a prompt that is too long, or of one that its reply outgrows.
        body |= {"truncate": False, "shift": False}
        body["options"] = {name: value for name, value in options.items() if value is not None}
        if config.response_format:
            body["format"] = config.response_format.get("schema", "json")
        if not self._may_think:
            body["think"] = False
        said = self._http.send(f"{self._root}/api/chat", body, self._timeout)
        if not isinstance(said, dict) or "message" not in said:
            raise LMProviderError("Its answer holds no message")
        thinking = [ThinkingPart(text)] if (text := said["message"].get("thinking")) else []
        return Response(
            id=None,
            model=self._name,
            message=Message.assistant([*thinking, TextPart(said["message"].get("content", ""))]),
            finish_reason="length" if said.get("done_reason") == "length" else "stop",
            usage=Usage(input_tokens=said.get("prompt_eval_count"), output_tokens=said.get("eval_count")),
        )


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
    """The variable also tells the server where to listen. No host, or 0.0.0.0, then means this machine."""
    with suppress(ValueError):
        address = ipaddress.ip_address(host or "0.0.0.0")
        if address.version == 4:
            return "127.0.0.1" if address.is_unspecified else host
        return "[::1]" if address.is_unspecified else f"[{host}]"
    return host
