"""Runs, as the call cache sees them.

Other weights may come to stand behind a model's name. Unless its server says which they are, a reply is therefore
kept only for the run that asked for it, until that run finishes.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from sourcewise.core.errors import HomeError
from sourcewise.core.files import digest
from sourcewise.core.store import store
from sourcewise.lm.context import RUN


@dataclass
class Run:
    """A piece of work that can be stopped, and continued by asking for it again."""

    token: str | None = None
    """Marks the replies of a named run. Runs without a name share theirs."""
    started: float = field(default_factory=time.monotonic)
    used_keys: set[str] = field(default_factory=set)
    had_outage: bool = False

    def key_for(self, call: str) -> str:
        """Return the cache key of a reply that serves only this run."""
        key = f"run-{self.token or 'unnamed'}-{call}"
        self.used_keys.add(key)
        return key


@contextmanager
def resumable(name: Any) -> Iterator[None]:
    """Do work that is scored. If it is stopped, the next block of the same `name` continues from its replies.

    Inside another such block, the work is a part of that one.
    """
    outer = RUN.get()
    if outer and outer.token:
        yield
        return
    token_key = f"token-{digest(name)}"
    with store() as db:
        db.execute("INSERT OR IGNORE INTO calls VALUES (?, ?, 0)", [token_key, uuid.uuid4().hex])
        (token,) = db.execute("SELECT response FROM calls WHERE key = ?", [token_key]).fetchone()
    with RUN.set_to(Run(token)):
        yield
    with store() as db:
        db.execute("DELETE FROM calls WHERE key = ?", [token_key])
        db.execute("DELETE FROM calls WHERE key GLOB ?", [f"run-{token}-*"])


@contextmanager
def in_a_run() -> Iterator[None]:
    """Give work that is in no run a run without a name. Its replies outlast it only if it was not completed."""
    if RUN.get():
        yield
        return
    run = Run()
    with RUN.set_to(run):
        yield
    if run.used_keys and not run.had_outage:
        # A full disk must not cost the user the answer.
        with suppress(HomeError), store() as db:
            db.conn.executemany("DELETE FROM calls WHERE key = ?", [[key] for key in run.used_keys.copy()])
