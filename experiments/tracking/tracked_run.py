"""Mirroring runs in MLflow. Our own store has the results, so trouble here costs one warning and nothing else."""

import logging
import os
import re
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from http import HTTPStatus
from itertools import chain, count
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from filelock import FileLock

from sourcewise.core.addresses import is_local_url
from sourcewise.core.home import home
from sourcewise.core.progress import notify
from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, one_line

Result = TypeVar("Result")
EXPERIMENT = "sourcewise"
DATABRICKS_SHARED_FOLDER = "/Shared"
DATABRICKS_USER_ROUTE = "/api/2.0/preview/scim/v2/Me"
LONGEST_TAG = 5000
DATABASE_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql")
BARE_SERVICES = ("databricks", "databricks-uc")
_ADDRESSES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_S3_ENDPOINT_URL", "DATABRICKS_HOST")
_TAGGED = ("program", "optimizer", "data", "verdict", "questions")
_parent: ContextVar["TrackedRun | None"] = ContextVar("parent", default=None)
# MLflow's own patience with a dead server is several minutes for each call.
_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",  # it would copy the working folder's project files into a model
}


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


@contextmanager
def as_the_process_store() -> Iterator[None]:
    """For the few calls of MLflow's that take no address."""
    is_set = "MLFLOW_TRACKING_URI" in os.environ
    os.environ["MLFLOW_TRACKING_URI"] = tracking_uri()
    try:
        yield
    finally:
        if not is_set:
            del os.environ["MLFLOW_TRACKING_URI"]


def is_databricks(uri: str) -> bool:
    return uri.partition("://")[0] == "databricks"


def is_remote(uri: str) -> bool:
    """Whether the address names a service, which keeps artifacts itself. Only a folder or a database does not.

    Plug-ins add schemes of their own, such as `azureml://` and SageMaker's `arn:`.
    """
    scheme = urlsplit(uri).scheme.partition("+")[0]
    is_folder = scheme == "file" or len(scheme) <= 1  # one letter is a Windows drive
    return uri in BARE_SERVICES or not (is_folder or scheme in DATABASE_SCHEMES)


def quiet_mlflow() -> Any:
    """The module, set up to be brief and impatient."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    _keep_loopback_from_proxies()
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    return mlflow


def _keep_loopback_from_proxies() -> None:
    """MLflow's HTTP client takes its proxy from the environment, and has no setting of its own."""
    exempt = getproxies_environment().get("no", "")
    for name in _ADDRESSES:
        address = os.environ.get(name, "")
        if address.startswith("http") and is_local_url(address) and exempt != "*":
            hosts = dict.fromkeys([*exempt.split(","), urlsplit(address).hostname])
            exempt = ",".join(filter(None, hosts))
            os.environ.update(no_proxy=exempt, NO_PROXY=exempt)


def prepare_tracking() -> Any:
    """The module, once a store in a SQLite file is fit for it to open."""
    mlflow = quiet_mlflow()
    from sourcewise.experiments.tracking.sqlite_store import prepare_store

    with FileLock(home() / "mlflow.lock"):
        prepare_store(tracking_uri())
    return mlflow


def open_experiment() -> tuple[Any, str]:
    """A client, and the id of our experiment, which is created if need be."""
    mlflow = prepare_tracking()
    uri = tracking_uri()
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT
    if is_databricks(uri) and not name.startswith("/"):
        name = f"{_databricks_folder(uri)}/{name}"
    with FileLock(home() / "mlflow.lock"):
        client = mlflow.MlflowClient(uri)
        # A deleted experiment keeps its name, and restoring it would undo the user's choice.
        for free in chain([name], (f"{name}-{number}" for number in count(2))):
            experiment = client.get_experiment_by_name(free)
            if experiment is None:
                break
            if experiment.lifecycle_stage != "deleted":
                return client, str(experiment.experiment_id)
        # A database has no folder for artifacts, and would use the working directory.
        artifacts = None if is_remote(uri) else home("artifacts").as_uri()
        return client, str(client.create_experiment(free, artifacts))


@cache
def _databricks_folder(uri: str) -> str:
    """The user's own folder, since the whole workspace can see the shared one."""
    from mlflow.utils.databricks_utils import get_databricks_host_creds
    from mlflow.utils.rest_utils import http_request

    reply = http_request(get_databricks_host_creds(uri), DATABRICKS_USER_ROUTE, "GET")
    if reply.status_code != HTTPStatus.NOT_FOUND:
        reply.raise_for_status()
    user = reply.ok and reply.json().get("userName")
    if user:
        return f"/Users/{user}"
    notify(f"Databricks names no user, so runs go to {DATABRICKS_SHARED_FOLDER}. MLFLOW_EXPERIMENT_NAME moves them.")
    return DATABRICKS_SHARED_FOLDER


