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
_connections: dict[Path, sqlite3.Connection] = {}
_keepers = 0
"""How many blocks keep the connections open."""


@contextmanager
def store() -> Iterator[sqlite3.Connection]:
    """Yield a connection to the store, for one transaction of one thread; other processes may hold their own."""
    path = home_file("sourcewise.db")
    try:
        with _ONE_THREAD, store_kept_open():
            if path.stat().st_size == 0:  # it is new, even if one stood here before
                _close_all()
                _migrate.cache_clear()
            _migrate(path)
            if path not in _connections:
                _connections[path] = _connect(path)
            with _connections[path] as connection:
                yield connection
    except (sqlite3.DatabaseError, OSError) as error:
        raise HomeError(f"The store {path} cannot be used (move it away if it is damaged)", error) from error


@contextmanager
def store_kept_open() -> Iterator[None]:
    """Leave the store open between its uses in this block, since closing it writes its log back to the disk."""
    global _keepers
    with _ONE_THREAD:
        _keepers += 1
    try:
        yield
    finally:
        with _ONE_THREAD:
            _keepers -= 1
            if not _keepers:
                _close_all()


def _close_all() -> None:
    while _connections:
        _, connection = _connections.popitem()
        connection.close()


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, check_same_thread=False)
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


@cache
def _migrate(path: Path) -> None:
    """Bring the store's tables up to date, once in a process."""
    with FileLock(f"{path}.lock"), closing(_connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        migrate_store(connection)
