"""The command `engine`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from sourcewise.cli.flags import Json
from sourcewise.cli.printing import show, show_json, table

if TYPE_CHECKING:
    from sourcewise.local.protocol import ModelState

NOT_RUNNING = "The engine is not running. It starts when a local/ model is asked."
HEADER = ("Model", "Adapter", "Engine", "Window", "State")


class Action(StrEnum):
    """What the command does."""

    STATUS = "status"
    STOP = "stop"


def command(
    action: Annotated[Action, Argument(metavar="ACTION", help="status or stop.")] = Action.STATUS,
    as_json: Json = False,
) -> None:
    """Show the process that runs local/ models, or stop it and free its memory."""
    if action is Action.STOP:
        _stop(as_json=as_json)
    else:
        _show_status(as_json=as_json)


def _stop(*, as_json: bool) -> None:
    from sourcewise.local.launching import stop_engine

    was_running = stop_engine()
    if as_json:
        show_json({"stopped": was_running})
    else:
        show(["The engine was stopped." if was_running else NOT_RUNNING])


def _show_status(*, as_json: bool) -> None:
    from sourcewise.local.client import describe_engine

    engine = describe_engine()
    models = [_facts(state) for state in engine.models] if engine else []
    if as_json:
        show_json({"running": engine is not None, "pid": engine.pid if engine else None, "models": models})
    elif engine is None:
        show([NOT_RUNNING])
    elif not engine.models:
        show([f"The engine runs as process {engine.pid}, with no model loaded."])
    else:
        show([f"The engine runs as process {engine.pid}.", "", *table([HEADER, *map(_row, engine.models)])])


def _facts(state: "ModelState") -> dict[str, object]:
    setup = state.setup
    return {
        "weights": str(setup.weights),
        "adapter": setup.lora.name if setup.lora else None,
        "engine": setup.engine,
        "window": setup.window,
        "requests": state.requests,
        "seconds_left": state.seconds_left,
    }


def _row(state: "ModelState") -> tuple[object, ...]:
    setup = state.setup
    doing = f"idle, unloaded in {state.seconds_left} s"
    if state.requests:
        doing = f"busy, {state.requests} under way"
    return (setup.weights.name, setup.lora.name if setup.lora else "none", setup.engine, f"{setup.window:,}", doing)
