"""Guarded reading of a database server, through SQLAlchemy."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import sqlalchemy
import sqlglot
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, ProgrammingError
from sqlglot import exp

from sourcewise.core.clock import CLOCK
from sourcewise.core.errors import InputError, RunError
from sourcewise.core.secrets import redact
from sourcewise.sources.sql.catalogue import readable_tables
from sourcewise.sources.sql.guard import Guard, QueryError, Result, collect, refusal
from sourcewise.sources.sql.schema import Table, text_literal

CONNECT_SECONDS = 10
ROWS_IN_A_BATCH = 200
# For each backend: sqlglot's name for its SQL, and the statements that make the server itself enforce the guard.
BACKENDS = {
    "postgresql": (
        "postgres",
        [
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            "SET LOCAL statement_timeout = {milliseconds}",
            "SET LOCAL work_mem = '64MB'",
            "SET LOCAL standard_conforming_strings = on",
        ],
    ),
    "mysql": ("mysql", ["SET SESSION max_execution_time = {milliseconds}", "START TRANSACTION READ ONLY"]),
    "mariadb": ("mysql", ["SET SESSION max_statement_time = {milliseconds} / 1000", "START TRANSACTION READ ONLY"]),
}
# A read-only transaction still lets a privileged account call these, which reach outside the tables.
_UNSAFE_FUNCTION = re.compile(
    r"pg_(?!typeof$|sleep$)\w+|lo_\w+|lo(read|write)|dblink\w*|set_config|\w+_to_xml\w*|ts_(stat|rewrite)"
    r"|crosstab\w*|connectby|load_file|get_lock"
)
NOT_A_URL = (
    "The source is neither a file nor a database URL like postgresql://user:password@host/name. "
    "In a password, write @ as %40."
)
_TIMED_OUT = re.compile(r"statement timeout|execution time exceeded|max_statement_time")


class DatabaseDownError(RunError):
    ends_run = True


class ServerGuard(Guard):
    """Each query runs in a read-only transaction of its own, on a connection of its own."""

    def __init__(self, address: str, seconds: float | None = None) -> None:
        super().__init__(seconds)
        try:
            self._url = sqlalchemy.make_url(re.sub("^postgres:", "postgresql:", address))
        except (ArgumentError, ValueError):
            raise InputError(NOT_A_URL) from None
        if "@" in f"{self._url.host}{self._url.database}":
            raise InputError(NOT_A_URL)
        self.address = self._url.set(query={}).render_as_string(hide_password=True)
        if self._url.get_backend_name() not in BACKENDS:
            raise InputError(
                f"{self.address}: reading can be guarded only on sqlite, {', '.join(BACKENDS)}. Export the data to one."
            )
        self.dialect = BACKENDS[self._url.get_backend_name()][0]
        if self.dialect == "mysql" and not self._url.database:
            raise InputError(f"{self.address} names no database. Add one, as in mysql://user@host/shop.")
        if self.dialect == "mysql" and "+" not in self._url.drivername and not find_spec("MySQLdb"):
            self._url = self._url.set(drivername=f"{self._url.drivername}+pymysql")
        try:
            patience = {} if "pg8000" in self._url.drivername else {"connect_timeout": CONNECT_SECONDS}
            self._engine = sqlalchemy.create_engine(self._url, poolclass=sqlalchemy.NullPool, connect_args=patience)
        except (ImportError, NoSuchModuleError) as error:
            raise InputError(
                f"The driver for {self.address} is not installed ({error}). Install it with pip."
            ) from None

    def run(self, sql: str) -> Result:
        try:
            statements = [
                tree for tree in sqlglot.parse(sql, self.dialect) if tree and not isinstance(tree, exp.Semicolon)
            ]
        except sqlglot.errors.SqlglotError as error:
            raise QueryError(f"The query failed: syntax error: {str(error).splitlines()[0]}") from None
        if len(statements) != 1:
            raise refusal(f"it has {len(statements)} statements")
        # MySQL runs the text of a comment that starts with an exclamation mark.
        if (
            not isinstance(statements[0], exp.Query)
            or statements[0].find(exp.DML, exp.Into, exp.Lock)
            or re.search(r"/\*M?!", sql)
        ):
            raise refusal("it does more than read")
        # PostgreSQL also calls a function that is written as a field: `(1).name`.
        fields = (
            each
            for each in statements[0].find_all(exp.Dot, exp.Column)
            if isinstance(each, exp.Dot) or each.args.get("table")
        )
        for function in (*statements[0].find_all(exp.Anonymous), *fields):
            name = function.name.lower()
            if _UNSAFE_FUNCTION.fullmatch(name) and (isinstance(function, exp.Anonymous) or self._is_a_function(name)):
                raise refusal(f"{function.name} reaches outside the tables")
        return self.fetch(sql.strip().rstrip(";"))

    def fetch(self, sql: str) -> Result:
        with self._transaction() as connection:
            cursor = _streamed(connection, sql)
            return collect(cursor.keys(), self._rows(cursor, CLOCK.now() + self.seconds))

    def revision(self) -> str | None:
        # Every transaction that writes takes a new id. MySQL has no such mark that a reader may see.
        if self.dialect == "postgres":
            with suppress(QueryError):
                return str(self.fetch("SELECT txid_current_snapshot()::text").rows[0][0])
        return None

    def scan(self, tables: Sequence[Table]) -> Generator[Sequence[Any], None, None]:
        deadline = CLOCK.now() + self.seconds
        with self._transaction() as connection:
            for position, table in enumerate(tables):
                try:
                    with connection.begin_nested():
                        cursor = _streamed(connection, f"SELECT * FROM {table.in_sql(self.dialect)}")
                        with cursor:
                            yield from ((position, *row) for row in self._rows(cursor, deadline))
                except ProgrammingError:
                    continue  # no answer can rest on a table that this user may not read

    def read_schema(self) -> tuple[list[Table], list[str]]:
        with self._transaction() as connection:
            return readable_tables(connection), []

    def _is_a_function(self, name: str) -> bool:
        query = f"SELECT 1 FROM pg_proc WHERE lower(proname) = {text_literal(name)}"
        return self.dialect == "postgres" and bool(self.fetch(query).rows)

    def _rows(self, cursor: Any, deadline: float) -> Iterator[Any]:
        """The server's time limit starts again with each batch, so the whole is timed here."""
        while batch := cursor.fetchmany(ROWS_IN_A_BATCH):
            yield from batch
            if CLOCK.now() > deadline:
                raise self.too_slow()

    @contextmanager
    def _transaction(self) -> Iterator[sqlalchemy.Connection]:
        try:
            connection = self._engine.connect()
        except DBAPIError as error:
            raise DatabaseDownError(
                f"Cannot connect to {self.address}: {self._said(error)}. Check the server, the user and the password."
            ) from None
        backend = "mariadb" if getattr(connection.dialect, "is_mariadb", False) else self._url.get_backend_name()
        try:
            for statement in BACKENDS[backend][1]:
                connection.exec_driver_sql(statement.format(milliseconds=max(1, int(self.seconds * 1000))))
            yield connection
        except DBAPIError as error:
            if _TIMED_OUT.search(str(error.orig)):
                raise self.too_slow() from None
            raise QueryError(f"The query failed: {self._said(error)}.") from None
        finally:
            connection.close()  # which rolls back

    def _said(self, error: DBAPIError) -> str:
        return redact(str(error.orig).strip().splitlines()[0].rstrip("."))


def _streamed(connection: sqlalchemy.Connection, sql: str) -> sqlalchemy.CursorResult[Any]:
    """A cursor on the server keeps a huge result there, and takes only one statement."""
    return connection.exec_driver_sql(sql, execution_options={"stream_results": True, "no_parameters": True})
