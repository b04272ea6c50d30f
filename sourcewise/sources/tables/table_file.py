"""The handle of imported tables, which knows their totals and their other fair readings."""

import sqlite3
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import Field

from sourcewise.core.evidence import Evidence, QueryEvidence
from sourcewise.core.readings import as_flags
from sourcewise.sources.imports import Notes, imported_as
from sourcewise.sources.sql.guard import MOST_ROWS, Result
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.sqlite import SqliteGuard
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.columns.cell_formats import CellFormat
from sourcewise.sources.tables.columns.ordering import BY_PARTS, compare_by_parts
from sourcewise.sources.tables.doubts import Doubt, TableNotes
from sourcewise.sources.tables.storage import copy_table, fill_down, put_totals_back, set_totals_apart, totals_table


class TableGuard(SqliteGuard):
    """Runs a query with the totals that it names, and keeps a column's stray words out of its calculations."""

    def __init__(
        self,
        path: Path,
        seconds: float | None,
        tables: tuple[Table, ...],
        notes: dict[str, TableNotes],
        attached: Path | None = None,
    ) -> None:
        super().__init__(path, seconds, attached)
        self.notes = notes
        plain_guard = SqliteGuard(path, seconds, attached)
        self.as_stored = Tabular(name="", kind="table", id=path.stem, tables=tables, guard=plain_guard)
        self.rewrites = any(each.needs_rewriting for each in notes.values())

    def run(self, sql: str) -> Result:
        if not self.rewrites:
            return super().run(sql)
        from sourcewise.sources.tables.queries import for_stored_tables  # only now: sqlglot is slow to import

        return super().run(for_stored_tables(self.as_stored, self.notes, sql))

    def prepare(self, connection: sqlite3.Connection) -> None:
        connection.create_collation(BY_PARTS, compare_by_parts)


class TableFile(Tabular, frozen=True):
    """`tables` hold the first reading of every doubt, without the rows that are surely totals."""

    notes: dict[str, TableNotes] = Field(exclude=True, repr=False)
    guard: SqliteGuard = Field(exclude=True, repr=False)

    def rows(self, table: Table, columns: list[str], most: int = MOST_ROWS) -> dict[int, tuple[Any, ...]]:
        """Return the rows as the file has them, with its totals in their places."""
        rows = super().rows(table, columns, most) | self.totals(table, columns, most)
        return dict(sorted(rows.items())[:most])

    def totals(self, table: Table, columns: list[str], most: int = MOST_ROWS) -> dict[int, tuple[Any, ...]]:
        if not self.notes[table.name].totals:
            return {}
        return super().rows(table.model_copy(update={"name": totals_table(table.name)}), columns, most)

    def total_labels(self, table: Table, column: str) -> list[str]:
        if not any(column in total.label_columns for total in self.notes[table.name].totals):
            return []
        cells = (cell for (cell,) in self.totals(table, [column]).values())
        return list(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))

    def doubts_about(self, sql: str) -> list[Doubt]:
        if not any(notes.doubts for notes in self.notes.values()):
            return []
        from sourcewise.sources.tables.queries import columns_read

        read = columns_read(self, sql)
        return [doubt for name, columns in read.items() for doubt in self.doubts_in(name, columns)]

    def doubts_in(self, table: str, columns: Collection[str]) -> list[Doubt]:
        """Return the doubts about these columns of a table, and about its rows."""
        doubts = [doubt for doubt in self.notes[table].doubts if doubt.column is None or doubt.column in columns]
        if not any(notes.totals for notes in self.notes.values()):
            return doubts
        # `--totals keep` would bring back the sure totals too.
        return [each.model_copy(update={"first": "checked"}) if each.option == "totals" else each for each in doubts]

    def read_otherwise(self, options: Collection[str]) -> "TableFile":
        """Return these tables under the second reading of each doubt that these options settle."""
        return _read_otherwise(self, tuple(sorted(options))) if options else self

    def warnings_for(self, evidence: Sequence[Evidence]) -> list[str]:
        """Return the warnings that bear on this evidence.

        One on a column is left out unless a query calculates with that column.
        """
        unrelated = self.unrelated_warnings(evidence)
        return [warning for warning in super().warnings_for(evidence) if not warning.endswith(unrelated)]

    def unrelated_warnings(self, evidence: Sequence[Evidence]) -> tuple[str, ...]:
        on_columns = {
            (table, column): warning
            for table, notes in self.notes.items()
            for column, warning in notes.warnings.items()
        }
        if not on_columns:
            return ()
        from sourcewise.sources.tables.queries import columns_calculated_with

        queries = [item.sql for item in evidence if isinstance(item, QueryEvidence) and item.source == self.name]
        related = {on_columns.get(place) for sql in queries for place in columns_calculated_with(self, sql)}
        return tuple(set(on_columns.values()) - related)

    def describe(self, *, dump: bool = False) -> dict[str, Any]:
        described = super().describe(dump=dump)
        for table, entry in zip(self.tables, described["tables"], strict=True):
            entry["doubts"] = [
                {
                    "cause": doubt.cause,
                    "flags": [as_flags({doubt.option: each}) for each in (doubt.first, doubt.second)],
                }
                for doubt in self.doubts_in(table.name, table.column_names)
            ]
            if dump:
                entry["totals"] = list(map(list, self.totals(table, table.column_names).values()))
        return described

    def __hash__(self) -> int:
        return hash(self.id)


