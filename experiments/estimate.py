"""What a command would cost, without sending anything."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sourcewise.core.home import scratch_home
from sourcewise.core.usage import Estimate, Usage
from sourcewise.lm.context import STAND_IN
from sourcewise.lm.dry_run import Way, dry_twin
from sourcewise.lm.metering import metered
from sourcewise.lm.providers import resolve_model
from sourcewise.programs.base import Program

_LEAVE_NO_TRACE = {"track": False, "out": None, "chart": None, "ray": None, "on_step": None, "threads": 1}


def estimate(command: Callable[..., Any], /, *arguments: Any, **options: Any) -> Estimate:
    """Return what `ask`, `ask_all`, `evaluate`, `compile` or `run` would use with these arguments, and no cache.

    The program really runs, on replies that are made up. Tokens are counted by an estimate that errs high.
    With `escalate`, every question is counted for both models.
    """
    # The command may run twice, and an iterator of questions would be spent by then.
    arguments = tuple(map(_repeatable, arguments))
    options = {name: _repeatable(value) for name, value in options.items()}
    way = Way(reads_all=True)
    usage = _usage_of(command, arguments, dict(options), way)
    on_a_part = None
    if way.was_assumed:
        on_a_part = _usage_of(command, arguments, dict(options), Way(reads_all=False))
    return Estimate(**vars(usage), on_a_part=on_a_part)


def _repeatable(argument: Any) -> Any:
    return list(argument) if isinstance(argument, Iterator) else argument


def _usage_of(command: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any], way: Way) -> Usage:
    twin = partial(dry_twin, way=way)
    accepted = inspect.signature(command).parameters
    for name, value in _LEAVE_NO_TRACE.items():
        if name in accepted:
            options[name] = value
    model = options.get("model")
    programs = [given for given in (*arguments, *options.values()) if isinstance(given, Program)]
    if not model and programs:
        model = programs[0].own_model()
    if isinstance(model, list | tuple):
        options["model"] = [twin(resolve_model(each)) for each in model]
    else:
        options["model"] = twin(resolve_model(model))
    for role in ("teacher", "escalate"):
        if options.get(role):
            options[role] = twin(resolve_model(options[role]))
    with scratch_home(), STAND_IN.set_to(twin), metered() as meter:
        command(*arguments, **options)
    return replace(meter.usage, seconds=0.0)
