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

from sourcewise.core.errors import HomeError, SourcewiseError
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

    @property
    def prefix(self) -> str:
        """What the cache keys of the replies that serve only this run start with."""
        return f"run-{self.token or 'unnamed'}-"

    def note_keys(self, keys: list[str]) -> None:
        """Remember which of these cache keys serve only this run."""
        self.used_keys.update(key for key in keys if key.startswith(self.prefix))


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
    run = Run(token)
    with RUN.set_to(run):
        yield
    with store() as db:
        db.execute("DELETE FROM calls WHERE key = ?", [token_key])
        db.execute("DELETE FROM calls WHERE key GLOB ?", [f"{run.prefix}*"])


@contextmanager
def in_a_run() -> Iterator[None]:
    """Give work that is in no run a run without a name. Its replies outlast it only if it is worth resuming."""
    if RUN.get():
        yield
        return
    run = Run()
    try:
        with RUN.set_to(run):
            yield
    except SourcewiseError as error:
        if not error.ends_run and not error.is_outage:
            _drop_replies_of(run)
        raise
    _drop_replies_of(run)


def _drop_replies_of(run: Run) -> None:
    if not run.used_keys or run.had_outage:
        return
    # A full disk must not cost the user the answer.
    with suppress(HomeError), store() as db:
        db.executemany("DELETE FROM calls WHERE key = ?", [[key] for key in run.used_keys.copy()])
