"""Serving a program over HTTP: a page for people, and MLflow's scoring server for programs."""

import asyncio
import os
import re
import secrets
import socket
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dspy

from sourcewise.core.addresses import is_loopback
from sourcewise.core.errors import InputError
from sourcewise.core.source import Source
from sourcewise.experiments.tracking.connection import quiet_mlflow
from sourcewise.experiments.tracking.models import save_model
from sourcewise.lm.providers import threads_for
from sourcewise.programs.base import Program
from sourcewise.serving.page import Page
from sourcewise.serving.service import Service

TOKEN_VARIABLE = "SOURCEWISE_TOKEN"
SECONDS_FOR_A_REQUEST = 600
EXTRA_WORKERS = 4
"""For requests that are running a query, while others keep the model busy."""
OPEN_FILES = 4096


def serve(
    sources: Sequence[Source],
    program: Program,
    *,
    host: str,
    port: int,
    model: dspy.BaseLM,
    escalate: dspy.BaseLM | None,
    threads: int | None,
    out: Path,
) -> None:
    """Answer until Ctrl-C, with at most `threads` calls to the model at once. Feedback from the page goes to `out`."""
    threads = threads_for(model, threads)
    with _listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        token = token_for(address)
        app = _application(Service(sources, program, model, threads, escalate), out)
        _allow_open_files()
        shown = f"[{address}]" if ":" in address else address
        url = f"http://{shown}:{port}/"
        print(f"Answering at {url}invocations (Ctrl-C stops it)", flush=True)
        if token and token != _given_token():
            print(f"Requests need this header, which is made anew each time: Authorization: Bearer {token}", flush=True)
        print(f"The page for questions is at {url}", flush=True)
        with suppress(KeyboardInterrupt):
            asyncio.run(_run(app, token, listener, threads + EXTRA_WORKERS))


def token_for(address: str) -> str | None:
    """Return the token that requests to this address need: the user's own, or else a new one beyond loopback."""
    given = _given_token()
    if given and not re.fullmatch(r"[!-~]+", given):
        raise InputError(f"{TOKEN_VARIABLE} goes in a header, so it may hold only ASCII letters, digits and symbols.")
    if given:
        return given
    return None if is_loopback(address) else secrets.token_urlsafe()


def _given_token() -> str:
    """Return the user's own token. It comes from the environment, since a command line is public."""
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
        ) from None


def _application(service: Service, out: Path) -> Any:
    config = {
        "source": service.sources,
        "model": service.model,
        "threads": service.threads,
        "escalate": service.escalate,
    }
    scoring_app = _scoring_app(service.program, config)
    from sourcewise.serving.application import application  # it imports MLflow, which is now set up

    return application(Page(service, out), scoring_app)


def _scoring_app(program: Program, config: dict[str, Any]) -> Any:
    """Return MLflow's application for the program, which it can load only as a saved model."""
    os.environ.setdefault("MLFLOW_SCORING_SERVER_REQUEST_TIMEOUT", str(SECONDS_FOR_A_REQUEST))
    mlflow = quiet_mlflow()
    from mlflow.pyfunc import scoring_server

    with TemporaryDirectory() as scratch:
        saved = save_model(program, Path(scratch))
        loaded = mlflow.pyfunc.load_model(str(saved), suppress_warnings=True, model_config=config)
    return scoring_server.init(loaded)


def _allow_open_files() -> None:
    """Raise the limit on open files.

    Each connection is an open file, and a process may start with a limit as low as 256.
    """
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 < hard < OPEN_FILES else OPEN_FILES, hard))


async def _run(app: Any, token: str | None, listener: socket.socket, workers: int) -> None:
    import uvicorn

    from sourcewise.serving.gate import Connection, Gate

    # MLflow answers on the loop's own executor, whose size would otherwise follow the number of cores.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(workers))
    settings = uvicorn.Config(Gate(app, token), http=Connection, ws="none", lifespan="off", log_level="error")
    await uvicorn.Server(settings).serve([listener])
