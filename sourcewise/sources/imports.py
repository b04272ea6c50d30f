"""Importing a file into SQLite once, keyed by its content. An import that is found damaged is made again."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from sourcewise.core.errors import HomeError
from sourcewise.core.files import digest, file_digest, replacing
from sourcewise.core.home import home
from sourcewise.sources.options import ReadOptions

READER_VERSION = 7
"""Raise this when a reader's output changes: imports are only copies, and are made again."""

Notes = dict[str, Any]
Fill = Callable[[sqlite3.Connection], Notes]
"""Fills an empty database, and returns the notes to keep beside it."""


def imported(path: Path, kind: str, options: ReadOptions, fill: Fill) -> tuple[Path, Notes]:
    """Return the database that `fill` makes of a file's content, and the notes that `fill` returned."""
    names = options.names and file_digest(Path(options.names))
    reading = replace(options, kind=kind, names=names, sql_timeout=None)
    return imported_as([file_digest(path), path.name, asdict(reading)], str(path), fill)


def imported_as(content: Any, name: str, fill: Fill) -> tuple[Path, Notes]:
    """Do as `imported` does, for content that is not a file of its own."""
    key = digest([READER_VERSION, content])
    database = home("imports") / f"{key}.db"
    notes = database.with_suffix(".json")
    seal = database.with_suffix(".seal")
    try:
        with FileLock(database.with_suffix(".lock")):
            if not is_intact(seal, database, notes):
                # A seal without its files marks an attempt that was killed. Only then is the long folder searched.
                if seal.exists():
                    for abandoned in database.parent.glob(f".{key}.*.partial"):
                        abandoned.unlink()
                seal.touch()
                with replacing(notes) as new_notes, replacing(database) as scratch:
                    new_notes.write_text(json.dumps(_fill(scratch, fill)), encoding="utf-8")
                write_seal(seal, database, notes)
            return database, json.loads(notes.read_text(encoding="utf-8"))
    except (sqlite3.OperationalError, OSError) as error:
        raise HomeError(f"Could not import {name} into {database.parent}", error) from error


def write_seal(seal: Path, *files: Path) -> None:
    """Note what the files hold, now that they are whole."""
    seal.write_bytes(_digests(files))


def is_intact(seal: Path, *files: Path) -> bool:
    """Tell whether the files hold what they did when they were sealed. A failing disk changes neither size nor time."""
    try:
        return seal.read_bytes() == _digests(files)
    except OSError:
        return False


def _digests(files: tuple[Path, ...]) -> bytes:
    return " ".join(map(file_digest, files)).encode()


def _fill(scratch: Path, fill: Fill) -> Notes:
    with closing(sqlite3.connect(scratch)) as connection:
        # A half-written import is thrown away, so it needs no journal.
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -64000")
        notes = fill(connection)
        connection.commit()
    return notes
