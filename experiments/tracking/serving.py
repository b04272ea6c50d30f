"""Serving a program on MLflow's scoring server, behind limits that it lacks."""

import ipaddress
import json
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dspy

from sourcewise.core.errors import InputError
from sourcewise.core.nesting import parse_json
from sourcewise.core.progress import notify
from sourcewise.core.source import Source
from sourcewise.experiments.tracking.models import save_model
from sourcewise.experiments.tracking.tracked_run import quiet_mlflow
from sourcewise.lm.providers import threads_for
from sourcewise.programs.base import Program

MOST_BYTES = 1_000_000
SECONDS_FOR_A_REQUEST = 600
MOST_CONNECTIONS = 256
FORMATS = {"inputs", "instances", "dataframe_records", "dataframe_split"}


def serve(
    sources: Sequence[Source], program: Program, *, host: str, port: int, model: dspy.BaseLM, threads: int | None
) -> None:
    """Answer at /invocations until Ctrl-C."""
    threads_for(model, threads)
    with _listening(host, port) as listener:
        import uvicorn

        os.environ.setdefault("MLFLOW_SCORING_SERVER_REQUEST_TIMEOUT", str(SECONDS_FOR_A_REQUEST))
        mlflow = quiet_mlflow()
        from mlflow.pyfunc import scoring_server

        with TemporaryDirectory() as scratch:
            config = {"source": sources, "model": model, "threads": threads}
            loaded = mlflow.pyfunc.load_model(str(save_model(program, Path(scratch))), True, model_config=config)
        address, port = listener.getsockname()[:2]
        is_private = ipaddress.ip_address(address).is_loopback
        if not is_private:
            notify("Warning: there is no log-in, so whoever can reach this address can question your sources.")
        app = _Guarded(scoring_server.init(loaded), is_private)
        shown = f"[{address}]" if ":" in address else address
        print(f"Answering at http://{shown}:{port}/invocations (Ctrl-C stops it)", flush=True)
        settings = uvicorn.Config(app, log_level="error", limit_concurrency=MOST_CONNECTIONS, lifespan="off")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(settings).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
        ) from None


class _Guarded:
    """An ASGI application that lets only small JSON bodies through to another."""

    def __init__(self, app: Any, is_private: bool) -> None:
        self.app, self.is_private = app, is_private

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        from fastapi import Request
        from fastapi.responses import JSONResponse

        if scope["type"] != "http":
            return
        request, body, size = Request(scope, receive), bytearray(), 0
        async for chunk in request.stream():  # to the end, or the client would not hear why it was refused
            size += len(chunk)
            body += chunk if size <= MOST_BYTES else b""
        try:
            refusal = self._refusal(request, size)
            sent = _as_records(bytes(body)) if request.method == "POST" and not refusal else b""
        except InputError as error:
            refusal = 400, str(error)
        if refusal:
            await JSONResponse({"error_code": "BAD_REQUEST", "message": refusal[1]}, refusal[0])(scope, receive, send)
            return
        waiting = [{"type": "http.request", "body": sent}]

        async def replay() -> Any:
            return waiting.pop() if waiting else await receive()

        await self.app(scope, replay, send)

    def _refusal(self, request: Any, size: int) -> tuple[int, str] | None:
        # A web page can point a name of its own at loopback, and read the answers.
        if self.is_private and request.url.hostname not in ("localhost", request.scope["server"][0]):
            return 403, "This server answers only under its own address, or localhost."
        if request.method != "POST":
            return None
        if size > MOST_BYTES:
            return 413, f"A request may have {MOST_BYTES:,} bytes, and this has {size:,}."
        if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
            return 415, "Send JSON, with the header Content-Type: application/json."
        return None


def _as_records(body: bytes) -> bytes:
    """MLflow would make arrays of `inputs`, which turns numbers to text and refuses lists of unequal length."""
    from sourcewise.experiments.tracking.pyfunc import records_in

    example = '{"inputs": {"question": "..."}}'
    try:
        sent = parse_json(body.decode())
    except ValueError as error:
        raise InputError(f"The request is not usable JSON ({error}). Send {example}.") from None
    if not (isinstance(sent, dict) and len(sent) == 1 and sent.keys() <= FORMATS):
        raise InputError(f"Send {example}, and nothing beside it. The sources and the model are chosen at start-up.")
    ((form, given),) = sent.items()
    return body if form == "dataframe_split" else json.dumps({"dataframe_records": records_in(given)}).encode()
