"""The clock for time limits. It stands still while the embedded model keeps every other thread from running."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """A monotonic clock that can be stopped."""

    def __init__(self) -> None:
        # One value, so that a reader needs no lock: the seconds lost so far, and where it stands if it is stopped.
        self._state: tuple[float, float | None] = (0.0, None)
        self._stopping = threading.Lock()

    def now(self) -> float:
        """Return the time in seconds, without those for which the clock was stopped."""
        lost, stands_at = self._state
        if stands_at is not None:
            return stands_at
        return time.monotonic() - lost

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Stop the clock until the block ends, for a native call that holds the interpreter's lock."""
        with self._stopping:
            stands_at = self.now()
            self._state = (0.0, stands_at)
            try:
                yield
            finally:
                self._state = (time.monotonic() - stands_at, None)


CLOCK = Clock()
