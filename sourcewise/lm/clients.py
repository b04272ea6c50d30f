"""HTTP clients for model servers, on DSPy's own transport."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from dspy.clients.engines import LM15Engine
from dspy.lm15 import Request, Response, RouterConfig, Timeouts, materialize_response
from dspy.utils.exceptions import LMError, LMTransportError

from sourcewise.lm.context import RELAY
from sourcewise.lm.private_api import StdlibTransport, TransportError, TransportRequest, error_boundary, map_http_error

CONNECT_SECONDS = 10
SECONDS_TO_DESCRIBE_ITSELF = 10


class ChatClient:
    """OpenAI's chat completions."""

    def __init__(self, url: str, key: str, timeout: float) -> None:
        timeouts = Timeouts(connect=CONNECT_SECONDS, read=timeout)
        self._engine = LM15Engine(
            RouterConfig(env={}, base_urls={"vllm": url}, api_keys={"vllm": key}, timeouts=timeouts)
        )

    def send(self, served_name: str, request: Request) -> Response:
        request = replace(request, model=f"vllm:{served_name}")
        with error_boundary(served_name, unexpected=True):
            if relay := RELAY.get():
                return materialize_response(relay.watching(self._engine.stream(request)), request)
            return self._engine.complete(request)


class JsonClient:
    """The routes of a server that DSPy does not speak. Failures are DSPy's errors."""

    def __init__(self, key: str = "") -> None:
        self._transport = StdlibTransport()
        self._headers = [("Content-Type", "application/json"), *[("Authorization", f"Bearer {key}")] * bool(key)]

    def send(self, url: str, body: dict[str, Any] | None, timeout: float) -> Any:
        method, content = ("GET", b"") if body is None else ("POST", json.dumps(body).encode())
        request = TransportRequest(method, url, self._headers, content, CONNECT_SECONDS, timeout)
        with error_boundary(url, unexpected=True):
            try:
                with self._transport.stream(request) as response:
                    text = response.read().decode(errors="replace")
            except TransportError as error:
                raise LMTransportError(str(error)) from error
            if response.status >= 400:
                raise map_http_error(response.status, _error_in(text))
            return json.loads(text)

    def describe(self, url: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """What a route says of the server; nothing if it has no such route."""
        with suppress(LMError):
            if isinstance(said := self.send(url, body, SECONDS_TO_DESCRIBE_ITSELF), dict):
                return said
        return {}


class RetryDelayTransport(StdlibTransport):
    """Google says how long to wait in the body of an error, which DSPy drops. This moves that to the usual header."""

    @contextmanager
    def stream(self, request: Any) -> Iterator[Any]:
        with super().stream(request) as response:
            if response.status != 429:
                yield response
                return
            body, headers = response.read(), list(response.headers)
            with suppress(ValueError, LookupError, TypeError):
                details = json.loads(body)["error"]["details"]
                headers += [("Retry-After", each["retryDelay"][:-1]) for each in details if "retryDelay" in each]
            yield SimpleNamespace(**{**vars(response), "headers": headers, "read": lambda: body})


def _error_in(body: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(body)["error"])
    return body
