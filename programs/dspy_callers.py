"""What DSPy's own code is doing further up the call stack, in the two cases where it tells a module nothing."""

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

from dspy.primitives.base_module import BaseModule

_SCORING_PACKAGES = ("dspy.evaluate.", "dspy.teleprompt.")


def is_scored_by_dspy() -> bool:
    """Return whether `dspy.Evaluate` or one of DSPy's optimizers is among the callers."""
    return any(frame.f_globals.get("__name__", "").startswith(_SCORING_PACKAGES) for frame in _callers())


def state_being_loaded() -> dict[str, Any] | None:
    """Return the saved state that a module's `load` is applying, if that is among the callers."""
    for frame in _callers():
        if frame.f_code is BaseModule.load_state.__code__:
            state: dict[str, Any] | None = frame.f_locals.get("state")
            return state
    return None


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    frame = frame.f_back if frame else None
    while frame is not None:
        yield frame
        frame = frame.f_back
