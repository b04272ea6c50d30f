"""Tables, their columns, and the keys that join them."""

import re
import string
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from pydantic import BaseModel, Field

from sourcewise.core.text import name_words

_RESERVED_WORDS = """
add all alter analyse analyze and any array as asc authorization autoincrement between binary both by case cast check
collate column commit constraint create cross current_date current_time current_timestamp current_user default
deferrable delete desc describe distinct do drop else end escape except exists false fetch for foreign from full glob
grant group having ilike in index inner insert intersect interval into is isnull join lateral leading left like limit
natural not nothing notnull null offset on only or order outer primary raise references regexp returning right
rollback select set some table then to trailing transaction true union unique update user using values when where
window with
"""
_RESERVED = frozenset(_RESERVED_WORDS.split())
# Reserved by the engines themselves, but missing from the libraries' lists.
_UNLISTED_WORDS = {
    "mysql": "delete_domain_id external library manual master_demote_to_replica master_demote_to_slave portion sets "
    "sql_buffer_result sql_cache sql_no_cache tablesample",
    "postgres": "collation concurrently system_user tablesample",
}
_TYPE_WORDS = {
    "date": r"(small)?(date|time|datetime|timestamp)(tz|offset)?",
    "integer": r"u?(tiny|small|medium|big|huge|long)?(int|integer|serial)|bool(ean)?",
    "real": r"real|float|double|num(ber|eric)?|dec(imal)?",
    "blob": r"(tiny|medium|long)?blob|bytea",
}


class Column(BaseModel, frozen=True):
    """A column of a table or view."""

    name: str
    type: str
    """`integer`, `real`, `date`, `text` or `blob`."""
    unit: str = ""
    declared: str = ""
    """Its type as the database names it."""
    comment: str = ""
    labels: tuple[str, ...] = ()
    """The values that an enumerated type allows."""

    @property
    def is_number(self) -> bool:
        return self.type in ("integer", "real")


class Join(NamedTuple):
    """A foreign key: `columns` of `table` equal `other_columns` of `other`."""

    table: str
    columns: tuple[str, ...]
    other: str
    other_columns: tuple[str, ...]

    def reversed(self) -> "Join":
        return Join(self.other, self.other_columns, self.table, self.columns)


class Table(BaseModel, frozen=True):
    """A table or view, with its columns and foreign keys."""

    name: str
    columns: tuple[Column, ...]
    keys: tuple[Join, ...] = ()
    schema_name: str | None = None
    catalog_name: str | None = None
    """Only where the schema's name alone would be ambiguous."""
    row_count: int | None = None
    """Known for an imported table; a database is asked only when someone wants to know."""
    comment: str = ""
    """A database's comment on it, or the title and notes around it in a file."""
    bare_name: str = ""
    """Its name within its schema, if another schema has a table of that name. `name` then holds both."""
    definition: str = Field(default="", exclude=True, repr=False)
    """A view's query, or the statement that creates it, if the user may see that."""

    def __hash__(self) -> int:
        return hash(self.name)  # hashing every column would make each look-up in a cache as slow as the table is wide

    def column(self, name: str) -> Column | None:
        """Return the column of this name, in any case."""
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def in_sql(self, dialect: str = "sqlite") -> str:
        """Return the table's full name as a query must spell it."""
        parts = (self.catalog_name, self.schema_name, self.bare_name or self.name)
        return ".".join(in_sql(part, dialect) for part in parts if part)

    def select_all(self, dialect: str = "sqlite") -> str:
        """Return the query for every row. It names the columns, since `*` fails for a user who may read only some."""
        listed = ", ".join(quoted(name, dialect) for name in self.column_names)
        return f"SELECT {listed} FROM {self.in_sql(dialect)}"


def quoted(name: str, dialect: str = "sqlite") -> str:
    """Return a name in the dialect's quotes."""
    mark = "`" if dialect == "mysql" else '"'
    return mark + name.replace(mark, mark * 2) + mark


def in_sql(name: str, dialect: str = "sqlite") -> str:
    """Return a name as a query must spell it, quoted only where that is needed."""
    folded = name if dialect == "postgres" else name.lower()
    is_plain = re.fullmatch(r"[a-z_][a-z0-9_]*", folded) and folded not in _reserved(dialect)
    may_be_a_charset = dialect == "mysql" and name.startswith("_")  # as in _binary'text'
    if is_plain and not may_be_a_charset:
        return name
    return quoted(name, dialect)


