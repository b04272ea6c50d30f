"""Answer questions from your sources with DSPy programs, and compile those programs on your own data."""

import os
import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sourcewise.ask import ask as ask
    from sourcewise.ask_all import ask_all as ask_all
    from sourcewise.core.answer import Answer as Answer
    from sourcewise.core.errors import InputError as InputError
    from sourcewise.core.errors import RunError as RunError
    from sourcewise.core.errors import SourcewiseError as SourcewiseError
    from sourcewise.core.outputs import OutputError as OutputError
    from sourcewise.experiments.compare import compare as compare
    from sourcewise.experiments.compile import compile as compile
    from sourcewise.experiments.estimate import estimate as estimate
    from sourcewise.experiments.evaluate import evaluate as evaluate
    from sourcewise.experiments.loading import load_dataset as load_dataset
    from sourcewise.experiments.score import score as score
    from sourcewise.experiments.suite.runner import run as run
    from sourcewise.extract import extract as extract
    from sourcewise.lm.providers import connect as connect
    from sourcewise.programs.saved import load_into as load_into
    from sourcewise.programs.saved import load_program as load_program
    from sourcewise.programs.saved import save_program as save_program
    from sourcewise.questions.drawing import draw_questions as draw_questions
    from sourcewise.questions.feedback import confirm as confirm
    from sourcewise.questions.feedback import correct as correct
    from sourcewise.sources.opening import open_source as open_source

__version__ = "0.3.0"

# The libraries read these when they are imported; without them they report usage or fetch price lists.
for _switch, _value in {
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}.items():
    os.environ.setdefault(_switch, _value)

_EXPORTS = {
    "Answer": "core.answer",
    "InputError": "core.errors",
    "OutputError": "core.outputs",
    "RunError": "core.errors",
    "SourcewiseError": "core.errors",
    "ask": "ask",
    "compare": "experiments.compare",
    "compile": "experiments.compile",
    "confirm": "questions.feedback",
    "correct": "questions.feedback",
    "connect": "lm.providers",
    "draw_questions": "questions.drawing",
    "evaluate": "experiments.evaluate",
    "extract": "extract",
    "load_dataset": "experiments.loading",
    "load_into": "programs.saved",
    "load_program": "programs.saved",
    "open_source": "sources.opening",
    "ask_all": "ask_all",
    "estimate": "experiments.estimate",
    "run": "experiments.suite.runner",
    "save_program": "programs.saved",
    "score": "experiments.score",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    """Import a public name when it is first used, so that importing the package is quick."""
    if name not in _EXPORTS:
        raise AttributeError(f"module 'sourcewise' has no attribute {name!r}")
    return getattr(import_module(f"sourcewise.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


class _Package(ModuleType):
    """The class of this module, which keeps `sourcewise.ask` a function and lets the module be pickled."""

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an attribute, unless importing a module such as `ask` would put it in place of the function."""
        if not (name in _EXPORTS and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by name, as cloudpickle saves a plain module that a user's class refers to."""
        return import_module, (self.__name__,)


sys.modules[__name__].__class__ = _Package
