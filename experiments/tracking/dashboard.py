"""Serving MLflow's dashboard on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from sourcewise.core.errors import InputError, RunError
from sourcewise.core.home import home
from sourcewise.core.progress import notify
from sourcewise.core.secrets import redact
from sourcewise.experiments.tracking.comparisons import front_page
from sourcewise.experiments.tracking.tracked_run import is_remote, open_experiment, tracking_uri

HOST = "127.0.0.1"


def serve_dashboard(port: int) -> None:
    uri = tracking_uri()
    if is_remote(uri):
        print(f"MLFLOW_TRACKING_URI names a server, which has its own dashboard: {redact(uri)}")
        return
    if _is_listening(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    notify("Starting the dashboard…")
    page = front_page(*open_experiment())
    log = home() / "dashboard.log"
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    # The address goes through the environment, since it may hold a password and a command line is public.
    environment = {**os.environ, "MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with log.open("w") as output:
        server = subprocess.Popen(command, env=environment, cwd=home(), stdout=output, stderr=subprocess.STDOUT)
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


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