def handle_fields(database: Path, seconds: float | None, stored: Notes) -> dict[str, Any]:
    """Return the fields of a `TableFile`, from an import's database and notes."""
    tables = tuple(map(Table.model_validate, stored["tables"]))
    notes = {name: TableNotes.model_validate(each) for name, each in stored["notes"].items()}
    guard = TableGuard(database, seconds, tables, notes)
    return {**stored, "kind": "table", "id": database.stem, "tables": tables, "notes": notes, "guard": guard}


def as_stored(tables: Sequence[Table], notes: Sequence[TableNotes]) -> Notes:
    """Return tables and their notes as JSON data, which `handle_fields` reads."""
    return {
        "tables": [table.model_dump() for table in tables],
        "notes": {
            table.name: each.model_dump(exclude_defaults=True) for table, each in zip(tables, notes, strict=True)
        },
    }


@lru_cache(maxsize=64)
def _read_otherwise(source: TableFile, options: tuple[str, ...]) -> TableFile:
    def fill(db: sqlite3.Connection) -> Notes:
        copies = [_copy_as_read(db, source, table, options) for table in source.tables]
        return as_stored([table for table, _ in copies], [notes for _, notes in copies])

    database, stored = imported_as([source.id, options], source.name, fill)
    return source.model_copy(update=handle_fields(database, source.guard.seconds, stored))


def _copy_as_read(
    connection: sqlite3.Connection, source: TableFile, table: Table, options: Collection[str]
) -> tuple[Table, TableNotes]:
    """Copy one table under the second reading of each doubt that these options settle."""
    from sourcewise.sources.tables.totals.finding import find_totals, stored_total_labels

    notes = source.notes[table.name]
    settled = [doubt for doubt in notes.doubts if doubt.option in options]
    formats = dict(notes.formats)
    for doubt in settled:
        if doubt.column:
            formats[doubt.column] = CellFormat.model_validate({**dict(formats[doubt.column]), **doubt.changes})
    changed = {name: each for name, each in formats.items() if each != notes.formats[name]}
    columns = tuple(column.model_copy(update={"type": formats[column.name].type}) for column in table.columns)
    copy = table.model_copy(update={"columns": columns})
    copy_table(connection, source.guard.path, table.name, notes, copy, changed)
    with connection:
        copy = put_totals_back(connection, copy, notes.totals)
        totals = list(notes.totals)
        doubtful = list(notes.doubtful_totals)
        has_other_numbers = any(column.is_number and column.name in changed for column in columns)
        if has_other_numbers and notes.totals_option != "keep":
            # Which rows add up depends on how their numbers are read.
            totals, doubtful = find_totals(connection, copy, stored_total_labels(connection, copy))
        if notes.totals_option == "drop" or any(doubt.option == "totals" for doubt in settled):
            totals = sorted(totals + doubtful)
        copy = set_totals_apart(connection, copy, totals)
        for doubt in settled:
            if doubt.option == "blanks" and doubt.column:
                fill_down(connection, copy, doubt.column, is_also_written=doubt.column in notes.rereadable_columns)
    return copy, notes.model_copy(update={"formats": formats, "totals": tuple(totals)})
