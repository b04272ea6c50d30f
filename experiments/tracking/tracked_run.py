"""Mirroring runs in MLflow. Our own store has the results, so trouble here costs one warning and nothing else."""

import re
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from sourcewise.core.home import home
from sourcewise.core.progress import notify
from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, one_line
from sourcewise.experiments.tracking.connection import open_experiment

Result = TypeVar("Result")
LONGEST_TAG = 5000
DESCRIPTION_TAG = "mlflow.note.content"
PARENT_TAG = "mlflow.parentRunId"
_TAGGED = ("program", "optimizer", "data", "verdict", "questions")
_parent: ContextVar["TrackedRun | None"] = ContextVar("parent", default=None)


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
        """Start a run, or `resume` one. `kind` is `experiment`, `compile`, `trial`, `eval`, `score` or `compare`."""
        self.run_id = resume or uuid.uuid4().hex
        self._mlflow_id = self.run_id
        self._parent = _parent.get()
        self._missing: dict[str, Exception] = self._parent._missing if self._parent else {}
        """The parts that MLflow has refused, and why. Nested runs share it."""
        self.is_on: bool = enabled and (self._parent is None or self._parent.is_on)
        if self.is_on:
            with self._guarded():
                self._start(kind, name, parameters, resume)

    @contextmanager
    def as_parent(self) -> Iterator[None]:
        """Nest the runs that start inside the block under this one."""
        token = _parent.set(self)
        try:
            yield
        finally:
            _parent.reset(token)

    def __enter__(self) -> "TrackedRun":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            status = "FINISHED"
        elif error_type is KeyboardInterrupt:
            status = "KILLED"
        else:
            status = "FAILED"
        self._log("set_terminated", status)
        if self.is_on and self._missing and not self._parent:
            parts = " or ".join(sorted(self._missing, reverse=True))
            last_error = list(self._missing.values())[-1]
            notify(f"Warning: MLflow has the run, but not its {parts} ({_reason(last_error)}).")

    def log_metrics(self, metrics: Mapping[str, Any]) -> None:
        """Log numbers as metrics, and texts as tags."""
        if not self.is_on:
            return
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        numbers = {name: float(value) for name, value in metrics.items() if not isinstance(value, str)}
        self._log("log_batch", [Metric(_metric_key(name), value, now, 0) for name, value in numbers.items()])
        for name in metrics.keys() - numbers.keys():
            self._log("set_tag", name, metrics[name])

    def log_series(self, name: str, values: Mapping[int, float]) -> None:
        """Log a metric's value at each step, which MLflow draws as a line."""
        if not (self.is_on and values):
            return
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        self._log("log_batch", [Metric(_metric_key(name), value, now, step) for step, value in values.items()])

    def log_file(self, name: str, text: str) -> None:
        """Log a text as a file of the run."""
        self._log("log_text", text, name)

    def log_table(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Log rows as a table, if there are any."""
        if not rows:
            return
        columns = {column: [row[column] for row in rows] for column in rows[0]}
        with warnings.catch_warnings(action="ignore"):  # pandas warns of how MLflow calls it
            self._log("log_table", columns, name)

    def log_chart(self, name: str, figure: Any) -> None:
        """Log a Matplotlib figure."""
        self._log("log_figure", figure, name)

    def describe(self, markdown: str) -> None:
        """Set the description at the top of the run's page."""
        self._log("set_tag", DESCRIPTION_TAG, clip(markdown, LONGEST_TAG))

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
        tags = {key: str(parameters[key]) for key in _TAGGED if key in parameters}
        tags["kind"] = kind
        if kind == "eval":
            tags["mlflow.runType"] = "genai_evaluate"
        if self._parent:
            tags[PARENT_TAG] = self._parent._mlflow_id
        self._mlflow_id = self._client.create_run(self._experiment, run_name=name, tags=tags).info.run_id
        self.run_id = resume or self._mlflow_id
        self._client.log_batch(
            self._mlflow_id, params=[Param(key, redact(str(value))) for key, value in parameters.items()]
        )

    def _log(self, method: str, *arguments: Any) -> None:
        """Call a method of MLflow's client on this run."""
        if self.is_on:
            with self._guarded():
                getattr(self._client, method)(self._mlflow_id, *arguments)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Turn tracking off, with one warning, if the block fails."""
        try:
            yield
        except Exception as error:
            run: TrackedRun | None = self
            while run:  # so that there is one warning, not one for each of its siblings
                run.is_on = False
                run = run._parent
            notify(f"Warning: MLflow tracking stopped ({_reason(error)}). The results are still kept in {home()}.")


def _reason(error: Exception) -> str:
    return clip(one_line(redact(str(error))), 160)


def _metric_key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name.replace("@", "_at_"))
