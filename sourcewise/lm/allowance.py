"""How many calls an optimizer may still make. Unlike `--max-calls`, it ends the search and keeps the best so far."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sourcewise.lm.context import ALLOWANCES
from sourcewise.lm.errors import ModelError


class AllowanceError(ModelError):
    """The optimizer has made all its calls."""

    is_outage = False


class Allowance:
    """Replayed calls count too, so that a repeated command stops at the same place."""

    def __init__(self, calls: int, on_call: Callable[[], None] | None = None) -> None:
        self.calls = calls
        self._on_call = on_call
        self.spent = 0
        self.tokens = 0
        self._lock = threading.Lock()

    @property
    def left(self) -> int:
        return max(self.calls - self.spent, 0)

    def add_tokens(self, tokens: int) -> None:
        with self._lock:
            self.tokens += tokens

    def spend(self) -> None:
        with self._lock:
            if not self.left:
                raise AllowanceError("The optimizer's calls are spent.")
            self.spent += 1
            if self._on_call:
                self._on_call()


@contextmanager
def allowing(calls: int, on_call: Callable[[], None] | None = None) -> Iterator[Allowance]:
    """Allowances nest: a call is charged to each."""
    allowance = Allowance(min([calls, *(outer.left for outer in ALLOWANCES.get())]), on_call)
    with ALLOWANCES.set_to((allowance, *ALLOWANCES.get())):
        yield allowance
