"""Ending a run from inside one of DSPy's optimizers, without losing the calls that are under way."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from sourcewise.core.errors import SourcewiseError
from sourcewise.lm.context import EXPERIMENT
from sourcewise.lm.errors import EndpointError

_calls_under_way: dict[Hashable, threading.Event] = {}


@contextmanager
def under_way(key: Hashable) -> Iterator[None]:
    """Mark a call as under way. A thread that makes the same call waits here, and then finds it in the cache."""
    ended = threading.Event()
    while True:
        first = _calls_under_way.setdefault(key, ended)
        if first is ended:
            break
        first.wait()
    try:
        yield
    finally:
        del _calls_under_way[key]
        ended.set()


class _Halt(BaseException):
    """Carries a fatal error past `except Exception`."""


def fatal(error: SourcewiseError) -> BaseException:
    """Return what to raise for an error that must end the run, even from inside one of DSPy's optimizers."""
    if EXPERIMENT.get().is_optimizing:
        return _Halt(error)
    return error


def escalated(error: SourcewiseError) -> BaseException:
    """Return what to raise for a call that has failed for good."""
    if error.ends_run:
        return fatal(error)
    if error.is_outage and EXPERIMENT.get().is_judging:
        remedy = "Candidates cannot be judged fairly in an outage, so none was chosen. Repeat the command to continue."
        return fatal(EndpointError(f"{error} {remedy}"))
    return error


@contextmanager
def escalating_outages() -> Iterator[None]:
    """End the work at an outage inside this block, such as a lost database, if candidates are being judged."""
    try:
        yield
    except SourcewiseError as error:
        if error.is_outage and EXPERIMENT.get().is_judging:
            raise escalated(error) from None
        raise


@contextmanager
def judging_candidates() -> Iterator[None]:
    """End the work at any outage inside this block, since it would count against the candidate that met it."""
    with EXPERIMENT.update(is_judging=True):
        yield


@contextmanager
def halting_on_fatal_errors() -> Iterator[None]:
    """Let a dead server or a spent budget end DSPy's optimizers, which score any exception as a wrong answer."""
    try:
        with EXPERIMENT.update(is_optimizing=True):
            yield
    except _Halt as halt:
        # DSPy abandons its other threads, whose calls are paid for and so worth keeping.
        for ended in _calls_under_way.copy().values():
            ended.wait()
        raise halt.args[0] from None
