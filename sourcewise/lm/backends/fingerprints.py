"""Telling one set of weights from another that goes by the same name."""

import math
import threading
import time
from collections.abc import Callable

from sourcewise.lm.backends.catalogue import is_snapshot
from sourcewise.lm.context import RUN

SECONDS_TRUSTED_OUTSIDE_A_RUN = 10


class Fingerprint:
    """What is known of the weights behind a model's name. Each run finds that out anew, with `ask`."""

    def __init__(self, model: str, ask: Callable[[], str | None]) -> None:
        self._model = model
        self._ask = ask
        self._asked_at = -math.inf
        self._declared: str | None = None
        self._snapshot: str | None = None
        self._lock = threading.Lock()

    def declared(self, *, fresh: bool = False) -> str | None:
        """Return what the server says before any call. `fresh` asks it again, unless this run already has."""
        now = time.monotonic()
        run = RUN.get()
        if run:
            oldest = run.started
        elif fresh:
            oldest = math.inf
        else:
            oldest = now - SECONDS_TRUSTED_OUTSIDE_A_RUN
        with self._lock:
            if self._asked_at < oldest:
                self._declared = self._ask()
                self._snapshot = None
                self._asked_at = now
            return self._declared

    def current(self) -> str | None:
        """Return what the server declares; or else the snapshot that its latest reply said an alias stands for."""
        return self.declared() or self._snapshot

    def note_reply(self, named: str) -> None:
        """Take the name that a new reply gives its model. An echo of the name that was asked for tells nothing."""
        is_echo = named.endswith(self._model.rpartition("/")[2])
        self._snapshot = named if is_snapshot(named) and not is_echo else None
