"""Serving MLflow's dashboard on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from sourcewise.core.errors import InputError, RunError
from sourcewise.core.home import GROUP_AND_OTHERS, home, home_file
from sourcewise.core.progress import notify
from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, one_line
from sourcewise.experiments.tracking.comparisons import front_page
from sourcewise.experiments.tracking.connection import is_remote, open_experiment, quiet_mlflow, tracking_uri

HOST = "127.0.0.1"
LONGEST_REASON = 400


def serve_dashboard(port: int) -> None:
    """Run MLflow's server on our store until Ctrl-C, and print the address of its front page."""
    uri = tracking_uri()
    if is_remote(uri):
        print(f"MLFLOW_TRACKING_URI names a server, which has its own dashboard: {redact(uri)}")
        return
    if _is_listening(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    notify("Starting the dashboard…")
    page = _front_page(uri)
    log = home_file("dashboard.log")
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    # The address goes through the environment, since it may hold a password and a command line is public.
    environment = {**os.environ, "MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=environment, cwd=home(), stdout=output, stderr=subprocess.STDOUT, umask=GROUP_AND_OTHERS
        )
    try:
        with suppress(KeyboardInterrupt):
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.3)
            if server.poll() is None:
                print(f"Open http://{HOST}:{port}/{page} (Ctrl-C stops it)", flush=True)
            server.wait()
            raise RunError(f"The dashboard stopped. See {log}.")
    finally:
        server.terminate()
        server.wait()


def _front_page(uri: str) -> str:
    from sqlalchemy.exc import SQLAlchemyError

    try:
        return front_page(*open_experiment())
    except (quiet_mlflow().MlflowException, SQLAlchemyError) as error:
        raise RunError(redact(f"MLflow cannot open {uri}: {clip(one_line(str(error)), LONGEST_REASON)}")) from None


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