@cache
def _reserved(dialect: str) -> frozenset[str]:
    """Return a dialect's reserved words.

    The libraries are slow to import, so each list is fetched only for its own dialect.
    """
    if dialect == "sqlite":
        return _RESERVED
    if dialect == "mysql":
        from sqlalchemy.dialects.mysql.reserved_words import RESERVED_WORDS_MARIADB, RESERVED_WORDS_MYSQL

        listed = RESERVED_WORDS_MARIADB | RESERVED_WORDS_MYSQL
    elif dialect == "postgres":
        from sqlalchemy.dialects.postgresql.base import RESERVED_WORDS

        listed = RESERVED_WORDS
    else:
        from sqlglot.dialects.duckdb import DuckDB

        listed = DuckDB.Generator.RESERVED_KEYWORDS
    return _RESERVED.union(listed, _UNLISTED_WORDS.get(dialect, "").split())


def text_literal(text: str, dialect: str = "sqlite") -> str:
    """Return a text as an SQL literal."""
    if dialect == "mysql":
        text = text.replace("\\", "\\\\")
    return "'" + text.replace("'", "''") + "'"


def cast_to_text(column: str, dialect: str) -> str:
    """Return the SQL that reads a column of any type as text."""
    text_type = "CHAR" if dialect == "mysql" else "TEXT"
    return f"CAST({quoted(column, dialect)} AS {text_type})"


def simple_type(declared: str) -> str:
    """Return one of our five types, from the words of a type's name. An array, or a type that is not known, is text."""
    if declared.endswith("]"):
        return "text"
    words = re.findall(r"[a-z][a-z0-9]*", declared.partition("(")[0].lower())
    for name, pattern in _TYPE_WORDS.items():
        if any(re.fullmatch(pattern, word.rstrip(string.digits)) for word in words):
            return name
    return "text"


def join_path(tables: Sequence[Table], start: Iterable[str], goal: str) -> list[Join] | None:
    """Return the fewest joins that lead from any of the tables `start` to `goal`; None if no keys connect them."""
    joins = []
    for table in tables:
        for key in table.keys:
            joins += [key, key.reversed()]
    paths: dict[str, list[Join]] = {name: [] for name in start}
    waiting = deque(paths)
    while waiting and goal not in paths:
        name = waiting.popleft()
        for join in joins:
            if join.table == name and join.other not in paths:
                paths[join.other] = [*paths[name], join]
                waiting.append(join.other)
    return paths.get(goal)


@lru_cache(maxsize=32)
def with_implied_keys(tables: tuple[Table, ...]) -> list[Table]:
    """Return the tables with the keys that their names imply: `customer_id` means the first column of `customers`.

    Sheets and many databases declare no keys.
    """
    targets: dict[tuple[str, ...], Table] = {}
    for table in tables:
        table_words = name_words(table.name)
        key_words = name_words(table.columns[0].name)
        if key_words and key_words[-1] in ("id", "code") and key_words[:-1] in ([], table_words):
            targets[(*table_words, key_words[-1])] = table
    implied = []
    for table in tables:
        declared = {name.lower() for key in table.keys for name in key.columns}
        keys = list(table.keys)
        for name in table.column_names:
            target = targets.get(tuple(name_words(name)))
            if target and target is not table and name.lower() not in declared:
                keys.append(Join(table.name, (name,), target.name, (target.columns[0].name,)))
        implied.append(table.model_copy(update={"keys": tuple(keys)}))
    return implied


def tables_around(tables: Sequence[Table], start: Iterable[str]) -> list[Table]:
    """Return the tables `start`, and then those that keys lead to, the nearest first."""
    neighbours = defaultdict(list)
    for table in tables:
        for key in table.keys:
            neighbours[key.table].append(key.other)
            neighbours[key.other].append(key.table)
    unvisited = {table.name: table for table in tables}
    found = []
    waiting = deque(start)
    while waiting:
        name = waiting.popleft()
        if name in unvisited:
            found.append(unvisited.pop(name))
            waiting.extend(neighbours[name])
    return found


def with_bridges(tables: Sequence[Table], chosen: Sequence[str]) -> list[Table]:
    """Return the chosen tables, and those that lie between them along foreign keys."""
    names = list(chosen[:1])
    for name in chosen[1:]:
        path = join_path(tables, names, name) or []
        names += [join.other for join in path]
        names.append(name)
    return [table for table in tables if table.name in names]
