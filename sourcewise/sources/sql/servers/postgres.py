"""Guarded reading of a PostgreSQL server."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import Any

import psycopg
from psycopg.adapt import AdaptersMap
from psycopg.types.string import TextLoader
from sqlalchemy import URL
from sqlalchemy.exc import ArgumentError
from sqlglot import exp

from sourcewise.core.errors import InputError, OutageError
from sourcewise.sources.sql.catalogue import ForeignKey, Listing, TableName, tables_of
from sourcewise.sources.sql.guard import QueryError, Result, refusal
from sourcewise.sources.sql.schema import Column, Table, quoted, simple_type, text_literal
from sourcewise.sources.sql.servers.addresses import (
    IGNORED_OPTIONS,
    NO,
    NOT_A_URL,
    YES,
    plain_spelling,
    unknown_option,
    unknown_value,
)
from sourcewise.sources.sql.servers.base import CONNECT_SECONDS, UNSAFE_FUNCTION, Rows, ServerGuard, first_line

Connection = psycopg.Connection[Any]

ROWS_IN_A_BATCH = 10_000
# Any other value stays as the server writes it. Python's own types have no 'infinity', no year BC and no month.
_CONVERTED_TYPES = {"bool", "bytea", "float4", "float8", "int2", "int4", "int8", "numeric", "oid"}
_SETTINGS = """
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
SET LOCAL work_mem = '64MB';
SET LOCAL standard_conforming_strings = on;
SET LOCAL DateStyle = ISO;
SET LOCAL IntervalStyle = postgres;
SET LOCAL extra_float_digits = 3;
SET LOCAL gin_fuzzy_search_limit = 0;
"""
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")  # from the weakest
_SSL_MODE_BY_WORD = {
    **{plain_spelling(mode): mode for mode in _SSL_MODES},
    **dict.fromkeys(NO, "disable"),
    **dict.fromkeys((*YES, "required", "noverify", "acceptinvalidcerts"), "require"),
    "strict": "verify-full",
}
# A partition is left to its parent, if that may be read. A domain is described by the type under it.
_COLUMNS = """
SELECT nspname, relname, obj_description(c.oid, 'pg_class'), attname, col_description(c.oid, attnum),
    CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
    ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid IN (atttypid, typbasetype) ORDER BY enumsortorder)
FROM pg_class c
JOIN pg_namespace n ON n.oid = relnamespace
JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
JOIN pg_type t ON t.oid = atttypid
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relispopulated AND nspname !~ '^(pg_|information_schema$)'
    AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, attnum, 'SELECT')
    AND NOT (relispartition AND EXISTS (
        SELECT FROM pg_inherits WHERE inhrelid = c.oid AND has_any_column_privilege(inhparent, 'SELECT')
    ))
ORDER BY c.oid, attnum
"""
_VIEWS = """
SELECT schemaname, viewname, definition FROM pg_views WHERE schemaname !~ '^(pg_|information_schema$)'
UNION ALL
SELECT schemaname, matviewname, definition FROM pg_matviews
"""
_KEYS = """
SELECT own_schema.nspname, own.relname, array_agg(own_column.attname::text ORDER BY place),
    other_schema.nspname, other.relname, array_agg(other_column.attname::text ORDER BY place)
