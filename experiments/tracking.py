"""Mirroring runs in MLflow. Our own store has the results, so trouble here costs one warning and nothing else."""

import logging
import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from filelock import FileLock

from sourcewise.core.home import home
from sourcewise.core.progress import notify
from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, one_line
from sourcewise.experiments.traces import log_trace
from sourcewise.scoring.loop import Outcome

EXPERIMENT = "sourcewise"
# MLflow's own patience with a dead server is several minutes for each call.
_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
}


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def open_experiment() -> tuple[Any, str]:
    """A client, and the id of our experiment, which is created if need be."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    uri, name = tracking_uri(), os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT
    with FileLock(home() / "mlflow.lock"):
        client = MlflowClient(uri)
        if experiment := client.get_experiment_by_name(name):
            return client, str(experiment.experiment_id)
        # A database has no folder for artifacts, and would use the working directory.
        artifacts = None if uri.startswith(("http", "databricks")) else home("artifacts").as_uri()
        return client, str(client.create_experiment(name, artifacts))


class TrackedRun:
    """An MLflow run. With tracking off, or after its first failure, every method does nothing."""

    def __init__(self, name: str, parameters: Mapping[str, Any], *, enabled: bool, resume: str | None = None) -> None:
        self.run_id = resume or uuid.uuid4().hex
        self._enabled = enabled
        if enabled:
            with self._guarded():
                self._start(name, parameters, resume)

    def __enter__(self) -> "TrackedRun":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        status = "FINISHED" if error_type is None else "KILLED" if error_type is KeyboardInterrupt else "FAILED"
        self._log("set_terminated", status)

    def log_metrics(self, metrics: Mapping[str, float]) -> None:
        if self._enabled:
            from mlflow.entities import Metric

            now = int(time.time() * 1000)
            self._log("log_batch", [Metric(_metric_key(name), value, now, 0) for name, value in metrics.items()])

    def log_file(self, name: str, text: str) -> None:
        self._log("log_text", text, name)

    def log_trace(self, name: str, outcome: Outcome) -> None:
        if self._enabled:
            with self._guarded():
                log_trace(tracking_uri(), self._experiment, self.run_id, name, outcome)

    def _start(self, name: str, parameters: Mapping[str, Any], resume: str | None) -> None:
        self._client, self._experiment = open_experiment()
        from mlflow.entities import Param

        if resume:
            self._client.update_run(resume, "RUNNING", name)
            return
        self.run_id = self._client.create_run(self._experiment, run_name=name).info.run_id
        self._client.log_batch(
            self.run_id, params=[Param(key, redact(str(value))) for key, value in parameters.items()]
        )

    def _log(self, method: str, *arguments: Any) -> None:
        if self._enabled:
            with self._guarded():
                getattr(self._client, method)(self.run_id, *arguments)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._enabled = False
            reason = clip(one_line(redact(str(error))), 160)
            notify(f"Warning: MLflow tracking stopped ({reason}). The results are still kept in {home()}.")


def _metric_key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name.replace("@", "_at_"))
