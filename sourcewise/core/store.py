"""The store of calls, runs, results and gist memories."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock

from sourcewise.core.errors import HomeError
from sourcewise.core.home import home_file
from sourcewise.core.migrations import migrate_store

LOCK_WAIT_SECONDS = 60
# Threads queue here, since SQLite's own lock has a time limit and makes them poll.
_ONE_THREAD = threading.RLock()


@contextmanager
def store() -> Iterator[sqlite3.Connection]:
    """Open a connection to the store for one thread at a time; other processes may hold their own."""
    path = home_file("sourcewise.db")
    try:
        if path.stat().st_size == 0:  # it is new, even if one stood here before
            _migrate.cache_clear()
        _migrate(path)
        with _ONE_THREAD, closing(_connect(path)) as connection:
            yield connection
            connection.commit()
    except (sqlite3.DatabaseError, OSError) as error:
        raise HomeError(f"The store {path} cannot be used (move it away if it is damaged)", error) from error


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS)
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


@cache
def _migrate(path: Path) -> None:
    """Bring the store's tables up to date, once in a process."""
    with FileLock(f"{path}.lock"), closing(_connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        migrate_store(connection)
