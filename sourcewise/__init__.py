"""Answer questions from your sources with DSPy programs, and compile those programs on your own data."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sourcewise.core.answer import Answer as Answer
    from sourcewise.core.errors import InputError as InputError
    from sourcewise.core.errors import RunError as RunError
    from sourcewise.core.errors import SourcewiseError as SourcewiseError
    from sourcewise.experiments.asking import ask as ask
    from sourcewise.experiments.batches import ask_all as ask_all
    from sourcewise.experiments.comparison import compare as compare
    from sourcewise.experiments.compilation import compile as compile
    from sourcewise.experiments.estimating import estimate as estimate
    from sourcewise.experiments.evaluation import evaluate as evaluate
    from sourcewise.experiments.loading import load_dataset as load_dataset
    from sourcewise.experiments.running import run as run
    from sourcewise.experiments.scoring import score as score
    from sourcewise.lm.providers import connect as connect
    from sourcewise.optimizers.saved import load_program as load_program
    from sourcewise.optimizers.saved import save_program as save_program
    from sourcewise.sources.opening import open_source as open_source

__version__ = "0.1.0"

# The libraries read these when they are imported; without them they report usage or fetch price lists.
for _switch, _value in {
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "DO_NOT_TRACK": "1",
}.items():
    os.environ.setdefault(_switch, _value)

_EXPORTS = {
    "Answer": "core.answer",
    "InputError": "core.errors",
    "RunError": "core.errors",
    "SourcewiseError": "core.errors",
    "ask": "experiments.asking",
    "compare": "experiments.comparison",
    "compile": "experiments.compilation",
    "connect": "lm.providers",
    "evaluate": "experiments.evaluation",
    "load_dataset": "experiments.loading",
    "load_program": "optimizers.saved",
    "open_source": "sources.opening",
    "ask_all": "experiments.batches",
    "estimate": "experiments.estimating",
    "run": "experiments.running",
    "save_program": "optimizers.saved",
    "score": "experiments.scoring",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'sourcewise' has no attribute {name!r}")
    return getattr(import_module(f"sourcewise.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
