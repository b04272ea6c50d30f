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
    return f"{_program(module)}-{_optimizer(module)}"


def describe(
    module: Any, data: QuestionSet, contents: SourceContents, lm: Any, *, split: str, seed: int
) -> dict[str, Any]:
    settings = module.settings.model_dump(mode="json") if isinstance(module, Program) else {}
    return {
        "program": _program(module),
        "optimizer": _optimizer(module),
        "model": lm.model,
        **describe_data(data, contents, split=split, seed=seed),
        **{
            f"setting.{name}": clip(value, LONGEST_SETTING) if isinstance(value, str) else value
            for name, value in settings.items()
        },
    }


def describe_data(data: QuestionSet, contents: SourceContents, *, split: str, seed: int) -> dict[str, Any]:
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


def _program(module: Any) -> str:
    return module.name if isinstance(module, Program) else type(module).__name__


def _optimizer(module: Any) -> str:
    has_demos = any(predictor.demos for predictor in module.predictors())
    return str(getattr(module, "provenance", {}).get("optimizer", "few-shot" if has_demos else "zero-shot"))
