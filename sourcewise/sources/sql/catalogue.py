"""The tables of a database server that its user may read."""

import re
from collections import Counter
from typing import Any

import sqlalchemy

from sourcewise.sources.sql.schema import Column, Join, Table, simple_type

Key = tuple[str | None, str]
"""A schema, or None for the default one, and a table's name."""
_READABLE = """
SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
AND has_schema_privilege(relnamespace, 'USAGE') AND has_any_column_privilege(pg_class.oid, 'SELECT')
"""


def readable_tables(connection: sqlalchemy.Connection) -> list[Table]:
    """On PostgreSQL, those of every schema. A partition is left to its parent. MySQL lists only what may be read."""
    inspector, kind = sqlalchemy.inspect(connection), sqlalchemy.engine.ObjectKind.ANY
    default, readable = inspector.default_schema_name, None
    if connection.dialect.name == "postgresql":
        readable = {
            (None if schema == default else schema, name) for schema, name in connection.exec_driver_sql(_READABLE)
        }
    columns, keys, comments = dict[Key, Any](), dict[Key, Any](), dict[Key, Any]()
    for schema in [None, *sorted({schema for schema, _ in readable or () if schema})]:
        # Unnamed, PostgreSQL's schema would be all of its search path.
        named = (schema or default) if readable is not None else None
        for found, read in (
            (columns, inspector.get_multi_columns),
            (keys, inspector.get_multi_foreign_keys),
            (comments, inspector.get_multi_table_comment),
        ):
            found |= {(schema, name): each for (_, name), each in sorted(read(schema=named, kind=kind).items())}
    listed = [key for key, own in columns.items() if own and (readable is None or key in readable)]
    repeats = Counter(name.lower() for _, name in listed)
    names = {
        (schema, name): f"{schema}.{name}" if schema and repeats[name.lower()] > 1 else name for schema, name in listed
    }
    return [
        Table(
            name=names[key],
            schema_name=key[0],
            bare_name=key[1] if names[key] != key[1] else "",
            columns=tuple(_column(each, connection.dialect) for each in columns[key]),
            keys=tuple(filter(None, (_join(names[key], each, names, default) for each in keys.get(key, ())))),
            comment=comments.get(key, {}).get("text") or "",
        )
        for key in listed
    ]


def _column(described: Any, dialect: sqlalchemy.Dialect) -> Column:
    kind = described["type"]
    declared = "" if isinstance(kind, sqlalchemy.types.NullType) else kind.compile(dialect)
    return Column(
        name=described["name"],
        type=simple_type(type(kind).__name__),
        declared="ENUM" if isinstance(kind, sqlalchemy.Enum) else re.sub(" (CHARACTER SET|COLLATE) .*", "", declared),
        comment=described.get("comment") or "",
        labels=tuple(getattr(kind, "enums", ())),
    )


def _join(table: str, key: Any, names: dict[Key, str], default: str | None) -> Join | None:
    schema = None if key["referred_schema"] == default else key["referred_schema"]
    other = names.get((schema, key["referred_table"]))
    return Join(table, tuple(key["constrained_columns"]), other, tuple(key["referred_columns"])) if other else None
