"""Guarded reading of a SQLite file."""

import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from sourcewise.core.errors import InputError, OutageError
from sourcewise.sources.sql.guard import (
    MOST_MEMORY_BYTES,
    MOST_RESULT_BYTES,
    Guard,
    LimitError,
    QueryError,
    Result,
    collect,
    left_out,
    refusal,
    too_large,
)
from sourcewise.sources.sql.schema import Column, Join, Table, simple_type
from sourcewise.sources.sql.snapshots import revision, snapshot
from sourcewise.sources.sql.workers import WORKERS

# The clock is checked between steps, so one step must not take long. A query with a longer value, or with a function
# whose time can grow faster than its arguments, runs in a worker, which can be stopped at any moment.
LONGEST_VALUE_IN_PROCESS = 1 << 20
LONGEST_PATTERN_BYTES = 1000
STEPS_BETWEEN_CLOCK_CHECKS = 2000
SECONDS_OF_GRACE = 0.5
"""How long a worker has to report a timeout or a lock by itself, before it is ended."""
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
UNSAFE_FUNCTIONS = {"load_extension", "fts3_tokenizer"}
# printf and format are here because they give NULL, and no error, for a value past the limit.
_SLOW_FUNCTIONS = {"like", "glob", "instr", "replace", "trim", "ltrim", "rtrim", "json_patch", "printf", "format"}
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|\w+|\s+|.""",
    re.DOTALL,
)
_COMMENT_MARKS = ("--", "/*")
_BEFORE_A_VALUE = {"=", "<", ">", "like", "glob", "between", "is"}


class LongValueError(LimitError):
    """A query met a value past the connection's limit on length."""


class _ColumnInfo(NamedTuple):
    name: str
    declared: str
    place_in_primary_key: int
    """Counts from 1, and is 0 for a column that is no part of it."""


class SqliteGuard(Guard):
    """A read-only connection, with an authorizer that allows nothing but reading.

    Queries also see the tables of `attached`, another SQLite file, where `path` has none of the same name.
    """

    dialect = "sqlite"

    def __init__(self, path: Path, seconds: float | None = None, attached: Path | None = None) -> None:
        super().__init__(seconds)
        self.path = path.absolute()
        self.attached = attached

    def run(self, sql: str) -> Result:
        tokens = [token for token in _TOKEN.findall(sql) if token.strip() and not token.startswith(_COMMENT_MARKS)]
        if ";" in tokens and any(token != ";" for token in tokens[tokens.index(";") :]):
            raise refusal("it has more than one statement")
        if not tokens or tokens[0].lower() not in ("select", "with", "values", "("):
            raise refusal(f"it starts with {tokens[0] if tokens else 'nothing'}")
        sql = re.sub(r";[;\s]*$", "", sql)
        trial = None
        if any(token.startswith('"') for token in tokens):
            trial = "".join(_with_strict_names(sql))
        if any(token.strip('"`[]').lower() in _SLOW_FUNCTIONS for token in tokens):
            return self._in_worker(sql, trial, self.seconds)
        return self._in_process(sql, trial)

    def fetch(self, sql: str) -> Result:
        return self._in_process(sql)

    def prepare(self, connection: sqlite3.Connection) -> None:
        """Set up a connection before it is guarded. A subclass may register what its queries need.

        The guard may be pickled, and this then runs in a worker.
        """

    def read_schema(self) -> tuple[list[Table], list[str]]:
        listing = (
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
        )
        described: dict[str, list[_ColumnInfo]] = {}
        warnings = []
        try:
            with snapshot(self.path, self.seconds) as connection:
                for (name,) in connection.execute(listing).fetchall():
                    try:
                        query = "SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden != 1"
                        described[name] = [_ColumnInfo(*row) for row in connection.execute(query, [name])]
                    except sqlite3.OperationalError as error:
                        warnings.append(left_out(name, error))
                return [_table(connection, name, described) for name in described], warnings
        except sqlite3.DatabaseError as error:
            self._refuse_if_locked(error)
            raise InputError(f"{self.path} cannot be read as a SQLite database: {error}.") from None

    def revision(self) -> str | None:
        return revision(self.path)

    def scan(self, tables: Sequence[Table]) -> Generator[Sequence[Any], None, None]:
        with self._guarded(MOST_RESULT_BYTES) as connection:
            views = dict(connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'view'").fetchall())
            yield from views.items()
            for position, table in enumerate(tables):
                if table.name not in views:
                    yield from connection.execute(f"SELECT {position}, * FROM {table.in_sql()}")

    def _in_process(self, sql: str, trial: str | None = None) -> Result:
        deadline = time.monotonic() + self.seconds
        try:
            return self._query(sql, trial, LONGEST_VALUE_IN_PROCESS)
        except LongValueError:
            return self._in_worker(sql, trial, deadline - time.monotonic())

    def _in_worker(self, sql: str, trial: str | None, seconds: float) -> Result:
        try:
            return WORKERS.call(partial(self._query, sql, trial, MOST_RESULT_BYTES), max(seconds, 0) + SECONDS_OF_GRACE)
        except TimeoutError:
            raise self.too_slow() from None
        except MemoryError:
            raise too_large() from None

    def _query(self, sql: str, trial: str | None, longest_value: int) -> Result:
        """Run a query. `trial` is a stricter spelling of it, which must compile first."""
        with self._guarded(longest_value) as connection:
            if trial:
                connection.execute(f"EXPLAIN {trial}").close()
            cursor = connection.execute(sql)
            return collect((column[0] for column in cursor.description or ()), cursor)

    @contextmanager
    def _guarded(self, longest_value: int) -> Iterator[sqlite3.Connection]:
        deadline = time.monotonic() + self.seconds
        try:
            with snapshot(self.path, self.seconds) as connection:
                if self.attached:
                    connection.execute("ATTACH ? AS sourcewise_files", [f"{self.attached.absolute().as_uri()}?mode=ro"])
                self.prepare(connection)
                connection.execute("PRAGMA query_only = ON")
                connection.execute(f"PRAGMA hard_heap_limit = {MOST_MEMORY_BYTES}")
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest_value)
                connection.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, LONGEST_PATTERN_BYTES)
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, STEPS_BETWEEN_CLOCK_CHECKS)
                connection.set_authorizer(_authorize)
                yield connection
        except MemoryError:
            raise too_large() from None
        except sqlite3.DataError:
            raise LongValueError(*too_large().args) from None
        except (sqlite3.Error, ValueError) as error:
            self._refuse_if_locked(error)
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
                raise self.too_slow() from None
            if "not authorized" in str(error):
                raise refusal("it does more than read") from None
            raise QueryError(f"The query failed: {error}.") from None

    def _refuse_if_locked(self, error: Exception) -> None:
        """Report a lock as an outage. A lock is no fault of the query's, so it must not be sent for repair."""
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise OutageError(
                f"Another program kept {self.path} locked for {self.seconds:g} seconds. "
                "Ask again later, or raise --sql-timeout."
            ) from None


