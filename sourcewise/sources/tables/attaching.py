"""A SQLite database and table files as one database. The files' import is attached to each read-only connection."""

import sqlite3
from collections.abc import Collection, Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import TypeGuard

from pydantic import Field

from sourcewise.core.evidence import Evidence, QueryEvidence
from sourcewise.core.files import digest
from sourcewise.core.source import Source
from sourcewise.core.sqlite_files import connect
from sourcewise.core.text import clip
from sourcewise.sources.imports import Notes, imported_as
from sourcewise.sources.sql.databases import Database
from sourcewise.sources.sql.schema import Table, quoted
from sourcewise.sources.sql.sqlite import SqliteGuard
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.combining import LONGEST_NAME, Combined, combined
from sourcewise.sources.tables.doubts import TableNotes
from sourcewise.sources.tables.table_file import TableGuard

_ENCODINGS = {"61": "UTF-8", "6100": "UTF-16le", "0061": "UTF-16be"}
"""By the bytes of the letter a. The guard allows no PRAGMA that would ask."""


class DatabaseWithFiles(Combined, frozen=True):
    """The handle of a live SQLite database and of the table files beside it. Its kind is `database`."""

    database: Database = Field(exclude=True, repr=False)
    files: Combined = Field(exclude=True, repr=False)
    """The table files alone, under the names that their tables have here."""

    def current(self) -> "DatabaseWithFiles":
        """Return this handle, or a new one if the database has changed."""
        database = self.database.current()
        if database is self.database:
            return self
        return with_files(database, self.files.members)

    def is_sheet(self, table: Table) -> bool:
        return table.name in self.files.notes

    def read_otherwise(self, options: Collection[str]) -> "DatabaseWithFiles":
        files = self.files.read_otherwise(options)
        assert isinstance(files, Combined)
        return _attached(self.database, files)

    def warnings_for(self, evidence: Sequence[Evidence]) -> list[str]:
        return self.named_warnings(evidence)

    def named_warnings(self, evidence: Sequence[Evidence]) -> list[str]:
        """Return the warnings on what the answer reads. A view that was left out has no bearing on rows found."""
        warnings = super().named_warnings(evidence)
        if any(isinstance(item, QueryEvidence) and item.rows for item in evidence):
            return [warning for warning in warnings if not warning.endswith(self.database.left_out)]
        return warnings

    def __hash__(self) -> int:
        return hash((self.id, self.revision))


def takes_files(source: Source) -> TypeGuard[Database]:
    """Tell whether table files can be attached to this source: it is a SQLite file, or a dump."""
    return isinstance(source, Database) and isinstance(source.guard, SqliteGuard)


def with_files(database: Database, files: Sequence[Tabular]) -> DatabaseWithFiles:
    """Make one database of a SQLite database and table files. The database's tables keep their names."""
    return _attached(database, combined(files, taken=_names_in(database)))


@lru_cache(maxsize=64)
def _names_in(database: Database) -> frozenset[str]:
    """Return the names of all tables and views. One that cannot be read would still hide a file's table."""
    listed = database.guard.fetch("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    return frozenset(name for (name,) in listed.rows)


@lru_cache(maxsize=64)
def _attached(database: Database, files: Combined) -> DatabaseWithFiles:
    assert isinstance(database.guard, SqliteGuard)
    sheets = [_with_its_file(table, owner) for owner, table in zip(files.owners, files.tables, strict=True)]
    tables = (*database.tables, *sheets)
    notes = {table.name: TableNotes(formats={}) for table in database.tables} | files.notes
    attached = _in_the_encoding_of(database, files)
    return DatabaseWithFiles(
        name=clip(f"{database.name}, {files.name}", LONGEST_NAME),
        kind="database",
        id=digest([database.id, files.id]),
        revision=database.revision,
        database=database,
        files=files,
        members=(database, *files.members),
        tables=tables,
        notes=notes,
        guard=TableGuard(database.guard.path, database.guard.seconds, tables, notes, attached),
        warnings=(*database.named_warnings([]), *files.warnings),
        paths=(*database.paths, *files.paths),
    )


def _with_its_file(table: Table, file: Tabular) -> Table:
    """Name the file in the table's comment, since a question may speak of "the sheet" or "the CSV"."""
    return table.model_copy(update={"comment": f"From {file.name}. {table.comment}".strip()})


def _in_the_encoding_of(database: Database, files: Combined) -> Path:
    """Return the files' import, or a copy of it. SQLite attaches only what has the main database's encoding."""
    ((letter,),) = database.guard.fetch("SELECT hex(CAST('a' AS BLOB)) FROM sqlite_master LIMIT 1").rows
    encoding = _ENCODINGS[letter]
    if encoding == "UTF-8":
        return files.guard.path

    def fill(copy: sqlite3.Connection) -> Notes:
        copy.execute(f"PRAGMA encoding = '{encoding}'")
        with closing(connect(files.guard.path)) as original:
            _copy_tables(original, copy)
        return {}

    path, _ = imported_as([files.id, encoding], files.name, fill)
    return path


def _copy_tables(original: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    """Copy every table, with the ids of its rows."""
    for name, definition in original.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall():
        copy.execute(definition)
        rows = original.execute(f"SELECT _rowid_, * FROM {quoted(name)}")
        columns = ["_rowid_", *(quoted(column[0]) for column in rows.description[1:])]
        marks = ", ".join("?" * len(columns))
        copy.executemany(f"INSERT INTO {quoted(name)} ({', '.join(columns)}) VALUES ({marks})", rows)
