"""Recognising SQLite's files without opening them ourselves.

Closing any handle of a file drops all of the process's POSIX locks on it, and SQLite guards only its own handles
against that. A program that holds a database and calls us would lose rows (sqlite.org/howtocorrupt.html, 2.2).
"""

import sqlite3
from contextlib import closing
from pathlib import Path

SIDE_FILE_ENDINGS = ("-wal", "-shm", "-journal")
SMALLEST_PAGE_BYTES = 512


def connect(path: Path, query: str = "mode=ro", seconds: float = 5) -> sqlite3.Connection:
    """Connect to an existing file. `seconds` is how long to wait for another program's lock."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?{query}", uri=True, timeout=seconds, check_same_thread=False)


def is_database(path: Path) -> bool:
    """Tell whether SQLite takes the file for a database, even a damaged one. No lock is taken or waited for."""
    try:
        with closing(connect(path, "mode=ro&immutable=1")) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT
    return path.stat().st_size >= SMALLEST_PAGE_BYTES


def side_file(database: Path, ending: str) -> Path:
    """Return the path of a database's log, index or journal, by one of `SIDE_FILE_ENDINGS`."""
    return Path(f"{database.resolve()}{ending}")


def owner_of(path: Path) -> Path | None:
    """Return the database whose log, index or journal this is, if any. The side file need not exist."""
    real = str(path.resolve())
    for ending in SIDE_FILE_ENDINGS:
        if real.endswith(ending):
            owner = Path(real.removesuffix(ending))
            if owner.is_file() and is_database(owner):
                return owner
    return None