FROM pg_constraint
CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS pair(own_number, other_number, place)
JOIN pg_class own ON own.oid = conrelid
JOIN pg_class other ON other.oid = confrelid
JOIN pg_namespace own_schema ON own_schema.oid = own.relnamespace
JOIN pg_namespace other_schema ON other_schema.oid = other.relnamespace
JOIN pg_attribute own_column ON own_column.attrelid = conrelid AND own_column.attnum = own_number
JOIN pg_attribute other_column ON other_column.attrelid = confrelid AND other_column.attnum = other_number
WHERE contype = 'f'
GROUP BY conname, 1, 2, 4, 5
ORDER BY conname
"""


class PostgresGuard(ServerGuard[Connection]):
    """The guard of a PostgreSQL server."""

    dialect = "postgres"

    def __init__(self, url: URL, seconds: float | None = None) -> None:
        super().__init__(url, seconds)
        self._arguments = _connection_arguments(url)
        self._search_path = self._arguments.pop("search_path", "")

    def run(self, sql: str) -> Result:
        query = self._checked(sql)
        if re.search(r'\bU&"', sql, re.IGNORECASE):
            raise refusal("it spells a name with escapes")
        # PostgreSQL also calls a function that is written as a field: `(1).name`.
        for field in query.find_all(exp.Dot, exp.Column):
            is_qualified = isinstance(field, exp.Dot) or field.args.get("table")
            if is_qualified and self._is_unsafe_function(field.name.lower()):
                raise refusal(f"{field.name} reaches outside the tables")
        return self.fetch(sql.strip().rstrip(";"))

    def revision(self) -> str | None:
        with suppress(QueryError):  # every transaction that writes takes a new id
            return str(self.fetch("SELECT txid_current_snapshot()::text").rows[0][0])
        return None

    def read_schema(self) -> tuple[list[Table], list[str]]:
        with self._transaction() as connection:
            self._limit_time(connection, time.monotonic() + self.seconds)
            ((default_schema,),) = connection.execute("SELECT current_schema()").fetchall()
            columns = connection.execute(_COLUMNS).fetchall()
            views = connection.execute(_VIEWS).fetchall()
            keys = connection.execute(_KEYS).fetchall()
        listings: dict[TableName, Listing] = {}
        for schema, table, table_comment, name, comment, declared, labels in columns:
            listing = listings.setdefault(TableName(schema, table), Listing(table_comment or ""))
            declared = "ENUM" if labels else _short_type_name(declared)
            listing.columns.append(
                Column(name=name, type=simple_type(declared), declared=declared, comment=comment or "", labels=labels)
            )
        for schema, view, definition in views:
            listings.setdefault(TableName(schema, view), Listing()).definition = definition or ""
        for schema, table, own_columns, other_schema, other, other_columns in keys:
            key = ForeignKey(tuple(own_columns), TableName(other_schema, other), tuple(other_columns))
            listings.setdefault(TableName(schema, table), Listing()).keys.append(key)
        return tables_of(listings, default_schema), []

    def _is_unsafe_function(self, name: str) -> bool:
        if not UNSAFE_FUNCTION.fullmatch(name):
            return False
        return bool(self.fetch(f"SELECT 1 FROM pg_proc WHERE lower(proname) = {text_literal(name)}").rows)

    def _execute(self, connection: Connection, sql: str, deadline: float) -> tuple[list[str], Rows]:
        """Start a query. A cursor on the server keeps a huge result there, and takes nothing but one query."""
        self._limit_time(connection, deadline)
        cursor = connection.cursor("result")
        try:
            cursor.execute(sql)
            return [column.name for column in cursor.description or ()], self._rows(connection, cursor, deadline)
        except psycopg.Error:
            cursor.close()
            raise

    def _rows(self, connection: Connection, cursor: psycopg.ServerCursor[Any], deadline: float) -> Rows:
        """Yield rows one at a time, so that a batch of long ones is never held whole."""
        with cursor:
            count = ROWS_IN_A_BATCH
            while count == ROWS_IN_A_BATCH:
                self._limit_time(connection, deadline)
                count = 0
                batch: Any = connection.cursor().stream(f"FETCH {ROWS_IN_A_BATCH} FROM {cursor.name}")
                with closing(batch):
                    for row in batch:
                        count += 1
                        yield row

    def _limit_time(self, connection: Connection, deadline: float) -> None:
        """Give the next statement only the time that is left, since the server times each by itself."""
        connection.execute(f"SET LOCAL statement_timeout = {self._milliseconds_until(deadline)}")

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            # A pooler such as PgBouncer cannot keep prepared statements.
            connection = psycopg.connect(**self._arguments, context=_adapters(), prepare_threshold=None)
        except psycopg.Error as error:
            raise self._cannot_connect(error) from None
        try:
            connection.execute(_SETTINGS)
            if self._search_path:
                connection.execute(f"SET LOCAL search_path = {self._search_path}")
            yield connection
        except psycopg.errors.QueryCanceled:
            raise self.too_slow() from None
        except psycopg.errors.CharacterNotInRepertoire as error:
            raise QueryError(
                f"The query failed: {first_line(error)}. If the database holds text in another encoding, "
                "name that in its URL, as in ?client_encoding=win1252."
            ) from None
        except (psycopg.Error, UnicodeEncodeError) as error:
            if connection.broken:
                raise OutageError(f"The connection to {self.address} was lost: {first_line(error)}.") from None
            raise QueryError(f"The query failed: {first_line(error)}.") from None
        finally:
            connection.close()  # which rolls back


@cache
def _adapters() -> AdaptersMap:
    adapters = AdaptersMap(psycopg.adapters)
    for described in psycopg.postgres.types:
        if described.name not in _CONVERTED_TYPES:
            adapters.register_loader(described.oid, TextLoader)
    return adapters


def _short_type_name(declared: str) -> str:
    return declared.upper().replace("CHARACTER VARYING", "VARCHAR").replace(" WITHOUT TIME ZONE", "")


def _connection_arguments(url: URL) -> dict[str, Any]:
    """Return the URL as libpq's parameters, with `search_path` if it names schemas."""
    dialect = url.set(drivername="postgresql+psycopg").get_dialect()
    try:
        _, given = dialect().create_connect_args(url)
    except ArgumentError:
        raise InputError(NOT_A_URL) from None
    keywords = [option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()]
    keyword_by_spelling = {plain_spelling(keyword): keyword for keyword in keywords}
    arguments: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS}
    ssl_modes = []
    for name, value in given.items():
        spelling = plain_spelling(name)
        if isinstance(value, tuple):
            value = value[-1]
        if spelling in ("ssl", "sslmode", "sslaccept"):
            if plain_spelling(value) not in _SSL_MODE_BY_WORD:
                raise unknown_value(name)
            ssl_modes.append(_SSL_MODE_BY_WORD[plain_spelling(value)])
        elif spelling in ("schema", "currentschema", "searchpath"):
            arguments["search_path"] = ", ".join(quoted(schema.strip()) for schema in value.split(","))
        elif spelling in keyword_by_spelling:
            arguments[keyword_by_spelling[spelling]] = value
        elif spelling not in IGNORED_OPTIONS:
            raise unknown_option(name)
    if ssl_modes:
        arguments["sslmode"] = max(ssl_modes, key=_SSL_MODES.index)
    # Left to a SQL_ASCII database's own encoding, which is none, every text would arrive as bytes.
    encoding = arguments.get("client_encoding") or os.environ.get("PGCLIENTENCODING", "auto")
    if plain_spelling(encoding) in ("auto", "sqlascii"):
        arguments["client_encoding"] = "utf8"
    return arguments
