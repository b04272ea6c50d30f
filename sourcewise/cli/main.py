"""The `sourcewise` command."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Container
from typing import Annotated

import typer

from sourcewise import __version__
from sourcewise.cli import (
    ask,
    chat,
    compare,
    compile,
    dashboard,
    demo,
    engine,
    evaluate,
    extract,
    inspect,
    mcp,
    questions,
    run,
    score,
    serve,
)
from sourcewise.cli.flags import with_flag_groups
from sourcewise.cli.panels import PanelledCommand
from sourcewise.core.errors import SourcewiseError
from sourcewise.core.files import DISK_FULL
from sourcewise.core.progress import notify
from sourcewise.core.secrets import redact

INTERRUPTED = 130
OBJECTS_BETWEEN_COLLECTIONS = 200_000
COMMANDS = {
    "ask": ask,
    "chat": chat,
    "extract": extract,
    "inspect": inspect,
    "questions": questions,
    "eval": evaluate,
    "compile": compile,
    "compare": compare,
    "score": score,
    "run": run,
    "serve": serve,
    "mcp": mcp,
    "engine": engine,
    "demo": demo,
    "dashboard": dashboard,
}


def application(needed: Container[str] = COMMANDS) -> typer.Typer:
    """Return the command line. A command that is not `needed` is only listed, since its flags are slow to build."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_sourcewise)
    for name, module in COMMANDS.items():
        if name in needed:
            app.command(name, cls=PanelledCommand)(with_flag_groups(module.command))
        else:
            app.command(name, help=module.command.__doc__)(lambda: None)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sourcewise {__version__}")
        raise typer.Exit


def _sourcewise(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Answer questions from your sources, with evidence, and compile the prompts on your own data."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: 0 done, 1 the run failed, 2 bad input. SOURCEWISE_DEBUG=1 shows tracebacks."""
    if arguments is None:  # the process is the command's own
        _tune_the_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app = application(needed=arguments or sys.argv)
        app(arguments, prog_name="sourcewise")
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            print("Interrupted. Finished work is kept: repeat the command to continue.", file=sys.stderr)
        raise
    except Exception as error:
        if os.environ.get("SOURCEWISE_DEBUG"):
            raise
        notify(f"Error: {redact(_explained(error))}")
        sys.exit(getattr(error, "exit_status", 1))


def _tune_the_process() -> None:
    """Spare work that would take a third of a short command's time: mostly collections among what imports create."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # the system frees everything anyway
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "true")  # it would search every installed package for them


def _explained(error: Exception) -> str:
    """Return what failed and what to do, in place of a traceback."""
    if isinstance(error, SourcewiseError):
        return str(error)
    if isinstance(error, OSError) and error.errno in DISK_FULL:
        return f"{error.strerror}. Free some disk space, and repeat the command."
    return f"Unexpected {type(error).__name__}: {error}. Set SOURCEWISE_DEBUG=1 to see where."
