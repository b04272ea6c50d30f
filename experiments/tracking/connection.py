"""Reaching MLflow: where its store is, how its client is set up, and which experiment is ours."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus
from itertools import count
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from filelock import FileLock

from sourcewise.core.addresses import is_local_url
from sourcewise.core.home import home
from sourcewise.core.progress import notify

EXPERIMENT = "sourcewise"
DATABRICKS_SHARED_FOLDER = "/Shared"
DATABRICKS_USER_ROUTE = "/api/2.0/preview/scim/v2/Me"
DATABASE_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql")
BARE_SERVICES = ("databricks", "databricks-uc")
_ADDRESSES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_S3_ENDPOINT_URL", "DATABRICKS_HOST")
# MLflow's own patience with a dead server is several minutes for each call.
_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",  # it would copy the working folder's project files into a model
}


def tracking_uri() -> str:
    """Return the address of MLflow's store: the user's, or else a database in the home."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


@contextmanager
def as_the_process_store() -> Iterator[None]:
    """Make our store MLflow's default inside the block, for the few of its calls that take no address."""
    is_set = "MLFLOW_TRACKING_URI" in os.environ
    os.environ["MLFLOW_TRACKING_URI"] = tracking_uri()
    try:
        yield
    finally:
        if not is_set:
            del os.environ["MLFLOW_TRACKING_URI"]


def store_lock() -> FileLock:
    """Return the lock that is held while anything is created that two processes must not both create."""
    return FileLock(home() / "mlflow.lock")


def is_databricks(uri: str) -> bool:
    """Return whether an address names a Databricks workspace."""
    return uri.partition("://")[0] == "databricks"


def is_remote(uri: str) -> bool:
    """Return whether the address names a service, which keeps artifacts itself. Only a folder or a database does not.

    Plug-ins add schemes of their own, such as `azureml://` and SageMaker's `arn:`.
    """
    scheme = urlsplit(uri).scheme.partition("+")[0]
    is_folder = scheme == "file" or len(scheme) <= 1  # one letter is a Windows drive
    return uri in BARE_SERVICES or not (is_folder or scheme in DATABASE_SCHEMES)


def quiet_mlflow() -> Any:
    """Import MLflow, set up to be brief and impatient, and return the module."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    _keep_loopback_from_proxies()
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    return mlflow


def _keep_loopback_from_proxies() -> None:
    """Add local servers to `no_proxy`, since MLflow's HTTP client has no setting of its own."""
    exempt = getproxies_environment().get("no", "")
    for name in _ADDRESSES:
        address = os.environ.get(name, "")
        if address.startswith("http") and is_local_url(address) and exempt != "*":
            hosts = dict.fromkeys([*exempt.split(","), urlsplit(address).hostname])
            exempt = ",".join(filter(None, hosts))
            os.environ.update(no_proxy=exempt, NO_PROXY=exempt)


def prepare_tracking() -> Any:
    """Make a store in a SQLite file fit for MLflow to open, and return the module `mlflow`."""
    mlflow = quiet_mlflow()
    from sourcewise.experiments.tracking.sqlite_store import prepare_store

    with store_lock():
        prepare_store(tracking_uri())
    return mlflow


def open_experiment() -> tuple[Any, str]:
    """Return a client, and the id of our experiment, which is created if need be."""
    mlflow = prepare_tracking()
    uri = tracking_uri()
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT
    if is_databricks(uri) and not name.startswith("/"):
        name = f"{_databricks_folder(uri)}/{name}"
    with store_lock():
        client = mlflow.MlflowClient(uri)
        # A deleted experiment keeps its name, and restoring it would undo the user's choice.
        for number in count(1):
            candidate = name if number == 1 else f"{name}-{number}"
            experiment = client.get_experiment_by_name(candidate)
            if experiment is None:
                break
            if experiment.lifecycle_stage != "deleted":
                return client, str(experiment.experiment_id)
        # A database has no folder for artifacts, and would use the working directory.
        artifacts = None if is_remote(uri) else home("artifacts").as_uri()
        return client, str(client.create_experiment(candidate, artifacts))


@cache
def _databricks_folder(uri: str) -> str:
    """Return the user's own folder, since the whole workspace can see the shared one."""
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
