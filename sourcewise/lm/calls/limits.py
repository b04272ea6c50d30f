"""Limits on calls: how many are sent in all, and how many at once."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from sourcewise.core.errors import InputError
from sourcewise.lm.context import CALL_OPTIONS
from sourcewise.lm.errors import BudgetError

MOST_THREADS = 256
_calls_in_flight: Counter[int] = Counter()
_call_ended = threading.Condition()


class Budget:
    """A hard cap on the calls sent, shared by every thread and model of a command.

    Every request counts, retries included. Replies from the cache are free.
    """

    def __init__(self, max_calls: int | None = None) -> None:
        if max_calls is not None and max_calls < 0:
            raise InputError(f"--max-calls cannot be negative, and is {max_calls}.")
        self.max_calls = max_calls
        self.sent = 0
        self._lock = threading.Lock()

    def spend(self) -> None:
        """Count one request, or refuse it at the cap."""
        with self._lock:
            if self.max_calls is not None and self.sent >= self.max_calls:
                raise BudgetError(
                    f"Stopped at the cap of {self.max_calls} model calls. Finished work is kept: "
                    "repeat the command to continue, or raise --max-calls."
                )
            self.sent += 1


@contextmanager
def call_slot(model: object) -> Iterator[None]:
    """Wait until one more call may be made to this model. Only a number of threads that was asked for is a limit."""
    limit = CALL_OPTIONS.get().threads or MOST_THREADS
    with _call_ended:
        _call_ended.wait_for(lambda: _calls_in_flight[id(model)] < limit)
        _calls_in_flight[id(model)] += 1
    try:
        yield
    finally:
        with _call_ended:
            _calls_in_flight[id(model)] -= 1
            if not _calls_in_flight[id(model)]:
                del _calls_in_flight[id(model)]
            _call_ended.notify_all()
