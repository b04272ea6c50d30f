"""Opening a database where it is. Nothing is copied, and nothing is written."""

import uuid
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from sourcewise.core.errors import InputError
from sourcewise.core.evidence import Evidence, QueryEvidence
from sourcewise.core.files import digest
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.sql.duckdb_files import DuckdbGuard
from sourcewise.sources.sql.guard import Guard
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.sqlite import SqliteGuard
from sourcewise.sources.sql.tabular import Tabular

if TYPE_CHECKING:
    from sourcewise.sources.sql.servers.base import ServerGuard


class Database(Tabular, frozen=True):
    """The handle of a database, whose tables other programs may change."""

    place: str = Field(exclude=True, repr=False)
    left_out: tuple[str, ...] = Field(default=(), exclude=True, repr=False)
    """Those of the warnings that name a table or view which cannot be read."""

    def warnings_for(self, evidence: Sequence[Evidence]) -> list[str]:
        """Return the warnings that bear on an answer with this evidence.

        What was left out may be why nothing was found, but has no bearing on rows that were.
        """
        warnings = super().warnings_for(evidence)
        if any(isinstance(item, QueryEvidence) and item.rows for item in evidence):
            return [warning for warning in warnings if warning not in self.left_out]
        return warnings

    def current(self) -> "Database":
        """Return this handle, or a new one if the database has changed."""
        revision = self.guard.revision()
        if revision == self.revision:
            return self
        return self.model_copy(update=_state(self.name, self.place, self.guard, revision))

    def __hash__(self) -> int:
        return hash((self.id, self.revision))


def open_sqlite(path: Path, options: ReadOptions) -> Database:
    """Open a SQLite file."""
    return open_guarded(path.name, str(path.resolve()), SqliteGuard(path, options.sql_timeout))


def open_duckdb(path: Path, options: ReadOptions) -> Database:
    """Open a DuckDB file."""
    return open_guarded(path.name, str(path.resolve()), DuckdbGuard(path, options.sql_timeout))


def open_server(address: str, options: ReadOptions) -> Database:
    """Open a PostgreSQL or MySQL server.

    Whichever driver the URL names, ours is used: how values arrive, and how limits hold, depend on it.
    """
    from sourcewise.sources.sql.servers.addresses import parse_url

    url = parse_url(address)
    guard: ServerGuard[Any]
    if url.get_backend_name() == "postgresql":
        from sourcewise.sources.sql.servers.postgres import PostgresGuard

        guard = PostgresGuard(url, options.sql_timeout)
    elif url.get_backend_name() in ("mysql", "mysql2", "mariadb"):
        from sourcewise.sources.sql.servers.mysql import MysqlGuard

        guard = MysqlGuard(url, options.sql_timeout)
    else:
        raise InputError(
            f"A {url.get_backend_name()} database cannot be read: reading can be guarded only on sqlite, duckdb, "
            "postgresql, mysql and mariadb. Export the data to one."
        )
    return open_guarded(guard.address, guard.address, guard)


def open_guarded(name: str, place: str, guard: Guard) -> Database:
    """Open the database that a guard reads. `place` tells it from any other."""
    return Database(
        name=name, kind="database", place=place, guard=guard, **_state(name, place, guard, guard.revision())
    )


def _state(name: str, place: str, guard: Guard, revision: str | None) -> dict[str, Any]:
    """Return the fields of a `Database` that change with its content."""
    revision = revision or uuid.uuid4().hex
    tables, warnings = _schema(guard, revision)
    if not tables:
        raise InputError(" ".join([f"The database {name} has no tables that can be read.", *warnings]))
    identity = digest([place, [table.model_dump() for table in tables]])
    return {"id": identity, "revision": revision, "tables": tables, "warnings": warnings, "left_out": warnings}


@lru_cache(maxsize=256)
def _schema(guard: Guard, revision: str) -> tuple[tuple[Table, ...], tuple[str, ...]]:
    """Read a schema once. `revision` is only part of the cache's key."""
    tables, warnings = guard.read_schema()
    return tuple(tables), tuple(warnings)
