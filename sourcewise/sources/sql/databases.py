"""Opening a database where it is. Nothing is copied, and nothing is written."""

import uuid
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import Field

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.sql.guard import Guard
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.sqlite import SqliteGuard
from sourcewise.sources.sql.tabular import Tabular


class Database(Tabular, frozen=True):
    """Tables that other programs may change."""

    place: str = Field(exclude=True, repr=False)

    def current(self) -> "Database":
        revision = self.guard.revision()
        if revision == self.revision:
            return self
        return self.model_copy(update=_state(self.name, self.place, self.guard, revision))

    def __hash__(self) -> int:
        return hash((self.id, self.revision))


def open_sqlite(path: Path, options: ReadOptions) -> Database:
    return _open(path.name, str(path.resolve()), SqliteGuard(path, options.sql_timeout))


def open_server(address: str, options: ReadOptions) -> Database:
    from sourcewise.sources.sql.server import ServerGuard

    guard = ServerGuard(address, options.sql_timeout)
    return _open(guard.address, guard.address, guard)


def _open(name: str, place: str, guard: Guard) -> Database:
    return Database(
        name=name, kind="database", place=place, guard=guard, **_state(name, place, guard, guard.revision())
    )


def _state(name: str, place: str, guard: Guard, revision: str | None) -> dict[str, Any]:
    tables, warnings = _schema(guard, revision := revision or uuid.uuid4().hex)
    if not tables:
        raise InputError(f"The database {name} has no tables.")
    identity = digest([place, [table.model_dump() for table in tables]])
    return {"id": identity, "revision": revision, "tables": tables, "warnings": warnings}


@lru_cache(maxsize=256)
def _schema(guard: Guard, revision: str) -> tuple[tuple[Table, ...], tuple[str, ...]]:
    """`revision` is only part of the cache's key."""
    tables, warnings = guard.read_schema()
    return tuple(tables), tuple(warnings)
