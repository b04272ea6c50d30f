"""Opening a database where it is. Nothing is copied, and nothing is written."""

from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.sql.guard import Guard
from sourcewise.sources.sql.sqlite import SqliteGuard
from sourcewise.sources.sql.tabular import Tabular


def open_sqlite(path: Path, options: ReadOptions) -> Tabular:
    state = path.stat()
    return _open(
        path.name, [str(path.resolve()), state.st_size, state.st_mtime_ns], SqliteGuard(path, options.sql_timeout)
    )


def open_server(address: str, options: ReadOptions) -> Tabular:
    from sourcewise.sources.sql.server import ServerGuard

    guard = ServerGuard(address, options.sql_timeout)
    return _open(guard.address, guard.address, guard)


def _open(name: str, version: object, guard: Guard) -> Tabular:
    tables, warnings = guard.read_schema()
    if not tables:
        raise InputError(f"The database {name} has no tables.")
    identity = digest([version, [table.model_dump() for table in tables]])
    return Tabular(name=name, kind="database", id=identity, tables=tuple(tables), guard=guard, warnings=tuple(warnings))
