"""Guarded reading of a SQLite file."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from sourcewise.core.clock import CLOCK
from sourcewise.core.errors import InputError, OutageError
from sourcewise.sources.sql.guard import Guard, LimitError, QueryError, Result, collect, refusal
from sourcewise.sources.sql.schema import Column, Join, Table, simple_type
from sourcewise.sources.sql.snapshots import revision, snapshot

# The clock is checked between steps, so one function call on a long value must not take long by itself.
LONGEST_VALUE_BYTES = 1 << 20
LONGEST_PATTERN_BYTES = 1000
HEAP_BYTES = 1 << 30
STEPS_BETWEEN_CLOCK_CHECKS = 2000
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_UNSAFE_FUNCTIONS = {"load_extension", "fts3_tokenizer"}
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|\w+|\s+|.""",
    re.DOTALL,
)
_BEFORE_A_VALUE = {"=", "<", ">", "like", "glob", "between", "is"}


class SqliteGuard(Guard):
    """A read-only connection, with an authorizer that allows nothing but reading."""

    dialect = "sqlite"

    def __init__(self, path: Path, seconds: float | None = None) -> None:
        super().__init__(seconds)
        self.path = path.absolute()

    def run(self, sql: str) -> Result:
        tokens = [token for token in _TOKEN.findall(sql) if token.strip() and not token.startswith(("--", "/*"))]
        if ";" in "".join(";" if token == ";" else "x" for token in tokens).rstrip(";"):
            raise refusal("it has more than one statement")
        if not tokens or tokens[0].lower() not in ("select", "with", "values", "("):
            raise refusal(f"it starts with {tokens[0] if tokens else 'nothing'}")
        with self._guarded() as connection:
            if any(token.startswith('"') for token in tokens):
                connection.execute(f"EXPLAIN {''.join(_with_strict_names(sql))}").close()
            return _result(connection.execute(re.sub(r";[;\s]*$", "", sql)))

    def fetch(self, sql: str) -> Result:
        with self._guarded() as connection:
            return _result(connection.execute(sql))

    def read_schema(self) -> tuple[list[Table], list[str]]:
        listing = (
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
        )
        described, warnings = {}, []
        try:
            with snapshot(self.path, self.seconds) as connection:
                for (name,) in connection.execute(listing).fetchall():
                    try:
                        query = "SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden != 1"
                        described[name] = connection.execute(query, [name]).fetchall()
                    except sqlite3.OperationalError as error:
                        warnings.append(f"{name} cannot be read, and was left out: {error}.")
                return [_table(connection, name, described) for name in described], warnings
        except sqlite3.DatabaseError as error:
            self._refuse_if_locked(error)
            raise InputError(f"{self.path} cannot be read as a SQLite database: {error}.") from None

    def revision(self) -> str | None:
        return revision(self.path)

    def scan(self, tables: Sequence[Table]) -> Generator[Sequence[Any], None, None]:
        with self._guarded() as connection:
            views = dict(connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'view'").fetchall())
            yield from views.items()
            for position, table in enumerate(tables):
                if table.name not in views:
                    yield from connection.execute(f"SELECT {position}, * FROM {table.in_sql()}")

    @contextmanager
    def _guarded(self) -> Iterator[sqlite3.Connection]:
        deadline = CLOCK.now() + self.seconds
        try:
            with snapshot(self.path, self.seconds) as connection:
                connection.execute("PRAGMA query_only = ON")
                connection.execute(f"PRAGMA hard_heap_limit = {HEAP_BYTES}")
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE_BYTES)
                connection.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, LONGEST_PATTERN_BYTES)
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
                connection.set_progress_handler(lambda: CLOCK.now() > deadline, STEPS_BETWEEN_CLOCK_CHECKS)
                connection.set_authorizer(_authorize)
                yield connection
        except (MemoryError, sqlite3.DataError):
            raise LimitError("The query is past the limit on memory: 1 GB in all, and 1 MB for one value.") from None
        except (sqlite3.Error, ValueError) as error:
            self._refuse_if_locked(error)
            if "interrupted" in str(error):
                raise self.too_slow() from None
            if "not authorized" in str(error):
                raise refusal("it does more than read") from None
            raise QueryError(f"The query failed: {error}.") from None

    def _refuse_if_locked(self, error: Exception) -> None:
        """A lock is no fault of the query's, so it must not be sent for repair."""
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise OutageError(
                f"Another program kept {self.path} locked for {self.seconds:g} seconds. "
                "Ask again later, or raise --sql-timeout."
            ) from None


