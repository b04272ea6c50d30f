"""What DSPy's own code is doing further up the call stack, in the two cases where it tells a module nothing."""

import inspect
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import dspy
from dspy.primitives.base_module import BaseModule

from sourcewise.lm.context import EXPERIMENT

_EVALUATION = "dspy.evaluate."
_OPTIMIZERS = "dspy.teleprompt."


def is_scored_by_dspy() -> bool:
    """Return whether `dspy.Evaluate` or one of DSPy's optimizers is among the callers."""
    return _is_called_from(_EVALUATION, _OPTIMIZERS)


def is_being_optimized() -> bool:
    """Return whether one of our optimizers or of DSPy's is at work, and may learn from every call that is made."""
    return EXPERIMENT.get().is_optimizing or _is_called_from(_OPTIMIZERS)


def _is_called_from(*packages: str) -> bool:
    """Return whether code of these packages is among the callers.

    A user's module may have passed the call to another thread, by `batch` or `acall`. Which thread it came from is
    not known, so all are looked at: a correction that goes unused does less harm than a score that is too kind.
    """
    innermost_frames = [inspect.currentframe()]
    is_called_by_a_module = len(dspy.settings.caller_modules or ()) > 1
    if is_called_by_a_module:
        innermost_frames = list(sys._current_frames().values())
    for innermost in innermost_frames:
        for frame in _stack(innermost):
            if frame.f_globals.get("__name__", "").startswith(packages):
                return True
    return False


def state_being_loaded() -> dict[str, Any] | None:
    """Return the saved state that a module's `load` is applying, if that is among the callers."""
    for frame in _stack(inspect.currentframe()):
        if frame.f_code is BaseModule.load_state.__code__:
            state: dict[str, Any] | None = frame.f_locals.get("state")
            return state
    return None


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back
