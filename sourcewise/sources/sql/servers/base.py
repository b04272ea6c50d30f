"""What guarded reading has in common on every database server."""

import math
import re
import time
from abc import abstractmethod
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, closing
from typing import Any, Generic, TypeVar

import sqlglot
from sqlalchemy import URL
from sqlglot import exp

from sourcewise.core.errors import RunError
from sourcewise.core.secrets import redact
from sourcewise.sources.sql.guard import Guard, QueryError, Result, collect, refusal
from sourcewise.sources.sql.schema import Table

CONNECT_SECONDS = 10
LONGEST_TIMEOUT_MILLISECONDS = 2**31 - 1
# A read-only transaction still lets a privileged account call these, which reach outside the tables.
UNSAFE_FUNCTION = re.compile(
    r"pg_(?!typeof$|sleep$)\w+|lo_\w+|lo(read|write)|dblink\w*|set_config|\w+_to_xml\w*|ts_(stat|rewrite)"
    r"|crosstab\w*|connectby|load_file|get_lock|sys_(exec|eval)"
)

Connection = TypeVar("Connection")
Rows = Generator[Sequence[Any], None, None]


class DatabaseDownError(RunError):
    """The database's server cannot be reached."""

    ends_run = True


class ServerGuard(Guard, Generic[Connection]):
    """The guard of a database server.

    Each query runs in a read-only transaction of its own, on a connection of its own.
    """

    def __init__(self, url: URL, seconds: float | None = None) -> None:
        super().__init__(seconds)
        self.address = url.set(query={}).render_as_string(hide_password=True)

    def fetch(self, sql: str) -> Result:
        with self._transaction() as connection:
            columns, rows = self._execute(connection, sql, time.monotonic() + self.seconds)
            with closing(rows):
                return collect(columns, rows)

    def scan(self, tables: Sequence[Table]) -> Rows:
        with self._transaction() as connection:
            deadline = time.monotonic() + self.seconds
            for position, table in enumerate(tables):
                _, rows = self._execute(connection, table.select_all(self.dialect), deadline)
                with closing(rows):
                    yield from ((position, *row) for row in rows)

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[Connection]:
        """Connect and begin. Within the block, the driver's errors become ours."""

    @abstractmethod
    def _execute(self, connection: Connection, sql: str, deadline: float) -> tuple[list[str], Rows]:
        """Start a query, and return its columns and a stream of its rows."""

    def _checked(self, sql: str) -> exp.Query:
        """Parse a query, and refuse it unless it is one statement that only reads tables."""
        try:
            trees = sqlglot.parse(sql, self.dialect)
        except sqlglot.errors.SqlglotError as error:
            raise QueryError(f"The query failed: syntax error: {str(error).splitlines()[0]}") from None
        except RecursionError:
            raise QueryError("The query failed: it is nested too deeply.") from None
        statements = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
        if len(statements) != 1:
            raise refusal(f"it has {len(statements)} statements")
        query = statements[0]
        if not isinstance(query, exp.Query) or query.find(exp.DML, exp.Into, exp.Lock):
            raise refusal("it does more than read")
        for function in query.find_all(exp.Anonymous):
            if UNSAFE_FUNCTION.fullmatch(function.name.lower()):
                raise refusal(f"{function.name} reaches outside the tables")
        return query

    def _milliseconds_until(self, deadline: float) -> int:
        """Return the time that is left for a statement, which is never 0: to a server, that means no limit."""
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            raise self.too_slow()
        return min(math.ceil(seconds * 1000), LONGEST_TIMEOUT_MILLISECONDS)

    def _cannot_connect(self, reason: object) -> DatabaseDownError:
        return DatabaseDownError(
            f"Cannot connect to {self.address}: {first_line(reason)}. Check the server, the user and the password."
        )


def first_line(reason: object) -> str:
    """Return what a server or a driver said, without any password or final full stop."""
    return redact(str(reason).strip().partition("\n")[0].rstrip("."))