def _authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
    if action == sqlite3.SQLITE_FUNCTION and second in UNSAFE_FUNCTIONS:
        return sqlite3.SQLITE_DENY
    # SQLite asks these of itself when it opens json_each or a full-text table. The file stays read-only.
    is_internal = (action, first) in ((sqlite3.SQLITE_UPDATE, "sqlite_master"), (sqlite3.SQLITE_PRAGMA, "data_version"))
    return sqlite3.SQLITE_OK if action in _READING or is_internal else sqlite3.SQLITE_DENY


def _with_strict_names(sql: str) -> Iterator[str]:
    """Yield a query's tokens, with backticks for double quotes wherever no value is expected.

    SQLite takes a misspelt "name" for a string, but not a `name`.
    """
    earlier: list[str] = []
    in_list = False
    for token in _TOKEN.findall(sql):
        previous = earlier[-1] if earlier else ""
        expects_value = in_list or previous in _BEFORE_A_VALUE or (previous == "and" and earlier[-3:-2] == ["between"])
        if token.startswith('"') and len(token) > 1 and not expects_value:
            yield "`" + token[1:-1].replace('""', '"').replace("`", "``") + "`"
        else:
            yield token
        if token.strip():
            earlier.append(token.lower())
            in_list = earlier[-2:] == ["in", "("] or (in_list and earlier[-1] not in (")", "select"))


def _table(connection: sqlite3.Connection, name: str, described: dict[str, list[_ColumnInfo]]) -> Table:
    listed = "SELECT type, sql FROM sqlite_master WHERE name = ? AND type != 'trigger'"
    kind, statement = connection.execute(listed, [name]).fetchone()
    comments = _comments(statement or "")
    columns = tuple(
        Column(name=column, type=simple_type(declared), declared=declared, comment=comments.get(column.lower(), ""))
        for column, declared, _ in described[name]
    )
    keys = _foreign_keys(connection, name, described)
    definition = statement if kind == "view" else ""
    return Table(name=name, columns=columns, keys=tuple(keys), comment=comments.get("", ""), definition=definition)


def _foreign_keys(connection: sqlite3.Connection, name: str, described: dict[str, list[_ColumnInfo]]) -> list[Join]:
    """Return a table's keys in the order of their declaration, but for those whose target does not exist."""
    spelled = {other.lower(): other for other in described}
    listed = connection.execute('SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?)', [name]).fetchall()
    keys = []
    for _, parts in groupby(listed, key=lambda part: part[0]):
        _, tables, columns, targets = zip(*parts, strict=True)
        other = spelled.get(tables[0].lower())
        if not other:
            continue
        if not targets[0]:
            targets = _primary_key(described[other])
        known = {column.name.lower() for column in described[other]}
        if len(targets) == len(columns) and known.issuperset(map(str.lower, targets)):
            keys.append(Join(name, columns, other, targets))
    return keys[::-1]


def _primary_key(columns: list[_ColumnInfo]) -> tuple[str, ...]:
    ordered = sorted(columns, key=lambda column: column.place_in_primary_key)
    return tuple(column.name for column in ordered if column.place_in_primary_key)


def _comments(statement: str) -> dict[str, str]:
    """Return the comments of a CREATE TABLE by column, and the table's own under "". SQLite keeps them only there.

    Each is for the column on its line, or else for the next.
    """
    if not any(mark in statement for mark in _COMMENT_MARKS):
        return {}
    found = defaultdict[str, list[str]](list)
    for_next_column: list[str] = []
    column = ""
    depth = 0
    expects_a_column = False
    is_new_line = False
    for token in _TOKEN.findall(statement):
        if token.startswith(_COMMENT_MARKS):
            text = token.removeprefix("--").removeprefix("/*").removesuffix("*/").strip()
            if is_new_line and expects_a_column:
                for_next_column.append(text)
            else:
                found[column].append(text)
        elif token.strip():
            if expects_a_column:
                column = token.strip("\"`[]'").lower()
                found[column] = for_next_column
                for_next_column = []
            if token == "(":
                depth += 1
            elif token == ")":
                depth -= 1
            expects_a_column = depth == 1 and token in ("(", ",")
            is_new_line = False
        elif "\n" in token:
            is_new_line = True
    return {name: " ".join(texts) for name, texts in found.items()}
