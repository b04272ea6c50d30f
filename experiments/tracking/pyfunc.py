"""What `mlflow.pyfunc.load_model` makes of a logged program. Its sources and model are fixed as it is loaded."""

from collections.abc import Mapping
from typing import Any

import dspy
import numpy as np
import pandas as pd
from mlflow import MlflowException
from mlflow.protos.databricks_pb2 import INTERNAL_ERROR, TEMPORARILY_UNAVAILABLE

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError, SourcewiseError
from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, well_formed
from sourcewise.lm.providers import concurrently, connect, resolve_model, using
from sourcewise.programs.base import LONGEST_QUESTION, checked_question
from sourcewise.programs.escalation import escalating_to
from sourcewise.programs.history import turns_of
from sourcewise.programs.saved import load_program
from sourcewise.sources.opening import open_sources

FIELDS = ("question", "choices", "history")
MOST_QUESTIONS = 32
MOST_CHOICES = 26


class LoadedProgram:
    """A compiled program with its sources open, which answers requests."""

    def __init__(self, file: str, config: Mapping[str, Any]) -> None:
        if not config.get("source"):
            raise InputError('This model has no source of its own. Load it with model_config={"source": ...}.')
        self.program = load_program(file)
        self.sources = open_sources(config["source"])
        self.threads = config["threads"]
        self.model: dspy.BaseLM | None = config["model"]
        # Requests share one connected model, and so its limit on calls at once.
        if isinstance(config["model"], str) or config["base_url"]:
            self.model = connect(config["model"], base_url=config["base_url"])
        self.stronger_model = resolve_model(config["escalate"]) if config.get("escalate") else None

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        """Return an answer for each question. One that fails has the status `failed`, and an `error`."""
        try:
            requests = [_checked(record) for record in records_in(_plain(model_input))]
            with using(resolve_model(self.model), self.threads), escalating_to(self.stronger_model):
                return concurrently(self._answer, requests)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(redact(str(error))) from error
        except SourcewiseError as error:
            raise MlflowException(redact(str(error)), TEMPORARILY_UNAVAILABLE) from error
        except Exception as error:  # the scoring server would blame the request, and send it a traceback
            raise MlflowException(redact(str(error)), INTERNAL_ERROR) from error

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            answer: Answer = self.program(source=self.sources, **request)
        except SourcewiseError as error:
            if error.ends_run or error.is_outage:
                raise
            return {"question": request["question"], "status": "failed", "error": redact(str(error))}
        return answer.to_dict()


def _load_pyfunc(file: str, config: Mapping[str, Any]) -> LoadedProgram:
    """Load a logged model. MLflow calls this by its name."""
    return LoadedProgram(file, config)


def _plain(given: Any) -> Any:
    """Return a request as lists and dicts again, after MLflow has turned its JSON into frames and arrays."""
    if isinstance(given, pd.DataFrame):
        return [_plain(row.dropna().to_dict()) for _, row in given.iterrows()]
    if isinstance(given, np.ndarray | np.generic | pd.Series):
        return _plain(given.tolist())
    if isinstance(given, Mapping):
        return {key: _plain(value) for key, value in given.items()}
    if isinstance(given, list | tuple):
        return [_plain(item) for item in given]
    return given


def records_in(given: Any) -> list[Any]:
    """Return a record for each question of a request: one text or record, a list of them, or columns."""
    if isinstance(given, dict) and isinstance(given.get("question"), list):
        if any(not isinstance(column, list) or len(column) != len(given["question"]) for column in given.values()):
            raise InputError("Where `question` is a list, every field needs an item for each question.")
        given = [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]
    records = given if isinstance(given, list) else [given]
    if not 1 <= len(records) <= MOST_QUESTIONS:
        raise InputError(f"A request holds from 1 to {MOST_QUESTIONS} questions, and this has {len(records):,}.")
    return [record if isinstance(record, dict) else {"question": record} for record in records]


def _checked(record: dict[str, Any]) -> dict[str, Any]:
    """Return a record as a program's arguments, or refuse it."""
    others = [name for name in record if name not in FIELDS]
    if others:
        raise InputError(
            f"A request has only {', '.join(FIELDS)}, and no {clip(str(others[0]), 40)!r}. "
            "The sources and the model are chosen at start-up."
        )
    if not isinstance(record.get("question"), str):
        raise InputError("A request needs a `question`, as text.")
    choices = record.get("choices") or []
    is_text = isinstance(choices, list) and all(isinstance(choice, str) and choice.strip() for choice in choices)
    if not is_text or len(choices) > MOST_CHOICES or len("".join(choices)) > LONGEST_QUESTION:
        raise InputError(
            f"`choices` is a list of up to {MOST_CHOICES} texts, of {LONGEST_QUESTION:,} characters in all."
        )
    history = record.get("history") or []
    turns_of(history if isinstance(history, list) else [history, None])  # raises unless it is a list of turns
    return {
        "question": checked_question(record["question"]),
        "choices": list(map(well_formed, choices)),
        "history": history,
    }
