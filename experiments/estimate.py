"""What a command would cost, without sending anything."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sourcewise.core.home import scratch_home
from sourcewise.core.usage import Usage
from sourcewise.lm.context import STAND_IN
from sourcewise.lm.dry_run import dry_twin
from sourcewise.lm.metering import metered
from sourcewise.lm.providers import resolve_model
from sourcewise.programs.base import Program

_LEAVE_NO_TRACE = {"track": False, "out": None, "chart": None, "ray": None, "on_step": None, "threads": 1}


def estimate(command: Callable[..., Any], /, *arguments: Any, **options: Any) -> Usage:
    """The usage of `ask`, `ask_all`, `evaluate`, `compile` or `run` with these arguments, as if nothing were cached.

    The program really runs, on replies that are made up. Tokens are counted by an estimate that errs high.
    """
    options |= {name: value for name, value in _LEAVE_NO_TRACE.items() if name in inspect.signature(command).parameters}
    own = (each.own_model() for each in (*arguments, *options.values()) if isinstance(each, Program))
    options["model"] = dry_twin(resolve_model(options.get("model") or next(own, None)))
    if options.get("teacher"):
        options["teacher"] = dry_twin(resolve_model(options["teacher"]))
    with scratch_home(), STAND_IN.set_to(dry_twin), metered() as meter:
        command(*arguments, **options)
    return replace(meter.usage, seconds=0.0)
