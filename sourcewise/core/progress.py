"""Notices and progress bars. They go to standard error, so that standard output holds only the result."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from sourcewise.core.home import home
from sourcewise.core.text import printable

SECONDS_BETWEEN_LINES = 30
# A terminal takes one live display, so nested and concurrent work shares it.
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    MofNCompleteColumn(),
    TimeRemainingColumn(),
    console=Console(stderr=True),
    transient=True,
    redirect_stdout=False,
    redirect_stderr=False,
    speed_estimate_period=600,
)
_drawing = threading.Lock()
_kept: list[TextIO] = []


def notify(message: str) -> None:
    print(printable(message), file=_stream(), flush=True)


def notify_once(name: str, message: str) -> None:
    """Say it the first time that this home meets `name`."""
    said = home() / f"{name}-notice"
    if not said.exists():
        notify(message)
        with suppress(OSError):
            said.touch()


@contextmanager
def kept_visible() -> Iterator[None]:
    """Our notices keep their stream while a library's chatter is redirected."""
    _kept.append(_stream())
    try:
        yield
    finally:
        _kept.pop()


def _stream() -> TextIO:
    return _kept[-1] if _kept else sys.stderr


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield a function that counts items done, by default one. A log file gets an occasional line instead of a bar."""
    if _stream().isatty():
        with _drawing:
            _bars.console.file = _stream()
            task = _bars.add_task(printable(title), total=total, completed=done)
            _bars.start()
        try:
            yield lambda count=1: _bars.advance(task, count)
        finally:
            with _drawing:
                _bars.remove_task(task)
                if not _bars.tasks:
                    _bars.stop()
        return
    started = last_line = time.monotonic()
    done_before = done

    def advance(count: int = 1) -> None:
        nonlocal done, last_line
        done += count
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES and done_before < done < total:
            last_line = time.monotonic()
            left = (last_line - started) * (total - done) / (done - done_before)
            notify(f"{title}: {done:,}/{total:,}, about {timedelta(seconds=round(left))} left")

    yield advance
