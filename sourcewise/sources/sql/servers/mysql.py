"""Guarded reading of a MySQL or MariaDB server."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from itertools import groupby
from typing import Any

import pymysql
from pymysql.constants import CR, ER, FIELD_TYPE, FLAG
from pymysql.cursors import SSCursor
from sqlalchemy import URL

from sourcewise.core.errors import InputError, OutageError
from sourcewise.sources.sql.catalogue import ForeignKey, Listing, TableName, tables_of
from sourcewise.sources.sql.guard import (
    LONG_QUOTIENT_DECIMALS,
    MOST_RESULT_BYTES,
    LimitError,
    QueryError,
    Result,
    left_out,
    refusal,
)
from sourcewise.sources.sql.schema import Column, Table, quoted, simple_type
from sourcewise.sources.sql.servers.base import Rows, ServerGuard, first_line
from sourcewise.sources.sql.servers.mysql_options import connection_arguments

Connection = Any

SECONDS_OF_GRACE = 2
"""How long the server has to report its own timeout, before the query is killed from here."""
_NO_LIMIT = 2**32 - 1
# Any other value stays as the server writes it. Python's own types have no zero date and no negative time.
_CONVERTERS = {
    **dict.fromkeys((FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG), int),
    **dict.fromkeys((FIELD_TYPE.LONGLONG, FIELD_TYPE.YEAR), int),
    **dict.fromkeys((FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE), float),
    **dict.fromkeys((FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL), Decimal),
}
# By default the server cuts a GROUP_CONCAT and a sort key at 1,024 bytes, a quotient at four decimals, and a recursion
# at 1,000 steps. It may be set to cut rows too. And backslashes must mean to it what they meant to our parser.
# MariaDB runs only the comments that start with M, and MySQL only the others, from the version that they name.
_SETTINGS = f"""
SET SESSION group_concat_max_len = {MOST_RESULT_BYTES - 1}, div_precision_increment = {LONG_QUOTIENT_DECIMALS},
    max_sort_length = 8192, sort_buffer_size = CAST(GREATEST(@@sort_buffer_size, 2097152) AS UNSIGNED),
    sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')
    /*M!100202 , max_recursive_iterations = {_NO_LIMIT} */ /*!80003 , cte_max_recursion_depth = {_NO_LIMIT} */
"""
_LIMITS = """
SET SESSION sql_select_limit = {rows}
    /*M!100101 , max_statement_time = {seconds} */ /*!50708 , max_execution_time = {milliseconds} */
"""
_TIMEOUTS = (ER.QUERY_TIMEOUT, ER.STATEMENT_TIMEOUT)
_INCOMPLETE_RESULT = 1931
_CUTS = (ER.CUT_VALUE_GROUP_CONCAT, ER.WARN_ALLOWED_PACKET_OVERFLOWED, _INCOMPLETE_RESULT)
_TEXT = r"'(?:[^'\\]|\\.|'')*+'"
_QUOTED_OR_COMMENT = re.compile(
    rf"""{_TEXT}|"(?:[^"\\]|\\.)*+"|`[^`]*`|(?P<comment>/\*.*?\*/|(?:\#|--(?![^\0- ]))[^\n]*)|(?P<minus>-(?=-))""",
    re.DOTALL,
)
# Unlike SHOW CREATE, these need no right but SELECT.
_TABLES = """
SELECT table_name, IF(table_type = 'VIEW', '', table_comment), table_type = 'VIEW' FROM information_schema.tables
WHERE table_schema = DATABASE() AND table_type <> 'SEQUENCE'
"""
_COLUMNS = """
SELECT table_name, column_name, data_type, column_type, column_comment FROM information_schema.columns
WHERE table_schema = DATABASE() AND FIND_IN_SET('select', privileges) ORDER BY ordinal_position
"""
# A definition is empty for a user who may not see it.
_VIEWS = "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema = DATABASE()"
_KEYS = """
SELECT table_name, constraint_name, referenced_table_name, column_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE table_schema = DATABASE() AND referenced_table_schema = DATABASE() ORDER BY 1, 2, ordinal_position
"""


