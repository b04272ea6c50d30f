"""How an imported table lies in SQLite: its rows, its totals, and the written form of cells that have two readings.

A row's id is its place among all the rows of its table in the file, in each of the three.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from sourcewise.sources.sql.schema import Column, Table, quoted
from sourcewise.sources.tables.columns.blanks import runs_to_fill
from sourcewise.sources.tables.columns.cell_formats import CellFormat
from sourcewise.sources.tables.doubts import TableNotes, Total
from sourcewise.sources.tables.grid import Stored, stored_number

RESERVED_PREFIXES = ("sqlite_", "sourcewise_")
_DECLARED = {"integer": "INTEGER", "real": "REAL", "date": "TEXT COLLATE NOCASE", "text": "TEXT COLLATE NOCASE"}


def totals_table(name: str) -> str:
    """Return the name of the table that holds a table's totals."""
    return f"sourcewise_totals_{name}"


def written_table(name: str) -> str:
    """Return the name of the table that holds a table's doubtful cells as they were written."""
    return f"sourcewise_written_{name}"


def create_table(connection: sqlite3.Connection, name: str, columns: Iterable[Column]) -> None:
    """Create an empty table, whose text compares without regard to case."""
    declared = ", ".join(f"{quoted(column.name)} {_DECLARED[column.type]}" for column in columns)
    connection.execute(f"CREATE TABLE main.{quoted(name)} ({declared})")


def create_written_table(connection: sqlite3.Connection, name: str, columns: Sequence[str]) -> None:
    """Create the table of written cells.

    Its columns have no type, so that a cell which the file stored as a number stays one.
    """
    connection.execute(f"CREATE TABLE main.{quoted(written_table(name))} ({', '.join(map(quoted, columns))})")


def as_written(cell: str) -> str | float:
    """Return a cell as the table of written cells keeps it."""
    return float(cell) if isinstance(cell, Stored) else cell


def insert_columns(connection: sqlite3.Connection, name: str, columns: Sequence[Iterable[Any]]) -> None:
    """Add rows to a table, given as the cells of each column."""
    marks = ", ".join("?" * len(columns))
    connection.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", zip(*columns, strict=True))


def fill_down(connection: sqlite3.Connection, table: Table, column: str, *, is_also_written: bool) -> None:
    """Give the column's blanks the label above them."""
    runs = runs_to_fill(connection, table, column)
    names = [table.name, written_table(table.name)] if is_also_written else [table.name]
    for name in map(quoted, names):
        label = f"(SELECT {quoted(column)} FROM {name} WHERE _rowid_ = ?)"
        connection.executemany(f"UPDATE {name} SET {quoted(column)} = {label} WHERE _rowid_ BETWEEN ? AND ?", runs)


def set_totals_apart(connection: sqlite3.Connection, table: Table, totals: Sequence[Total]) -> Table:
    """Move these rows to the table of totals, and return the table without them."""
    if not totals:
        return table
    apart = totals_table(table.name)
    if not connection.execute("SELECT 1 FROM main.sqlite_master WHERE name = ?", [apart]).fetchone():
        create_table(connection, apart, table.columns)
    listed = ", ".join(["_rowid_", *map(quoted, table.column_names)])
    rows = f"FROM main.{quoted(table.name)} WHERE _rowid_ IN (SELECT value FROM json_each(?))"
    ids = [json.dumps([total.row for total in totals])]
    connection.execute(f"INSERT INTO main.{quoted(apart)} ({listed}) SELECT {listed} {rows}", ids)
    connection.execute(f"DELETE {rows}", ids)
    return table.model_copy(update={"row_count": (table.row_count or 0) - len(totals)})


def put_totals_back(connection: sqlite3.Connection, table: Table, totals: Sequence[Total]) -> Table:
    """Undo `set_totals_apart`, and return the table with all of its rows."""
    if not totals:
        return table
    apart = f"main.{quoted(totals_table(table.name))}"
    listed = ", ".join(["_rowid_", *map(quoted, table.column_names)])
    connection.execute(f"INSERT INTO main.{quoted(table.name)} ({listed}) SELECT {listed} FROM {apart}")
    connection.execute(f"DELETE FROM {apart}")
    return table.model_copy(update={"row_count": (table.row_count or 0) + len(totals)})


def copy_table(
    connection: sqlite3.Connection,
    origin: Path,
    name: str,
    notes: TableNotes,
    copy: Table,
    formats: dict[str, CellFormat],
) -> None:
    """Copy the table `name` of another import. The columns in `formats` are read again, from their written cells."""
    values = {column: f"stored.{quoted(column)}" for column in copy.column_names}
    for number, (column, cell_format) in enumerate(formats.items()):
        connection.create_function(f"read_{number}", 1, _reader_of_written_cells(cell_format))
        values[column] = f"read_{number}(written.{quoted(column)})"
    written = f"origin.{quoted(written_table(name))}"
    joined = f"JOIN {written} AS written ON written._rowid_ = stored._rowid_" if formats else ""
    listed = ", ".join(["_rowid_", *map(quoted, values)])
    copies = {name: copy.name}
    if notes.totals:
        copies[totals_table(name)] = totals_table(copy.name)
    connection.execute("ATTACH ? AS origin", [str(origin)])
    with connection:
        for old, new in copies.items():
            create_table(connection, new, copy.columns)
            connection.execute(
                f"INSERT INTO main.{quoted(new)} ({listed}) SELECT stored._rowid_, {', '.join(values.values())} "
                f"FROM origin.{quoted(old)} AS stored {joined}"
            )
        if notes.rereadable_columns:
            create_written_table(connection, copy.name, notes.rereadable_columns)
            connection.execute(f"INSERT INTO main.{quoted(written_table(copy.name))} SELECT * FROM {written}")
    connection.execute("DETACH origin")


def _reader_of_written_cells(cell_format: CellFormat) -> Callable[[Any], Any]:
    convert = cell_format.converter()
    return lambda cell: convert(cell if isinstance(cell, str) else stored_number(cell))
