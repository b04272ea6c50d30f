"""Guarded reading of a DuckDB file. DuckDB itself runs only in a worker."""

import sys
import time
from collections.abc import Callable, Generator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sourcewise.core.errors import OutageError
from sourcewise.core.sqlite_files import is_database
from sourcewise.sources.sql.guard import DEFAULT_SECONDS, Guard, Result, too_large
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.snapshots import revision
from sourcewise.sources.sql.workers import WORKERS

T = TypeVar("T")

LOG_ENDING = ".wal"
SECONDS_BETWEEN_TRIES = 0.05
_MAGIC = b"DUCK"
_MAGIC_OFFSET = 8
_HEADER_BYTES = 20


class LockedError(OutageError):
    """Another process has the file open for writing."""


def is_duckdb(path: Path) -> bool:
    """Tell by the file's content, and without costing the calling program a lock (see `sqlite_files`)."""
    if "duckdb" in sys.modules:  # we never import it here, so the calling program did, and may have this file open
        return WORKERS.call(partial(_has_header, path.absolute()), DEFAULT_SECONDS)
    return not is_database(path) and _has_header(path)


def is_duckdb_log(path: Path) -> bool:
    """Tell whether a file is the write-ahead log of a DuckDB database."""
    owner = path.with_suffix("")
    return path.suffix == LOG_ENDING and owner.is_file() and is_duckdb(owner)


def _has_header(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
    except OSError:
        return False
    return header.startswith(_MAGIC, _MAGIC_OFFSET) and header.endswith(b"\0")  # no text has a NUL


class DuckdbGuard(Guard):
    """The file is opened for one query at a time, since nobody can write to it while it is open."""

    dialect = "duckdb"

    def __init__(self, path: Path, seconds: float | None = None) -> None:
        super().__init__(seconds)
        self.path = path.resolve()

    def run(self, sql: str) -> Result:
        return self.fetch(sql)

    def fetch(self, sql: str) -> Result:
        return self._in_worker(partial(_query, self.path, sql), self.seconds)

    def read_schema(self) -> tuple[list[Table], list[str]]:
        return self._in_worker(partial(_schema, self.path), max(self.seconds, DEFAULT_SECONDS))

    def revision(self) -> str | None:
        return revision(self.path, LOG_ENDING)

    def scan(self, tables: Sequence[Table]) -> Generator[Sequence[Any], None, None]:
        """Yield one row that stands for each table's, so that they need not leave the worker."""
        digests = [
            f"SELECT {position}, count(*), sum(md5_number_lower(CAST(row(*COLUMNS(*)) AS VARCHAR))) "
            f"FROM {table.in_sql(self.dialect)}"
            for position, table in enumerate(tables)
        ]
        yield from self.fetch(" UNION ALL ".join(digests)).rows

    def _in_worker(self, function: Callable[[], T], seconds: float) -> T:
        deadline = time.monotonic() + self.seconds
        while True:
            try:
                return WORKERS.call(function, seconds)
            except TimeoutError:
                raise self.too_slow() from None
            except MemoryError:
                raise too_large() from None
            except LockedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(SECONDS_BETWEEN_TRIES)


def _query(path: Path, sql: str) -> Result:
    from sourcewise.sources.sql.duckdb_engine import query

    return query(path, sql)


def _schema(path: Path) -> tuple[list[Table], list[str]]:
    from sourcewise.sources.sql.duckdb_engine import read_schema

    return read_schema(path)
