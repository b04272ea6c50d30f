"""How many calls an optimizer may still make. Unlike `--max-calls`, it ends the search and keeps the best so far."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sourcewise.lm.context import CALL_LIMITS
from sourcewise.lm.errors import ModelError


class CallLimitError(ModelError):
    """The optimizer has made all its calls."""

    is_outage = False


class CallLimit:
    """A count of calls and their tokens, with a cap on the calls.

    Replayed calls count too, so that a repeated command stops at the same place.
    """

    def __init__(self, calls: int, on_call: Callable[[], None] | None = None) -> None:
        self.calls = calls
        self.spent = 0
        self.tokens = 0
        self._on_call = on_call
        self._lock = threading.Lock()

    @property
    def left(self) -> int:
        """The number of calls that may still be made."""
        return max(self.calls - self.spent, 0)

    def add_tokens(self, tokens: int) -> None:
        """Count the tokens of a call that has ended."""
        with self._lock:
            self.tokens += tokens

    def spend(self) -> None:
        """Count one call, or raise `CallLimitError` if none is left."""
        with self._lock:
            if not self.left:
                raise CallLimitError("The optimizer's calls are spent.")
            self.spent += 1
            if self._on_call:
                self._on_call()


@contextmanager
def limit_calls(calls: int, on_call: Callable[[], None] | None = None) -> Iterator[CallLimit]:
    """Allow this many calls inside the block. Limits nest: a call counts against each."""
    outer_limits = CALL_LIMITS.get()
    for outer in outer_limits:
        calls = min(calls, outer.left)
    limit = CallLimit(calls, on_call)
    with CALL_LIMITS.set_to((limit, *outer_limits)):
        yield limit