class MysqlGuard(ServerGuard[Connection]):
    """The guard of a MySQL or MariaDB server."""

    dialect = "mysql"

    def __init__(self, url: URL, seconds: float | None = None) -> None:
        super().__init__(url, seconds)
        if not url.database:
            raise InputError(f"{self.address} names no database. Add one, as in mysql://user@host/shop.")
        self._arguments = connection_arguments(url)

    def run(self, sql: str) -> Result:
        sql = _QUOTED_OR_COMMENT.sub(_without_comment, sql)
        self._checked(sql)
        return self.fetch(sql.strip().rstrip(";"))

    def revision(self) -> str | None:
        return None  # the server has no such mark that a reader may see

    def read_schema(self) -> tuple[list[Table], list[str]]:
        warnings = []
        with self._transaction() as connection:
            self._limit_time(connection, time.monotonic() + self.seconds)
            listings = {}
            for table, comment, is_view in _all_rows(connection, _TABLES):
                reason = self._why_unreadable(connection, table) if is_view else None
                if reason:
                    warnings.append(left_out(table, reason))
                else:
                    listings[table] = Listing(comment or "")
            for table, *described in _all_rows(connection, _COLUMNS):
                if table in listings:
                    listings[table].columns.append(_column(*described))
            for view, definition in _all_rows(connection, _VIEWS):
                if view in listings:
                    listings[view].definition = definition or ""
            for (table, _, other), parts in groupby(_all_rows(connection, _KEYS), key=lambda row: row[:3]):
                columns, other_columns = zip(*(part[3:] for part in parts), strict=True)
                if table in listings:
                    listings[table].keys.append(ForeignKey(columns, TableName("", other), other_columns))
        return tables_of({TableName("", table): listing for table, listing in listings.items()}, ""), warnings

    def _why_unreadable(self, connection: Connection, view: str) -> str | None:
        """Return why a view cannot be read.

        A view stays in the catalogue when a table under it is dropped, or its definer is.
        """
        try:
            _all_rows(connection, f"SELECT 1 FROM {quoted(view, self.dialect)} LIMIT 0")
        except pymysql.MySQLError as error:
            return first_line(error.args[-1])
        return None

    def _execute(self, connection: Connection, sql: str, deadline: float) -> tuple[list[str], Rows]:
        self._limit_time(connection, deadline)
        cursor = connection.cursor(_Stream)
        cursor.execute(sql)
        return [column[0] for column in cursor.description or ()], self._rows(connection, cursor, deadline)

    def _rows(self, connection: Connection, cursor: Any, deadline: float) -> Rows:
        """Yield the rows, and then an error if the server only warned that they are not whole."""
        bit_fields = {at: field for at, field in enumerate(cursor.fields) if field.type_code == FIELD_TYPE.BIT}
        for row in cursor.fetchall_unbuffered():
            values = list(row)
            for at, field in bit_fields.items():
                values[at] = _bits_as_number(values[at], field)
            yield values
        if time.monotonic() > deadline:  # some functions end early at the server's limit, with no error
            raise self.too_slow()
        if cursor.warning_count:
            for _, code, message in _all_rows(connection, "SHOW WARNINGS"):
                if code in _CUTS:
                    raise LimitError(f"The result is past a limit of the server: {first_line(message)}. Ask for less.")

    def _limit_time(self, connection: Connection, deadline: float) -> None:
        milliseconds = self._milliseconds_until(deadline)
        connection.query(_LIMITS.format(rows=_NO_LIMIT, seconds=milliseconds / 1000, milliseconds=milliseconds))

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        connection = self._connect()
        started = time.monotonic()
        try:
            connection.query(_SETTINGS)
            connection.query("START TRANSACTION READ ONLY")
            yield connection
        except pymysql.MySQLError as error:
            code = error.args[0]
            reason = first_line(error.args[-1])
            if code in _TIMEOUTS:
                raise self.too_slow() from None
            if code not in (CR.CR_SERVER_LOST, CR.CR_SERVER_GONE_ERROR):
                raise QueryError(f"The query failed: {reason}.") from None
            if time.monotonic() - started < self.seconds:
                raise OutageError(f"The connection to {self.address} was lost: {reason}.") from None
            with suppress(pymysql.MySQLError), closing(self._connect()) as other:
                other.query(f"KILL {connection.thread_id()}")
            raise self.too_slow() from None
        except UnicodeError as error:
            raise QueryError(f"The query failed: {error}. Check the charset in the database's URL.") from None
        finally:
            with suppress(pymysql.MySQLError):
                connection.close()  # which rolls back

    def _connect(self) -> Connection:
        conversions: Any = pymysql.converters.encoders | _CONVERTERS
        try:
            return pymysql.connect(**self._arguments, conv=conversions, read_timeout=self.seconds + SECONDS_OF_GRACE)
        except pymysql.MySQLError as error:
            raise self._cannot_connect(error.args[-1]) from None


class _Stream(SSCursor):
    """Reads rows as they are asked for. Unlike its parent, it never reads a huge result to its end to close it."""

    _result: Any

    @property
    def fields(self) -> list[Any]:
        return list(self._result.fields)

    def close(self) -> None:
        if self._result:
            self._result.unbuffered_active = False

    __del__ = close


def _all_rows(connection: Connection, sql: str) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall()


def _bits_as_number(sent: bytes | None, field: Any) -> int | None:
    """Read a BIT as a number.

    A stored BIT arrives as its bytes, but one from a function such as MAX or IFNULL may arrive as digits.
    """
    if sent is None:
        return None
    number = int.from_bytes(sent)
    fits_the_type = len(sent) == math.ceil(field.length / 8) and number.bit_length() <= field.length
    if sent.isdigit() and (field.flags & FLAG.BINARY or not fits_the_type):
        return int(sent)
    return number


def _without_comment(match: re.Match[str]) -> str:
    """Drop a comment.

    The server acts on comments: a hint such as MAX_EXECUTION_TIME or SET_VAR would overrule the guard's limits.
    """
    text = match[0]
    if text.startswith(("/*!", "/*M!")):
        raise refusal("it has a comment that the server would run")
    if text.startswith('"') and '\\"' in text:  # where it ends depends on the server's ANSI_QUOTES mode
        raise refusal("it escapes a double quote with a backslash; use single quotes")
    if match["comment"]:
        return " "
    if match["minus"]:  # `1--1` is a sum to the server, and must not be a comment to the parser
        return "- "
    return text


def _column(name: str, data_type: str, column_type: str, comment: str | None) -> Column:
    declared = column_type.upper()
    labels: tuple[str, ...] = ()
    if data_type in ("enum", "set"):
        declared = data_type.upper()
        labels = tuple(label[1:-1].replace("''", "'").replace("\\\\", "\\") for label in re.findall(_TEXT, column_type))
    kind = "integer" if data_type in ("bit", "year") else simple_type(data_type)
    return Column(name=name, type=kind, declared=declared, comment=comment or "", labels=labels)
