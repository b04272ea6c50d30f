"""Loading the tables and rows of a MySQL or PostgreSQL dump into SQLite. None of the dump's own SQL is run."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp

from sourcewise.core.text import one_line
from sourcewise.sources.sql.catalogue import ForeignKey, TableName, distinct_names
from sourcewise.sources.sql.dumps.columns import DumpColumn, Stored, column_of
from sourcewise.sources.sql.dumps.statements import (
    DumpError,
    Statement,
    Value,
    copied_rows,
    inserted_rows,
    statements,
    writer_of,
)
from sourcewise.sources.sql.guard import left_out
from sourcewise.sources.sql.schema import quoted

_PART = r"""`(?:[^`]|``)+`|"(?:[^"]|"")+"|[\w$]+"""
_NAME = rf"(?:{_PART})(?:\.(?:{_PART}))*"
_TARGET = rf"(?P<table>{_NAME})\s*(?:\((?P<columns>(?:{_PART}|[\s,])*+)\))?"


def _pattern(expression: str) -> re.Pattern[str]:
    """Compile a pattern in which a space stands for any white space."""
    return re.compile(expression.replace(" ", r"\s+"), re.DOTALL | re.IGNORECASE)


_USE = _pattern(rf"USE (?P<database>{_PART})")
_CONNECT = _pattern(r"\\c")
_CREATE_TABLE = _pattern(r"CREATE (?:UNLOGGED |OR REPLACE )?TABLE\b")
_CREATE_DOMAIN = _pattern(rf"CREATE DOMAIN (?P<name>{_NAME}) (?:AS )?(?P<type>.*?)(?:\s(?:CONSTRAINT|CHECK)\b|\Z)")
_DROP_TABLE = _pattern(rf"DROP TABLE (?:IF EXISTS )?(?P<table>{_NAME})")
_ALTER_TABLE = _pattern(rf"ALTER TABLE (?:IF EXISTS )?(?:ONLY )?(?P<table>{_NAME}) (?P<change>.*)")
_ATTACH = _pattern(rf"ATTACH PARTITION (?P<table>{_NAME})")
_SET_DEFAULT = _pattern(rf"(?:ALTER COLUMN|MODIFY) (?P<column>{_PART}) (?:SET DEFAULT|ADD GENERATED|.*AUTO_INCREMENT)")
_FOREIGN_KEY = _pattern(rf"FOREIGN KEY\s*\((?P<own>[^)]+)\)\s*REFERENCES {_TARGET}")
_PRIMARY_KEY = _pattern(r"PRIMARY KEY\s*\((?P<columns>[^()]+)\)")
_COMMENT = _pattern(rf"COMMENT ON (?P<kind>TABLE|COLUMN) (?P<name>{_NAME}) IS '(?P<text>.*)'")
_INSERT = _pattern(rf"(?:INSERT|REPLACE) (?:IGNORE )?INTO {_TARGET}\s*(?:OVERRIDING SYSTEM VALUE )?VALUES\b")
_COPY = _pattern(rf"COPY {_TARGET}\s*FROM stdin\s*\Z")
_VIEW = _pattern(rf"(?m:^)(?:/\*!\d+ )?(?:CREATE [^;\n(]*?)?\bVIEW (?:IF NOT EXISTS )?(?P<view>{_NAME}) AS\b")
_TRIGGER = _pattern(r"(?m:^)CREATE\b[^;(']{0,200}?\b(?:TRIGGER|RULE)\b")
# These change neither a row nor a column.
_HARMLESS = _pattern(
    r"SET (?!standard_conforming_strings\W+off|search_path)|SELECT (?:pg_catalog\.)?(?:set_config|setval|lo\w+)\("
    r"|(?:CREATE|ALTER|DROP|COMMENT|GRANT|REVOKE|LOCK|UNLOCK|BEGIN|START|COMMIT|END|ANALYZE|REFRESH|FLUSH|SECURITY)\b"
)
_SEARCH_PATH = _pattern(rf"SET search_path\s*(?:=|TO)\s*(?P<schema>{_PART})")
_HARMLESS_CHANGE = _pattern(
    r"ADD (?:CONSTRAINT|PRIMARY|FOREIGN|UNIQUE|KEY|INDEX|FULLTEXT|SPATIAL|CHECK)\b|DROP CONSTRAINT|AUTO_INCREMENT"
    rf"|OWNER|ENABLE|DISABLE|FORCE|CLUSTER|REPLICA|ALTER (?:COLUMN )?(?:{_PART}) (?:SET (?!DATA)|DROP )"
)


@dataclass
class DumpTable:
    """A table as a dump declares it."""

    columns: dict[str, DumpColumn]
    """By name, in lower case."""
    comment: str = ""
    primary_key: tuple[str, ...] = ()
    keys: list[ForeignKey] = field(default_factory=list)
    parent: TableName | None = None
    """The table of which it is a partition."""
    data: list[Statement] = field(default_factory=list)


def load_server_dump(connection: sqlite3.Connection, text: str, dialect: str) -> list[str]:
    """Fill an empty database, and return warnings about what is left out of it."""
    trigger = _TRIGGER.search(text)
    if trigger and not writer_of(text) and _INSERT.search(text, trigger.end()):
        raise DumpError("it adds rows after it makes a trigger, which a server would run")
    dump = Dump(dialect)
    for statement in statements(text, dialect):
        try:
            dump.read(statement)
        except DumpError as error:
            raise DumpError(f"at line {statement.line}, {error}") from None
    warnings = dump.write(connection)
    views = dict.fromkeys(_parts(match["view"])[-1] for match in _VIEW.finditer(text))
    return [*warnings, *(left_out(view, "a dump's views are not loaded") for view in views)]


class Dump:
    """The tables that a dump's statements describe. Keys and partitions come after rows, so all is read first."""

    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._schema = "public" if dialect == "postgres" else ""
        self._tables: dict[TableName, DumpTable] = {}
        self._domains: dict[str, exp.ColumnDef] = {}

    def read(self, statement: Statement) -> None:
        sql = statement.sql
        rows = _INSERT.match(sql) or _COPY.match(sql)
        if rows:
            self._table(rows["table"]).data.append(statement)
            return
        if _CREATE_TABLE.match(sql):
            self._create(sql)
            return
        for pattern, act in (
            (_ALTER_TABLE, self._alter),
            (_CREATE_DOMAIN, self._create_domain),
            (_DROP_TABLE, self._drop),
            (_COMMENT, self._comment),
            (_USE, self._use),
            (_SEARCH_PATH, self._use),
            (_CONNECT, self._connect),
        ):
            match = pattern.match(sql)
            if match:
                act(match)
                return
        if not _HARMLESS.match(sql):
            raise DumpError(f"a statement that starts with {sql.split()[0][:20]} needs a server to run it")

    def write(self, connection: sqlite3.Connection) -> list[str]:
        """Make the tables and fill them. Returns warnings about columns that are left out."""
        whole = [name for name, table in self._tables.items() if table.parent is None]
        names = distinct_names(whole, "public")
        warnings = []
        for name in whole:
            table = self._tables[name]
            data = [each for part, own in self._tables.items() if self._root(part) == name for each in own.data]
            for column in _uncomputed(table, data):
                del table.columns[column.name.lower()]
                warnings.append(left_out(f"{names[name]}.{column.name}", "the dump has only its formula"))
            connection.execute(self._definition(table, names[name], names))
            for statement in data:
                try:
                    self._insert(connection, table, names[name], statement)
                except DumpError as error:
                    raise DumpError(f"at line {statement.line}, {error}") from None
        connection.commit()
        return warnings

    def _create(self, sql: str) -> None:
        created = self._parse(sql)
        takes_from_another = created.find(exp.Select, exp.InheritsProperty, exp.LikeProperty, exp.PartitionedOfProperty)
        if takes_from_another or not isinstance(created.this, exp.Schema):
            raise DumpError("a table is not defined by a list of columns alone")
        name = self._name([part.name for part in created.this.this.parts])
        if name in self._tables:
            raise DumpError(f"the table {name.name} is made a second time")
        collation = created.find(exp.CollateProperty)
        ignores_case = self._dialect == "mysql" and (not collation or collation.this.name.lower().endswith("_ci"))
        comment = created.find(exp.SchemaCommentProperty)
        table = DumpTable({}, comment.this.name if comment else "", keys=self._foreign_keys(sql))
        for definition in created.this.find_all(exp.ColumnDef):
            table.columns[definition.name.lower()] = column_of(definition, self._dialect, self._domains, ignores_case)
            if definition.find(exp.PrimaryKeyColumnConstraint):
                table.primary_key = (definition.name,)
            for reference in definition.find_all(exp.Reference):
                written = f"FOREIGN KEY ({quoted(definition.name)}) {reference.sql(self._dialect)}"
                table.keys += self._foreign_keys(written)
        for key in created.find_all(exp.PrimaryKey):
            table.primary_key = tuple(column.name for column in key.expressions)
        self._tables[name] = table

    def _create_domain(self, match: re.Match[str]) -> None:
        for definition in self._parse(f"CREATE TABLE t (c {match['type']})").find_all(exp.ColumnDef):
            self._domains[_parts(match["name"])[-1]] = definition

    def _parse(self, create_table: str) -> exp.Expr:
        # sqlglot does not know these words, and neither bears on a stored value.
        readable = re.sub(r"(?i)\s(?:zerofill|(?<=\bbit\s)varying)\b", "", create_table)
        try:
            return sqlglot.parse_one(readable, self._dialect)
        except (sqlglot.errors.SqlglotError, RecursionError):
            raise DumpError("a definition cannot be parsed") from None

    def _alter(self, match: re.Match[str]) -> None:
        name = self._name(_parts(match["table"]))
        if name in self._tables:  # pg_dump alters views and sequences as tables too
            for change in _changes(match["change"]):
                self._change(name, change)

    def _change(self, name: TableName, change: str) -> None:
        table = self._tables[name]
        partition = _ATTACH.match(change)
        default = _SET_DEFAULT.match(change)
        primary_key = _PRIMARY_KEY.search(change)
        if partition:
            self._table(partition["table"]).parent = name
        elif default:
            _column(table, _parts(default["column"])[0]).has_default = True
        elif not _HARMLESS_CHANGE.match(change):
            raise DumpError("an ALTER TABLE changes a table's columns or name")
        elif primary_key:
            table.primary_key = tuple(_parts(primary_key["columns"]))
        else:
            table.keys += self._foreign_keys(change)

    def _drop(self, match: re.Match[str]) -> None:
        self._tables.pop(self._name(_parts(match["table"])), None)

    def _comment(self, match: re.Match[str]) -> None:
        parts = _parts(match["name"])
        column = parts.pop() if match["kind"].upper() == "COLUMN" else None
        table = self._tables.get(self._name(parts)) if parts else None
        if table:
            described = _column(table, column) if column else table
            described.comment = match["text"].replace("''", "'")

    def _use(self, match: re.Match[str]) -> None:
        self._schema = _parts(match[1])[0]

    def _connect(self, _: re.Match[str]) -> None:
        if self._tables:
            raise DumpError("it goes on to a second database")

    def _foreign_keys(self, sql: str) -> list[ForeignKey]:
        return [
            ForeignKey(tuple(_parts(key["own"])), self._name(_parts(key["table"])), tuple(_parts(key["columns"] or "")))
            for key in _FOREIGN_KEY.finditer(sql)
        ]

    def _name(self, parts: list[str]) -> TableName:
        """Return a table's name as it was first spelled."""
        name = TableName(parts[-2] if len(parts) > 1 else self._schema, parts[-1])
        if name in self._tables:
            return name
        return next((known for known in self._tables if str(known).lower() == str(name).lower()), name)

    def _table(self, written: str) -> DumpTable:
        name = self._name(_parts(written))
        if name not in self._tables:
            raise DumpError(f"it has rows of {name.name}, but no CREATE TABLE for them")
        return self._tables[name]

    def _root(self, name: TableName) -> TableName:
        parent = self._tables[name].parent
        return self._root(parent) if parent else name

    def _definition(self, table: DumpTable, name: str, names: dict[TableName, str]) -> str:
        """Write a table's CREATE TABLE.

        SQLite keeps the comments, which is where our reader of its schema looks for them.
        """
        lines = [(f"{quoted(column.name)} {column.declared}", column.comment) for column in table.columns.values()]
        if table.primary_key and all(name.lower() in table.columns for name in table.primary_key):
            lines.append((f"PRIMARY KEY ({_listed(table.primary_key)})", ""))
        for key in table.keys:
            other_columns = key.other_columns or self._tables.get(key.other, table).primary_key
            if key.other in names and other_columns and all(own.lower() in table.columns for own in key.columns):
                target = f"{quoted(names[key.other])} ({_listed(other_columns)})"
                lines.append((f"FOREIGN KEY ({_listed(key.columns)}) REFERENCES {target}", ""))
        body = ",\n".join(f"{line}{_as_comment(comment)}" for line, comment in lines)
        return f"CREATE TABLE {quoted(name)} ({_as_comment(table.comment)}\n{body}\n)"

    def _insert(self, connection: sqlite3.Connection, table: DumpTable, name: str, statement: Statement) -> None:
        start = _start(statement)
        columns = [_column(table, each) for each in _parts(start["columns"] or "")] or list(table.columns.values())
        for column in table.columns.values():
            if column.has_default and column not in columns:
                raise DumpError(f"the values of {column.name} are left for a server to fill in")
        if start.re is _COPY:
            rows = copied_rows(statement.copied)
        else:
            rows = inserted_rows(statement.sql, start.end(), self._dialect)
        slots = ", ".join("?" * len(columns))
        listed = _listed(column.name for column in columns)
        try:
            connection.executemany(f"INSERT INTO {quoted(name)} ({listed}) VALUES ({slots})", _stored(rows, columns))
        except sqlite3.IntegrityError:
            raise DumpError("a row has the key of an earlier one") from None


def _stored(rows: Iterable[list[Value]], columns: list[DumpColumn]) -> Iterator[list[Stored]]:
    for row in rows:
        if len(row) != len(columns):
            raise DumpError(f"a row has {len(row)} values for {len(columns)} columns")
        stored = []
        for column, value in zip(columns, row, strict=True):
            try:
                stored.append(column.stored(value))
            except (ValueError, ArithmeticError):
                raise DumpError(f"{column.name} has a value that SQLite would change") from None
        yield stored


def _start(statement: Statement) -> re.Match[str]:
    start = _INSERT.match(statement.sql) or _COPY.match(statement.sql)
    assert start
    return start


def _uncomputed(table: DumpTable, data: list[Statement]) -> list[DumpColumn]:
    """Return the generated columns whose values the dump omits."""
    computed = [column for column in table.columns.values() if column.is_computed]
    if not (computed and data and _start(data[0])["columns"]):
        return []
    given = _parts(_start(data[0])["columns"].lower())
    return [column for column in computed if column.name.lower() not in given]


def _changes(listed: str) -> list[str]:
    """Return the changes in one ALTER TABLE, which commas outside any brackets divide."""
    changes = [""]
    depth = 0
    for token in re.findall(rf"'[^']*'|{_PART}|.", listed, re.DOTALL):
        if token == "(":
            depth += 1
        elif token == ")":
            depth -= 1
        if token == "," and depth == 0:
            changes.append("")
        else:
            changes[-1] += token
    return [change.strip() for change in changes]


def _column(table: DumpTable, name: str) -> DumpColumn:
    if name.lower() not in table.columns:
        raise DumpError(f"its table has no column {name}")
    return table.columns[name.lower()]


def _parts(names: str) -> list[str]:
    """Return the names in a dotted name or in a list, without their quotes."""
    parts = []
    for part in re.findall(_PART, names):
        if part[0] in '`"':
            parts.append(part[1:-1].replace(part[0] * 2, part[0]))
        else:
            parts.append(part)
    return parts


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def _as_comment(text: str) -> str:
    return f" /* {one_line(text).replace('*/', '* /')} */" if text else ""
