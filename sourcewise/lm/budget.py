"""A hard cap on the calls sent, shared by every thread and model of a command."""

import threading

from sourcewise.core.errors import InputError
from sourcewise.lm.errors import BudgetError


class Budget:
    """Every request sent counts, retries included. Replies from the cache are free."""

    def __init__(self, max_calls: int | None = None) -> None:
        if max_calls is not None and max_calls < 0:
            raise InputError(f"--max-calls cannot be negative, and is {max_calls}.")
        self.max_calls = max_calls
        self.sent = 0
        self._lock = threading.Lock()

    def spend(self) -> None:
        with self._lock:
            if self.max_calls is not None and self.sent >= self.max_calls:
                raise BudgetError(
                    f"Stopped at the cap of {self.max_calls} model calls. Finished work is kept: "
                    "repeat the command to continue, or raise --max-calls."
                )
            self.sent += 1
