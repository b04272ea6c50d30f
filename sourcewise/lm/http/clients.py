"""HTTP clients for model servers."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from typing import Any, Self

from dspy.clients.engines import LM15Engine
from dspy.lm15 import Request, Response, RouterConfig, materialize_response
from dspy.utils.exceptions import LMError, LMTransportError

from sourcewise.lm.context import LISTENERS
from sourcewise.lm.http.transport import Transport
from sourcewise.lm.private_api import TransportError, TransportRequest, error_boundary, map_http_error

CONNECT_SECONDS = 10
SECONDS_TO_DESCRIBE_ITSELF = 10
_NO_SUCH_ROUTE = (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED)


class ChatClient:
    """Speaks OpenAI's chat completions."""

    def __init__(self, url: str, key: str, timeout: float) -> None:
        transport = Transport(connect_timeout=CONNECT_SECONDS, read_timeout=timeout)
        self._engine = LM15Engine(
            RouterConfig(env={}, base_urls={"vllm": url}, api_keys={"vllm": key}, transport=transport)
        )

    def send(self, served_name: str, request: Request) -> Response:
        """Send a request to the model of this name, and stream the reply if anyone listens."""
        request = replace(request, model=f"vllm:{served_name}")
        forwarder = LISTENERS.get().forwarder
        with error_boundary(served_name, unexpected=True):
            if forwarder:
                return materialize_response(forwarder.watching(self._engine.stream(request)), request)
            return self._engine.complete(request)


class JsonClient:
    """Speaks the routes of a server that DSPy does not know. Failures are DSPy's errors."""

    def __init__(self, headers: Iterable[tuple[str, str]] = ()) -> None:
        self._transport = Transport()
        self._headers = list({"Content-Type": "application/json", **dict(headers)}.items())
        self._missing_routes: set[str] = set()

    @classmethod
    def with_key(cls, key: str) -> Self:
        """Return a client that sends this key, if there is one."""
        return cls([("Authorization", f"Bearer {key}")] if key else [])

    def send(self, url: str, body: dict[str, Any] | None, timeout: float) -> Any:
        """GET the URL, or POST a `body` to it, and return the reply's JSON."""
        if body is None:
            request = TransportRequest("GET", url, self._headers, b"", CONNECT_SECONDS, timeout)
        else:
            request = TransportRequest("POST", url, self._headers, json.dumps(body).encode(), CONNECT_SECONDS, timeout)
        with error_boundary(url, unexpected=True):
            try:
                with self._transport.stream(request) as response:
                    text = response.read().decode(errors="replace")
            except TransportError as error:
                raise LMTransportError(str(error)) from error
            if response.status >= HTTPStatus.BAD_REQUEST:
                raise map_http_error(response.status, _error_in(text))
            return json.loads(text)

    def describe(self, url: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """Return what a route says of the server, with a bare list under `data`; nothing if it has no such route."""
        if url in self._missing_routes:
            return {}
        try:
            said = self.send(url, body, SECONDS_TO_DESCRIBE_ITSELF)
        except LMError as error:
            if body is None and error.status in _NO_SUCH_ROUTE:
                self._missing_routes.add(url)
            return {}
        return said if isinstance(said, dict) else {"data": said}


def _error_in(body: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(body)["error"])
    return body
