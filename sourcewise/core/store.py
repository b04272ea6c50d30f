"""The store of calls, runs, results and gist memories, and its migrations."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock
from sqlite_utils import Database, Migrations

from sourcewise.core.errors import HomeError
from sourcewise.core.home import home_file

LOCK_WAIT_SECONDS = 60
migrations = Migrations("sourcewise")
# Threads queue here, with no time limit: a step of the embedded model can hold one up in the middle of a write.
_ONE_THREAD = threading.RLock()


@migrations()
def calls_and_runs(db: Database) -> None:
    db.table("calls").create({"key": str, "response": str, "seconds": float}, pk="key")
    db.table("runs").create({"id": str, "key": str, "started": str, "finished": int, "details": str}, pk="id")
    db.table("runs").create_index(["key"])
    db.table("results").create({"run_id": str, "question_id": str, "outcome": str}, pk=("run_id", "question_id"))


@migrations()
def memories(db: Database) -> None:
    db.table("memories").create({"key": str, "value": str}, pk="key")


@contextmanager
def store() -> Iterator[Database]:
    """A connection to the store for one thread at a time; other processes may hold their own."""
    path = home_file("sourcewise.db")
    try:
        if path.stat().st_size == 0:
            _migrate.cache_clear()
        _migrate(path)
        with _ONE_THREAD, closing(_connect(path)) as connection:
            yield Database(connection, execute_plugins=False)
            connection.commit()
    except (sqlite3.DatabaseError, OSError) as error:
        raise HomeError(f"The store {path} cannot be used (move it away if it is damaged)", error) from error


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS)
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


@cache
def _migrate(path: Path) -> None:
    with FileLock(f"{path}.lock"), closing(_connect(path)) as connection:
        db = Database(connection, execute_plugins=False)
        db.enable_wal()
        migrations.apply(db)
