"""What DSPy's own code is doing further up the call stack, in the two cases where it tells a module nothing."""

import inspect
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

import dspy
from dspy.primitives.base_module import BaseModule

from sourcewise.lm.context import EXPERIMENT

_EVALUATION = "dspy.evaluate."
_OPTIMIZERS = "dspy.teleprompt."


class Purpose(NamedTuple):
    """What an answer is wanted for, by our own code or by DSPy's."""

    is_scored: bool
    is_optimized: bool
    """Whether an optimizer is at work, and may learn from every call that is made."""


def purpose_of_the_call() -> Purpose:
    """Return what the callers want an answer for. `dspy.Evaluate` and all of DSPy's optimizers score it."""
    experiment = EXPERIMENT.get()
    callers = _calling_modules()
    by_an_evaluation = any(name.startswith(_EVALUATION) for name in callers)
    by_an_optimizer = any(name.startswith(_OPTIMIZERS) for name in callers)
    return Purpose(
        is_scored=experiment.is_scored or by_an_evaluation or by_an_optimizer,
        is_optimized=experiment.is_optimizing or by_an_optimizer,
    )


def is_being_optimized() -> bool:
    """Return whether one of our optimizers or of DSPy's is at work."""
    return purpose_of_the_call().is_optimized


def _calling_modules() -> set[str]:
    """Return the names of the Python modules that are on the call stack.

    A user's module may have passed the call to another thread, by `batch` or `acall`. Which thread it came from is
    not known, so all are looked at: a correction that goes unused does less harm than a score that is too kind.
    """
    innermost_frames = [inspect.currentframe()]
    is_called_by_a_module = len(dspy.settings.caller_modules or ()) > 1
    if is_called_by_a_module:
        innermost_frames = list(sys._current_frames().values())
    names: set[str] = set()
    for innermost in innermost_frames:
        names.update(frame.f_globals.get("__name__", "") for frame in _stack(innermost))
    return names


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
