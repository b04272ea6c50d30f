"""Ollama, by its own API: the OpenAI-compatible one cannot set the window."""

import os
import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from dspy.lm15 import Message, Request, Response, TextPart, ThinkingPart, Usage
from dspy.utils.exceptions import LMProviderError

from sourcewise.lm.backends.base import Backend
from sourcewise.lm.clients import JsonClient
from sourcewise.lm.tokens import LOCAL_WINDOW, messages_of

PORT = 11434
ADDRESS_VARIABLES = ("OLLAMA_CHAT_API_BASE", "OLLAMA_CHAT_BASE_URL", "OLLAMA_API_BASE", "OLLAMA_BASE_URL")


class OllamaBackend(Backend):
    place = "ollama"

    def __init__(self, model: str, window: int | None, client: "OllamaClient") -> None:
        super().__init__(model, window)
        self.place, self._client = model.partition("/")[0], client

    @cached_property
    def window(self) -> int:
        return self._window or self._client.window() or self.stated_window

    def send(self, request: Request) -> Response:
        return self._client.send(request, self.window)


class OllamaClient:
    def __init__(self, root: str, name: str, key: str, timeout: float, *, may_think: bool) -> None:
        self._root, self._name, self._timeout, self._may_think = root, name, timeout, may_think
        self._http = JsonClient(key)

    def window(self) -> int | None:
        """The model's own `num_ctx`; or else all that it takes, up to a size that most machines can hold."""
        shown = self._http.describe(f"{self._root}/api/show", {"model": self._name})
        if stated := re.search(r"^num_ctx\s+(\d+)", shown.get("parameters", ""), re.MULTILINE):
            return int(stated[1])
        lengths = (value for key, value in shown.get("model_info", {}).items() if key.endswith(".context_length"))
        return next((min(int(length), LOCAL_WINDOW) for length in lengths), None)

    def send(self, request: Request, window: int) -> Response:
        config = request.config
        options = {name: getattr(config, name) for name in ("temperature", "top_p", "top_k", "seed")}
        options |= {"num_ctx": window, "num_predict": config.max_tokens, "stop": list(config.stop) or None}
        body: dict[str, Any] = {"model": self._name, "messages": messages_of(request), "stream": False}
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
    """From DSPy's variables, or else from Ollama's own."""
    if url := next(filter(None, map(os.environ.get, ADDRESS_VARIABLES)), None):
        return url.rstrip("/").removesuffix("/v1")
    host = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/") or "localhost"
    if "://" in host:
        return host
    parts = urlsplit(f"//{host}")
    return f"http://{host}" if parts.port else f"http://{parts.netloc}:{PORT}{parts.path}"
