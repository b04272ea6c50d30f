"""Holding the calls to one model to `--threads`, however many callers share it."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from sourcewise.lm.context import THREADS

MOST_THREADS = 256
_calls_in_flight: Counter[int] = Counter()
_call_ended = threading.Condition()


@contextmanager
def call_slot(model: object) -> Iterator[None]:
    """Wait until one more call may be made to this model. Only a number of threads that was asked for is a limit."""
    limit = THREADS.get() or MOST_THREADS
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
