"""What stands before the server: who may ask, what may be sent, and how many connections are kept."""

import hmac
import json
import re
import time
from typing import Any

from fastapi import Request
from fastapi.responses import JSONResponse, Response
from starlette.requests import ClientDisconnect
from uvicorn.protocols.http.h11_impl import H11Protocol

from sourcewise.core.errors import InputError
from sourcewise.core.nesting import parse_json
from sourcewise.core.secrets import redact
from sourcewise.core.text import well_formed
from sourcewise.experiments.tracking.pyfunc import records_in
from sourcewise.serving.page import blank_page

MOST_BYTES = 1_000_000
MOST_REQUESTS = 512
MOST_CONNECTIONS = 1000
FORMATS = {"inputs", "instances", "dataframe_records", "dataframe_split"}
INVOCATIONS = "/invocations"
HEALTH_PATHS = ("/ping", "/health")
_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f.]*:[0-9a-f:.]+)\]|(?P<name>[a-z0-9_][a-z0-9_.-]*))(?::[0-9]{1,5})?")


class _RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def refusal(status: int, message: str) -> JSONResponse:
    """Return an error in the form of MLflow's own."""
    code = "BAD_REQUEST" if status < 500 else "TEMPORARILY_UNAVAILABLE"
    return JSONResponse({"error_code": code, "message": well_formed(redact(message))}, status)


class Gate:
    """An ASGI application that lets only small JSON requests through to another, and only from its own callers.

    Those are whoever has the `token`. With none, they are whoever names the server by its own address.
    """

    def __init__(self, app: Any, token: str | None) -> None:
        self._app = app
        self._token = token
        self._under_way = 0

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        request = Request(scope, receive)
        try:
            self._check_host(request)
            self._check_origin(request)
            self._check_token(request)
            if request.method == "POST":
                await self._pass_on(await _checked_body(request), scope, receive, send)
            else:
                await self._app(scope, receive, send)
        except _RefusalError as error:
            await _response_to(error, request)(scope, receive, send)
        except ClientDisconnect:
            pass

    def _check_host(self, request: Request) -> None:
        """Refuse a request that names another host, unless there is a token.

        A web page can point a name of its own at loopback, and read the answers. It would not have the token.
        """
        host = _HOST.fullmatch(",".join(request.headers.getlist("host")).lower())
        if not host:
            raise _RefusalError(403, "The Host header is missing or malformed.")
        if not self._token and (host["address"] or host["name"]) not in ("localhost", request.scope["server"][0]):
            raise _RefusalError(403, "This server answers only under its own address, or localhost.")

    def _check_origin(self, request: Request) -> None:
        """Refuse a request from another site's page, unless there is a token, which a browser never adds by itself."""
        origin = request.headers.get("origin")
        if self._token or origin is None or request.headers.get("sec-fetch-site") == "same-origin":
            return
        if origin.partition("://")[2] != request.headers["host"]:
            raise _RefusalError(403, "This server takes no requests from other sites' pages.")

    def _check_token(self, request: Request) -> None:
        if not self._token or (request.method == "GET" and request.scope["path"] in HEALTH_PATHS):
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self._token.encode()):
            raise _RefusalError(401, "Send this server's token, with the header Authorization: Bearer TOKEN.")

    async def _pass_on(self, body: bytes, scope: dict[str, Any], receive: Any, send: Any) -> None:
        """Give the application this body in place of the one that was read."""
        if self._under_way >= MOST_REQUESTS:
            raise _RefusalError(503, f"{MOST_REQUESTS} requests are waiting for answers already. Try again later.")
        waiting = [{"type": "http.request", "body": body}]

        async def replay() -> Any:
            return waiting.pop() if waiting else await receive()

        self._under_way += 1
        try:
            await self._app(scope, replay, send)
        finally:
            self._under_way -= 1


class Connection(H11Protocol):
    """An HTTP connection that, when there are too many, takes the place of the one that has been silent longest."""

    last_heard = 0.0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.last_heard = time.monotonic()
        if len(self.connections) > MOST_CONNECTIONS:
            idle = [other for other in self.connections if isinstance(other, Connection) and other.is_idle]
            longest_silent = min(idle, key=lambda connection: connection.last_heard)
            longest_silent.transport.abort()

    def data_received(self, data: bytes) -> None:
        self.last_heard = time.monotonic()
        super().data_received(data)

    @property
    def is_idle(self) -> bool:
        """Whether it is open, and no whole request on it waits for its answer."""
        is_waiting = self.cycle is not None and not self.cycle.more_body and not self.cycle.response_complete
        return not is_waiting and not self.transport.is_closing()


def _response_to(error: _RefusalError, request: Request) -> Response:
    """Return the refusal. Someone who opens the page without the token gets a page that asks for it."""
    response: Response = refusal(error.status, str(error))
    if error.status == 401:
        if request.method == "GET" and request.scope["path"] == "/":
            response = blank_page(error.status)
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def _checked_body(request: Request) -> bytes:
    """Return a request's body as the application takes it, or refuse it."""
    body = await _json_body(request)
    try:
        sent = parse_json(body.decode())
    except ValueError as error:
        raise _RefusalError(400, f"The request is not usable JSON ({error}). See /openapi.json.") from None
    if request.scope["path"] == INVOCATIONS:
        return json.dumps(_as_records(sent)).encode()
    return body


async def _json_body(request: Request) -> bytes:
    """Read a request's body, and refuse one that is too large or is not sent as JSON."""
    body = bytearray()
    size = 0
    async for chunk in request.stream():  # to the end, or the client would not hear why it was refused
        size += len(chunk)
        if size <= MOST_BYTES:
            body += chunk
    if size > MOST_BYTES:
        raise _RefusalError(413, f"A request may have {MOST_BYTES:,} bytes, and this has {size:,}.")
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise _RefusalError(415, "Send JSON, with the header Content-Type: application/json.")
    return bytes(body)


def _as_records(sent: Any) -> dict[str, Any]:
    """Return the request with its questions as `dataframe_records`.

    MLflow would make arrays of `inputs`, which turns numbers to text and refuses lists of unequal length.
    """
    example = '{"inputs": {"question": "..."}}'
    if not (isinstance(sent, dict) and len(sent) == 1 and sent.keys() <= FORMATS):
        raise _RefusalError(
            400, f"Send {example}, and nothing beside it. The sources and the model are chosen at start-up."
        )
    ((form, given),) = sent.items()
    if form == "dataframe_split":
        return sent
    try:
        return {"dataframe_records": records_in(given)}
    except InputError as error:
        raise _RefusalError(400, str(error)) from None
