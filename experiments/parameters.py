"""How a run is named and described, the same way in our store and in MLflow."""

import platform
from typing import Any

import dspy

from sourcewise import __version__
from sourcewise.core.text import clip
from sourcewise.programs.base import Program
from sourcewise.questions.contents import SourceContents
from sourcewise.questions.question_set import QuestionSet

LONGEST_SETTING = 500


def run_name(module: Any) -> str:
    """Return the name of a run that was given none, such as `structgpt-zero-shot`."""
    return f"{_program_name(module)}-{_optimizer_name(module)}"


def describe(
    module: Any, data: QuestionSet, contents: SourceContents, lm: Any, *, split: str, seed: int
) -> dict[str, Any]:
    """Return a run's parameters: its program, model and questions, and the program's profile and settings."""
    parameters = {
        "program": _program_name(module),
        "optimizer": _optimizer_name(module),
        "model": lm.model,
        **describe_data(data, contents, split=split, seed=seed),
    }
    if isinstance(module, Program):
        parameters["profile"] = module.profile_for(lm).name
        for name, value in module.settings.model_dump(mode="json").items():
            parameters[f"setting.{name}"] = clip(value, LONGEST_SETTING) if isinstance(value, str) else value
    return parameters


def describe_data(data: QuestionSet, contents: SourceContents, *, split: str, seed: int) -> dict[str, Any]:
    """Return the parameters that say which questions a run had, and under which versions."""
    return {
        "data": data.name,
        "split": split,
        "n": contents.size,
        "seed": seed,
        "data_hash": contents.digest(),
        "sourcewise_version": __version__,
        "dspy_version": dspy.__version__,
        "python_version": platform.python_version(),
    }


def _program_name(module: Any) -> str:
    if isinstance(module, Program):
        return module.name
    return type(module).__name__


def _optimizer_name(module: Any) -> str:
    provenance = getattr(module, "provenance", {})
    if "optimizer" in provenance:
        return str(provenance["optimizer"])
    if any(predictor.demos for predictor in module.predictors()):
        return "few-shot"
    return "zero-shot"
