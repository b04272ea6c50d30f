"""Reading a SQLite file that other programs may be writing."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sourcewise.core.errors import OutageError
from sourcewise.core.sqlite_files import connect, side_file

COARSEST_FILE_TIME_NS = 2 * 10**9


@contextmanager
def snapshot(path: Path, seconds: float) -> Iterator[sqlite3.Connection]:
    """Yield a read-only connection whose statements all see the database as it was at one moment."""
    before = _stamps(path)
    log = side_file(path, "-wal")
    # A reader joins a write-ahead database through side files. Without the right to write, we could not make them,
    # or would leave some behind that shut its owner out.
    is_writable = os.access(path, os.W_OK) and os.access(log.parent, os.W_OK)
    is_unlocked = not is_writable and not log.exists() and _is_write_ahead(path)
    try:
        with closing(connect(path, f"mode=ro&immutable={int(is_unlocked)}", seconds)) as connection:
            connection.text_factory = lambda stored: stored.decode(errors="replace")
            connection.execute("BEGIN")
            yield connection
    finally:
        _remove_empty_side_files(path)
    if is_unlocked and _stamps(path) != before:
        raise OutageError(
            f"{path} changed while it was read, and it is read-only, so SQLite could not lock it. "
            "Ask again, or use a copy."
        )


def revision(path: Path, log_ending: str = "-wal") -> str | None:
    """Return the sizes and times of the database and its log; None while a next write might get the same time."""
    stamps = _stamps(path, log_ending)
    is_settled = all(time.time_ns() - modified > COARSEST_FILE_TIME_NS for *_, modified in stamps)
    return str(stamps) if is_settled else None


def _stamps(path: Path, log_ending: str = "-wal") -> list[tuple[int, int, int]]:
    stamps = []
    for file in (path, side_file(path, log_ending)):
        with suppress(FileNotFoundError):
            state = file.stat()
            if state.st_size:
                stamps.append((state.st_ino, state.st_size, state.st_mtime_ns))
    return stamps


def _is_write_ahead(path: Path) -> bool:
    """Tell whether a database keeps a write-ahead log.

    SQLite refuses to open only such a database without locks, and makes no file in trying.
    """
    try:
        with closing(connect(path, "mode=ro&nolock=1")) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN
    return False


def _remove_empty_side_files(path: Path) -> None:
    """Have SQLite remove the side files of a database whose log is empty.

    A read-only connection makes them but cannot remove them. SQLite does when the last other connection closes.
    """
    with suppress(OSError, sqlite3.Error):
        if not side_file(path, "-wal").stat().st_size:
            with closing(connect(path, "mode=rw", seconds=0)) as connection:
                connection.execute("PRAGMA schema_version")
