"""Making and migrating MLflow's SQLite store, whole or not at all.

MLflow does both in place, where an interruption leaves a store that it can no longer open. Here the work is done on a
temporary copy, which then replaces the store's content in one transaction.
"""

import sqlite3
from contextlib import closing
from functools import cache
from itertools import count
from pathlib import Path

import sqlalchemy
from alembic import command
from alembic.script import ScriptDirectory
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base as FirstSchema
from sqlite_utils import Database

from sourcewise.core.errors import RunError
from sourcewise.core.files import PRIVATE_FILE, replacing
from sourcewise.core.home import home
from sourcewise.core.progress import notify
from sourcewise.core.sqlite_files import SIDE_FILE_ENDINGS, side_file

LOCK_WAIT_SECONDS = 60
DAMAGE_CODES = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
BOOKKEEPING = ("alembic_", "_alembic_", "sqlite_")
"""How the names of tables start that hold none of the user's runs."""


def prepare_store(uri: str) -> None:
    """Give the store MLflow's current schema, if this address names a SQLite file. The caller holds the lock."""
    if not uri.startswith("sqlite"):
        return
    name = sqlalchemy.make_url(uri).database
    if not name or name.startswith((":memory:", "file:")):
        return
    path = Path(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.parent == home():
            _set_aside_if_damaged(path)
            if not path.exists():
                path.touch(PRIVATE_FILE)
        with closing(sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS)) as store:
            _bring_up_to_date(store, path)
    except (sqlite3.Error, sqlalchemy.exc.SQLAlchemyError, OSError) as error:
        reason = getattr(error, "orig", error)
        raise RunError(f"MLflow's store {path} is left as it is, since it cannot be used: {reason}.") from error


def _set_aside_if_damaged(path: Path) -> None:
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS)) as store:
            _revision_of(store)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in DAMAGE_CODES:
            raise
        kept = _free_name(path, "damaged")
        for ending in (*SIDE_FILE_ENDINGS, ""):
            if side_file(path, ending).exists():
                side_file(path, ending).rename(side_file(kept, ending))
        notify(f"MLflow's store was damaged, so a new one is begun. The old one is kept as {kept}.")


def _bring_up_to_date(store: sqlite3.Connection, path: Path) -> None:
    revision = _revision_of(store)
    if revision == _revisions()[0]:
        return
    if revision and revision not in _revisions():
        raise RunError(f"A newer MLflow has migrated {path}. Run `pip install --upgrade mlflow`.")
    with closing(_migrated_copy(store, revision)) as migrated:
        if _tables_with_rows(store):
            backup = _back_up(store, path)
            notify(f"Migrating MLflow's store, which an older MLflow made. It is kept as it was in {backup}.")
        migrated.backup(store)


def _migrated_copy(store: sqlite3.Connection, revision: str | None) -> sqlite3.Connection:
    copy = _temporary_database()
    store.backup(copy)
    try:
        _upgrade(copy, "head")
    except sqlalchemy.exc.OperationalError:
        # An interrupted migration has left part of its next step behind.
        copy.close()
        copy = _rebuilt(store, revision)
        _upgrade(copy, "head")
    return copy


def _rebuilt(store: sqlite3.Connection, revision: str | None) -> sqlite3.Connection:
    """Return the store's rows, in the clean schema of the last revision that it reached."""
    rebuilt = _temporary_database()
    _upgrade(rebuilt, revision or "base")
    old = Database(store, execute_plugins=False)
    new = Database(rebuilt, execute_plugins=False)
    for name in _tables_with_rows(store):
        if not new.table(name).exists():
            raise sqlite3.OperationalError(f"its table {name} does not belong to its version")
        columns = [column for column in new.table(name).columns_dict if column in old.table(name).columns_dict]
        rows = ({column: row[column] for column in columns} for row in old.table(name).rows)
        new.table(name).insert_all(rows, replace=True)
    rebuilt.commit()
    return rebuilt


def _upgrade(connection: sqlite3.Connection, revision: str) -> None:
    engine = sqlalchemy.create_engine("sqlite://", creator=lambda: connection, poolclass=sqlalchemy.StaticPool)
    FirstSchema.metadata.create_all(engine)
    config = _get_alembic_config("sqlite://")
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, revision)


def _back_up(store: sqlite3.Connection, path: Path) -> Path:
    backup = _free_name(path, "backup")
    with replacing(backup, like=path) as scratch, closing(sqlite3.connect(scratch)) as copy:
        store.backup(copy)
    return backup


def _temporary_database() -> sqlite3.Connection:
    """Open a nameless database. SQLite keeps it in a private file, which goes however the process ends."""
    return sqlite3.connect("")


@cache
def _revisions() -> list[str]:
    """Return the schemas that the installed MLflow knows, the newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_get_alembic_config("")).walk_revisions()]


def _revision_of(store: sqlite3.Connection) -> str | None:
    table = Database(store, execute_plugins=False).table("alembic_version")
    return next((str(row["version_num"]) for row in table.rows), None)


def _tables_with_rows(store: sqlite3.Connection) -> list[str]:
    tables = Database(store, execute_plugins=False).tables
    return [table.name for table in tables if not table.name.startswith(BOOKKEEPING) and table.count]


def _free_name(path: Path, word: str) -> Path:
    names = (path.with_name(f"{path.name}.{word}-{number}") for number in count(1))
    return next(name for name in names if not name.exists())
