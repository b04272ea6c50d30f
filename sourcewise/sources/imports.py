"""Importing a file into SQLite once, keyed by its content. An import that is found damaged is made again."""

import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from filelock import FileLock

from sourcewise.core.errors import HomeError
from sourcewise.core.files import digest, file_digest, replacing
from sourcewise.core.home import home
from sourcewise.sources.options import ReadOptions

if TYPE_CHECKING:
    import sqlite_utils

READER_VERSION = 5
"""Raise this when a reader's output changes: imports are only copies, and are made again."""

Notes = dict[str, Any]
Database: TypeAlias = "sqlite_utils.Database"


def imported(path: Path, kind: str, options: ReadOptions, fill: Callable[[Database], Notes]) -> tuple[Path, Notes]:
    """The database that `fill` makes of this content, and the notes that `fill` returned."""
    names = options.names and file_digest(Path(options.names))
    reading = replace(options, kind=kind, names=names, sql_timeout=None)
    return imported_as([file_digest(path), path.name, asdict(reading)], str(path), fill)


def imported_as(content: Any, name: str, fill: Callable[[Database], Notes]) -> tuple[Path, Notes]:
    """The same for content that is not a file of its own."""
    key = digest([READER_VERSION, content])
    database, notes, seal = (home("imports") / f"{key}.{suffix}" for suffix in ("db", "json", "seal"))
    try:
        with FileLock(database.with_suffix(".lock")):
            if not _is_intact(seal, [database, notes]):
                for abandoned in database.parent.glob(f".{key}.*.partial"):
                    abandoned.unlink()
                with replacing(notes) as new_notes, replacing(database) as scratch:
                    new_notes.write_text(json.dumps(_fill(scratch, fill)), encoding="utf-8")
                    stamps = [_stamp(scratch), _stamp(new_notes)]
                seal.write_text(json.dumps(stamps), encoding="utf-8")
            return database, json.loads(notes.read_text(encoding="utf-8"))
    except (sqlite3.OperationalError, OSError) as error:
        raise HomeError(f"Could not import {name} into {database.parent}", error) from error


class _Stamp(NamedTuple):
    """What one file of an import was when it was made."""

    size: int
    modified_ns: int
    digest: str


def _stamp(path: Path) -> _Stamp:
    """The file goes to the disk first, or a power cut could leave it with the right stamp and the wrong content."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    status = path.stat()
    return _Stamp(status.st_size, status.st_mtime_ns, file_digest(path))


def _is_intact(seal: Path, files: list[Path]) -> bool:
    """Whether the files are as they were made. One is read only if its time differs, as in a home that was copied."""
    try:
        stamps = [_Stamp(*each) for each in json.loads(seal.read_bytes())]
        for path, stamp in zip(files, stamps, strict=True):
            status = path.stat()
            if status.st_size != stamp.size:
                return False
            if status.st_mtime_ns != stamp.modified_ns and file_digest(path) != stamp.digest:
                return False
    except (OSError, ValueError, TypeError):
        return False
    return True


def _fill(scratch: Path, fill: Callable[[Database], Notes]) -> Notes:
    import sqlite_utils  # only now: it takes longer to import than a finished import takes to open

    with closing(sqlite3.connect(scratch)) as connection:
        # A half-written import is thrown away, so it needs no journal.
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -64000")
        notes = fill(sqlite_utils.Database(connection, execute_plugins=False))
        connection.commit()
    return notes