class Target(NamedTuple):
    """Where the parts of one run go."""

    client: Any
    experiment: str
    run_id: str


class TrackedRun:
    """An MLflow run. With tracking off, or after its first failure, every method does nothing."""

    def __init__(
        self, kind: str, name: str, parameters: Mapping[str, Any], *, enabled: bool, resume: str | None = None
    ) -> None:
        """`kind` is `experiment`, `compile`, `trial`, `eval`, `score` or `compare`."""
        self.run_id = self._mlflow_id = resume or uuid.uuid4().hex
        self._parent = _parent.get()
        self._missing: dict[str, Exception] = self._parent._missing if self._parent else {}
        self.is_on: bool = enabled and (self._parent is None or self._parent.is_on)
        if self.is_on:
            with self._guarded():
                self._start(kind, name, parameters, resume)

    @contextmanager
    def as_parent(self) -> Iterator[None]:
        """Runs that start inside the block are nested under this one."""
        token = _parent.set(self)
        try:
            yield
        finally:
            _parent.reset(token)

    def __enter__(self) -> "TrackedRun":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        status = "FINISHED" if error_type is None else "KILLED" if error_type is KeyboardInterrupt else "FAILED"
        self._log("set_terminated", status)
        if self.is_on and self._missing and not self._parent:
            parts, reason = " or ".join(sorted(self._missing, reverse=True)), _reason([*self._missing.values()][-1])
            notify(f"Warning: MLflow has the run, but not its {parts} ({reason}).")

    def log_metrics(self, metrics: Mapping[str, Any]) -> None:
        if self.is_on:
            from mlflow.entities import Metric

            now = int(time.time() * 1000)
            numbers = {name: float(value) for name, value in metrics.items() if not isinstance(value, str)}
            self._log("log_batch", [Metric(_metric_key(name), value, now, 0) for name, value in numbers.items()])
            for name in metrics.keys() - numbers.keys():
                self._log("set_tag", name, metrics[name])

    def log_file(self, name: str, text: str) -> None:
        self._log("log_text", text, name)

    def log_table(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            with warnings.catch_warnings(action="ignore"):  # pandas warns of how MLflow calls it
                self._log("log_table", {column: [row[column] for row in rows] for column in rows[0]}, name)

    def log_chart(self, name: str, figure: Any) -> None:
        self._log("log_figure", figure, name)

    def describe(self, markdown: str) -> None:
        self._log("set_tag", "mlflow.note.content", clip(markdown, LONGEST_TAG))

    def log_part(self, part: str, log: Callable[..., Result], *arguments: Any) -> Result | None:
        """Call `log` with a `Target`. A server that takes no traces, or no prompts, may still take the rest."""
        if self.is_on and part not in self._missing:
            try:
                return log(Target(self._client, self._experiment, self._mlflow_id), *arguments)
            except Exception as error:
                self._missing[part] = error
        return None

    def _start(self, kind: str, name: str, parameters: Mapping[str, Any], resume: str | None) -> None:
        self._client, self._experiment = open_experiment()
        from mlflow.entities import Param
        from mlflow.exceptions import MlflowException

        if resume:
            with suppress(MlflowException):  # it was deleted since, or begun with tracking off
                self._client.update_run(resume, "RUNNING", name)
                return
        tags = {"kind": kind, **{key: str(parameters[key]) for key in _TAGGED if key in parameters}}
        tags |= {"mlflow.runType": "genai_evaluate"} if kind == "eval" else {}
        tags |= {"mlflow.parentRunId": self._parent._mlflow_id} if self._parent else {}
        self._mlflow_id = self._client.create_run(self._experiment, run_name=name, tags=tags).info.run_id
        self.run_id = resume or self._mlflow_id
        self._client.log_batch(
            self._mlflow_id, params=[Param(key, redact(str(value))) for key, value in parameters.items()]
        )

    def _log(self, method: str, *arguments: Any) -> None:
        if self.is_on:
            with self._guarded():
                getattr(self._client, method)(self._mlflow_id, *arguments)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            run: TrackedRun | None = self
            while run:  # so that there is one warning, not one for each of its siblings
                run.is_on, run = False, run._parent
            notify(f"Warning: MLflow tracking stopped ({_reason(error)}). The results are still kept in {home()}.")


def _reason(error: Exception) -> str:
    return clip(one_line(redact(str(error))), 160)


def _metric_key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name.replace("@", "_at_"))
