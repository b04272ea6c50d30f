"""Notices and progress bars. They go to standard error, so that standard output holds only the result."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, TextIO

from sourcewise.core.home import home
from sourcewise.core.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

SECONDS_BETWEEN_LINES = 30
_bars_lock = threading.Lock()
_kept_streams: list[TextIO] = []


def notify(message: str) -> None:
    """Print a notice on standard error."""
    print(printable(message), file=_stream(), flush=True)


def notify_once(name: str, message: str) -> None:
    """Print a notice, unless this home has already shown the one called `name`."""
    said = home() / f"{name}-notice"
    if not said.exists():
        notify(message)
        with suppress(OSError):
            said.touch()


@contextmanager
def kept_visible() -> Iterator[None]:
    """Keep our notices on their stream until the block ends, while a library's chatter is redirected."""
    _kept_streams.append(_stream())
    try:
        yield
    finally:
        _kept_streams.pop()


def _stream() -> TextIO:
    return _kept_streams[-1] if _kept_streams else sys.stderr


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield a function that counts items done, by default one. A log file gets an occasional line instead of a bar."""
    if _stream().isatty():
        with _bar(title, total, done) as advance:
            yield advance
    else:
        yield _line_printer(title, total, done)


@cache
def _shared_bars() -> "Progress":
    """Return the one live display that a terminal takes, which nested and concurrent work shares."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    return Progress(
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


@contextmanager
def _bar(title: str, total: int, done: int) -> Iterator[Callable[..., None]]:
    with _bars_lock:
        bars = _shared_bars()
        bars.console.file = _stream()
        task = bars.add_task(printable(title), total=total, completed=done)
        bars.start()
    try:
        yield lambda count=1: bars.advance(task, count)
    finally:
        with _bars_lock:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()


def _line_printer(title: str, total: int, done: int) -> Callable[..., None]:
    started = time.monotonic()
    last_printed = started
    done_before = done

    def advance(count: int = 1) -> None:
        nonlocal done, last_printed
        done += count
        now = time.monotonic()
        if now - last_printed >= SECONDS_BETWEEN_LINES and done_before < done < total:
            last_printed = now
            seconds_left = (now - started) * (total - done) / (done - done_before)
            notify(f"{title}: {done:,}/{total:,}, about {timedelta(seconds=round(seconds_left))} left")

    return advance