def _authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
    if action == sqlite3.SQLITE_FUNCTION and second in _UNSAFE_FUNCTIONS:
        return sqlite3.SQLITE_DENY
    # SQLite asks these of itself when it opens json_each or a full-text table. The file stays read-only.
    is_internal = (action, first) in ((sqlite3.SQLITE_UPDATE, "sqlite_master"), (sqlite3.SQLITE_PRAGMA, "data_version"))
    return sqlite3.SQLITE_OK if action in _READING or is_internal else sqlite3.SQLITE_DENY


def _result(cursor: sqlite3.Cursor) -> Result:
    return collect((column[0] for column in cursor.description or ()), cursor)


def _with_strict_names(sql: str) -> Iterator[str]:
    """SQLite takes a misspelt "name" for a string, but not a `name`: use backticks wherever no value is expected."""
    earlier: list[str] = []
    in_list = False
    for token in _TOKEN.findall(re.sub(r";[;\s]*$", "", sql)):
        previous = earlier[-1] if earlier else ""
        expects_value = in_list or previous in _BEFORE_A_VALUE or (previous == "and" and earlier[-3:-2] == ["between"])
        if token.startswith('"') and len(token) > 1 and not expects_value:
            yield "`" + token[1:-1].replace('""', '"').replace("`", "``") + "`"
        else:
            yield token
        if token.strip():
            earlier.append(token.lower())
            in_list = earlier[-2:] == ["in", "("] or (in_list and earlier[-1] not in (")", "select"))


def _table(connection: sqlite3.Connection, name: str, described: dict[str, list[tuple[str, str, int]]]) -> Table:
    spelled = {other.lower(): other for other in described}
    keys = []
    listed = connection.execute('SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?)', [name]).fetchall()
    for _, group in groupby(listed, key=lambda part: part[0]):
        parts = list(group)
        if other := spelled.get(parts[0][1].lower()):
            primary = [column for column, _, place in sorted(described[other], key=lambda row: row[2]) if place]
            targets = tuple(part[3] for part in parts) if parts[0][3] else tuple(primary)
            known = {column.lower() for column, _, _ in described[other]}
            if len(targets) == len(parts) and known.issuperset(map(str.lower, targets)):
                keys.append(Join(name, tuple(part[2] for part in parts), other, targets))
    comments = _comments(*connection.execute("SELECT sql FROM sqlite_master WHERE name = ?", [name]).fetchone())
    columns = tuple(
        Column(name=column, type=simple_type(declared), declared=declared, comment=comments.get(column.lower(), ""))
        for column, declared, _ in described[name]
    )
    return Table(name=name, columns=columns, keys=tuple(reversed(keys)), comment=comments.get("", ""))


def _comments(statement: str | None) -> dict[str, str]:
    """SQLite keeps comments only in the text of CREATE TABLE. Each is for the column on its line, or else the next."""
    found, waiting = defaultdict[str, list[str]](list), list[str]()
    depth, column, starts_a_column, is_new_line = 0, "", False, False
    for token in _TOKEN.findall(statement) if statement and re.search(r"--|/\*", statement) else ():
        if token.startswith(("--", "/*")):
            text = token.removeprefix("--").removeprefix("/*").removesuffix("*/").strip()
            (waiting if is_new_line and starts_a_column else found[column]).append(text)
        elif token.strip():
            if starts_a_column:
                column = token.strip("\"`[]'").lower()
                found[column], waiting = waiting, []
            depth += (token == "(") - (token == ")")
            starts_a_column, is_new_line = depth == 1 and token in "(,", False
        else:
            is_new_line |= "\n" in token
    return {name: " ".join(texts) for name, texts in found.items()}
