"""DuckDB, shut off from everything but one file. Only a worker imports this."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from sourcewise.core.errors import InputError
from sourcewise.sources.sql.catalogue import ForeignKey, Listing, TableName, tables_of
from sourcewise.sources.sql.duckdb_files import LockedError
from sourcewise.sources.sql.guard import MOST_MEMORY_BYTES, MOST_ROWS, QueryError, Result, collect, left_out, refusal
from sourcewise.sources.sql.schema import Column, Table, quoted, simple_type

DEFAULT_SCHEMA = "main"
MOST_THREADS = 4
_CONFIGURATION: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "temp_directory": "",  # by default, what does not fit in memory is spilled beside the file
    "python_enable_replacements": False,
    "memory_limit": f"{MOST_MEMORY_BYTES}B",
    "threads": min(os.cpu_count() or 1, MOST_THREADS),
}
_LOCKDOWN = "SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true"
_NESTED_TYPES = {"list", "array", "struct", "map"}
_CONVERTED_TYPES = {"boolean", "double", "decimal", "blob"}
_TABLES = """
SELECT schema_name, table_name, comment, '' FROM duckdb_tables() WHERE database_name = current_database()
UNION ALL
SELECT schema_name, view_name, comment, sql FROM duckdb_views()
WHERE database_name = current_database() AND NOT internal
"""
_COMMENTS = "SELECT schema_name, table_name, column_name, comment FROM duckdb_columns() WHERE comment IS NOT NULL"
_KEYS = """
SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY' ORDER BY constraint_index
"""


def query(path: Path, sql: str) -> Result:
    """Run one reading statement on a DuckDB file."""
    with _connected(path) as connection:
        sql.encode()  # half an emoji is a UnicodeError here, and a TypeError in DuckDB
        statements = connection.extract_statements(sql)
        if len(statements) != 1:
            raise refusal(f"it has {len(statements)} statements")
        if statements[0].type != duckdb.StatementType.SELECT:
            raise refusal("it does more than read")
        relation = connection.sql(_without_semicolons(sql))
        cells = [_cell(f"#{number}", kind.id) for number, kind in enumerate(relation.types, start=1)]
        return collect(relation.columns, relation.project(", ".join(cells)).limit(MOST_ROWS + 1).fetchall())


def read_schema(path: Path) -> tuple[list[Table], list[str]]:
    """Return a DuckDB file's tables and views, and warnings about any that cannot be read."""
    listings = {}
    warnings = []
    with _connected(path) as connection:
        ((catalog,),) = connection.execute("SELECT current_database()").fetchall()
        comments = {row[:3]: row[3] for row in connection.execute(_COMMENTS).fetchall()}
        for schema, name, comment, definition in connection.execute(_TABLES).fetchall():
            try:
                relation = connection.sql(f"FROM {'.'.join(map(quoted, (catalog, schema, name)))}")
            except duckdb.Error as error:  # a view of other files, or of a table that is gone
                warnings.append(left_out(name, _reason(error)))
                continue
            columns = [
                _column(column, kind, comments.get((schema, name, column), ""))
                for column, kind in zip(relation.columns, relation.types, strict=True)
            ]
            listings[TableName(schema, name)] = Listing(comment or "", columns, definition=definition)
        for schema, name, own_columns, other, other_columns in connection.execute(_KEYS).fetchall():
            # A key names its table as it was typed, and cannot leave its schema.
            for table in listings:
                if table.schema == schema and table.name.lower() == other.lower():
                    key = ForeignKey(tuple(own_columns), table, tuple(other_columns))
                    listings[TableName(schema, name)].keys.append(key)
    return [_unambiguous(table, catalog) for table in tables_of(listings, DEFAULT_SCHEMA)], warnings


def _unambiguous(table: Table, catalog: str) -> Table:
    """Name the catalog where that is needed.

    DuckDB names the catalog after the file, and refuses `sales.orders` in sales.duckdb.
    """
    if table.schema_name and table.schema_name.lower() == catalog.lower():
        return table.model_copy(update={"catalog_name": catalog})
    return table


@contextmanager
def _connected(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        connection = duckdb.connect(path, read_only=True, config=_CONFIGURATION)
    except duckdb.Error as error:
        if "Could not set lock" in str(error) or "used by another process" in str(error):  # it has no type of its own
            raise LockedError(
                f"Another program has {path} open for writing, and DuckDB then lets nobody read it. "
                "Close it there, or open it there read-only."
            ) from None
        raise InputError(f"{path} cannot be read as a DuckDB database: {_reason(error)}.") from None
    try:
        connection.execute(_LOCKDOWN)
        yield connection
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.PermissionException:
        raise refusal("it reaches outside the database") from None
    except (duckdb.Error, UnicodeError) as error:
        raise QueryError(f"The query failed: {_reason(error)}.") from None
    finally:
        connection.close()


def _without_semicolons(statement: str) -> str:
    """Drop a query's semicolons. A relation is made part of a larger query, where they cannot stand."""
    encoded = statement.encode()
    for offset, _ in reversed(duckdb.tokenize(statement)):
        if encoded.startswith(b";", offset):
            encoded = encoded[:offset] + b" " + encoded[offset + 1 :]
    return encoded.decode()


def _reason(error: Exception) -> str:
    """Return DuckDB's message with its suggestions, but without its class or its copy of the query."""
    message = re.sub(r"^[\w ]+ Error: ", "", str(error)).partition("\n\n")[0]
    return " ".join(message.split()).rstrip(".!?")


def _cell(column: str, type_id: str) -> str:
    """Take a value as DuckDB writes it, unless it is a number: Python's own types have no 'infinity' and no month."""
    if type_id in _NESTED_TYPES:
        return f"CAST(to_json({column}) AS VARCHAR)"
    if type_id == "float":  # as a double, 0.1 would be 0.10000000149
        return f"CAST(CAST({column} AS VARCHAR) AS DOUBLE)"
    if type_id in _CONVERTED_TYPES or simple_type(type_id) == "integer":
        return column
    return f"CAST({column} AS VARCHAR)"


def _column(name: str, kind: Any, comment: str) -> Column:
    if kind.id == "enum":
        return Column(name=name, type="text", declared="ENUM", comment=comment, labels=dict(kind.children)["values"])
    return Column(name=name, type=simple_type(str(kind)), declared=str(kind), comment=comment)
