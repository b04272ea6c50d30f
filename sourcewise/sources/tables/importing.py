"""Importing a file's tables into SQLite, in two passes: one to type the columns, one to write the rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from sourcewise.core.text import clip
from sourcewise.sources.imports import Database, Notes, imported, imported_as
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.sql.schema import Column, Table, quoted
from sourcewise.sources.sql.sqlite import SqliteGuard
from sourcewise.sources.sql.tabular import Tabular, on_sheet
from sourcewise.sources.tables.columns import Profile, Typed, choose_types, with_serials_read
from sourcewise.sources.tables.finding import find_tables
from sourcewise.sources.tables.grid import Grid, Row
from sourcewise.sources.tables.layout import Layout
from sourcewise.sources.tables.readers import read_grids
from sourcewise.sources.tables.totals import Totals, may_be_unlabelled_total, total_label_at

CELLS_IN_A_CHUNK = 100_000
ROWS_NAMED = 8
FEWEST_ROWS_OF_A_SUSPECTED_TOTAL = 3
_DECLARED = {"integer": "INTEGER", "real": "REAL", "date": "TEXT COLLATE NOCASE", "text": "TEXT COLLATE NOCASE"}


def open_table(path: Path, options: ReadOptions) -> Tabular:
    database, notes = imported(path, "table", options, lambda db: _import_grids(db, read_grids(path, options), options))
    return _source(path.name, database, notes, options)


def open_rows(name: str, rows: list[list[str]], caption: str = "") -> Tabular:
    """A table named `t` from a header and rows that are already split, as benchmarks hold them.

    Rows of totals stay, since gold answers were worked out with them.
    """
    options = ReadOptions(decimal=".", totals="keep")
    grid = Grid("t", lambda: enumerate(map(list, rows)), name, header_is_first=True)
    return open_grid(name, grid, [name, rows, caption], options).model_copy(update={"caption": caption})


def open_grid(name: str, grid: Grid, content: list[Any], options: ReadOptions) -> Tabular:
    """A table that is not a file of its own. `content` tells it from any other."""
    database, notes = imported_as([*content, asdict(options)], name, lambda db: _import_grids(db, [grid], options))
    return _source(name, database, notes, options)


def _source(name: str, database: Path, notes: Notes, options: ReadOptions) -> Tabular:
    return Tabular(name=name, kind="table", id=database.stem, guard=SqliteGuard(database, options.sql_timeout), **notes)


def _import_grids(db: Database, grids: list[Grid], options: ReadOptions) -> Notes:
    found = find_tables(grids, options)
    layouts = found.layouts
    warnings: list[str] = []
    tables, guesses = [], defaultdict[str, set[str]](set)
    for layout, name in zip(layouts, unique_names([layout.name for layout in layouts], "table"), strict=True):
        importer = _Importer(db, layout, f"_{name}" if name.lower().startswith("sqlite_") else name, options)
        tables.append(importer.run().model_dump())
        for flag, value in importer.guesses.items():
            guesses[flag].add(value)
        own = [*layout.warnings, *importer.warnings]
        warnings.extend(on_sheet(name, warning) if len(layouts) > 1 else warning for warning in own)
    # A flag applies to every sheet, so a guess on which they differ is not one to offer.
    agreed = {flag: values.pop() for flag, values in guesses.items() if len(values) == 1}
    return {"tables": tables, "warnings": warnings, "remarks": found.remarks, "guesses": agreed}


def unique_names(names: Iterable[str], blank: str) -> list[str]:
    """SQL needs names that differ in more than case. Those that are already unique stay as they are."""
    listed = [name.replace("\0", "") for name in names]
    original, result, taken = {name.casefold() for name in listed}, [], {"_rowid_"}
    for position, name in enumerate(listed, 1):
        candidate, number = name or f"{blank}_{position}", 1
        while candidate.casefold() in taken or (candidate != name and candidate.casefold() in original):
            number += 1
            candidate = f"{name or blank}_{number}"
        taken.add(candidate.casefold())
        result.append(candidate)
    return result


def create_table(db: Database, name: str, columns: Iterable[Column]) -> None:
    declared = ", ".join(f"{quoted(column.name)} {_DECLARED[column.type]}" for column in columns)
    db.execute(f"CREATE TABLE {quoted(name)} ({declared})")


class _Importer:
    def __init__(self, db: Database, layout: Layout, name: str, options: ReadOptions) -> None:
        self.db, self.layout, self.name, self.options = db, layout, name, options
        self.warnings: list[str] = []
        self.guesses = dict(layout.guesses)
        self.row_count = self.last_row = 0

    def run(self) -> Table:
        profiles = self._profile()
        types = choose_types(profiles, self.options, self.layout.grid.separator)
        used = [at for at, name in enumerate(self.layout.header) if name or not profiles[at].is_empty]
        names = unique_names((self.layout.header[at] for at in used), "column")
        types = [with_serials_read(self.layout.header[at], profiles[at], types[at]) for at in used]
        columns = [
            Column(
                name=name,
                type=typed.type,
                unit=typed.unit or self.layout.units.get(at, ""),
                comment=self.layout.column_comments.get(at, ""),
            )
            for at, name, typed in zip(used, names, types, strict=True)
        ]
        create_table(self.db, self.name, columns)
        self._write(used, names, types)
        for name, typed in zip(names, types, strict=True):
            self.guesses.update(typed.guesses)
            if typed.warning:
                self.warnings.append(f"The column {name!r} {typed.warning}")
        return Table(name=self.name, columns=tuple(columns), row_count=self.row_count, comment=self.layout.comment)

    def _chunks(self) -> Iterator[list[Row]]:
        rows = self.layout.body()
        while chunk := list(islice(rows, CELLS_IN_A_CHUNK // len(self.layout.header))):
            yield chunk

    def _profile(self) -> list[Profile]:
        profiles = [Profile() for _ in self.layout.header]
        for chunk in self._chunks():
            rows, self.last_row = [cells for _, cells in chunk], chunk[-1][0]
            for cells in rows:
                # The word "Total" must not turn a column of years into text.
                if (column := total_label_at(cells)) is not None:
                    cells[column], profiles[column].is_plain, profiles[column].is_empty = "", False, False
            for profile, column_cells in zip(profiles, zip(*rows, strict=True), strict=True):
                profile.add(column_cells)
        return profiles

    def _write(self, used: list[int], names: list[str], types: list[Typed]) -> None:
        numeric = [at for at, typed in enumerate(types) if typed.type in ("integer", "real")]
        totals = Totals(numeric, lambda row: self._sums([names[at] for at in numeric], row))
        converters = [(at, typed.convert) for at, typed in zip(used, types, strict=True)]
        dropped, doubtful = [], None
        for chunk in self._chunks():
            waiting: list[list[Any]] = []
            for number, cells in chunk:
                values = [convert(cells[at]) for at, convert in converters]
                if self.options.totals != "keep" and (column := total_label_at(cells)) is not None:
                    self._insert(waiting)
                    if self.options.totals == "drop" or totals.adds_up(values, cells[column], self.row_count):
                        dropped.append(str(number))
                        continue
                    doubtful = doubtful or (number, cells[column])
                elif number == self.last_row and self.options.totals != "keep":
                    self._insert(waiting)
                    if self._is_a_last_total(number, cells, totals.adds_up(values, "unlabelled", self.row_count)):
                        dropped.append(str(number))
                        continue
                waiting.append(values)
            self._insert(waiting)
        word = self.layout.grid.row_word
        if dropped:
            named = ", ".join(dropped[:ROWS_NAMED]) + ", …" * (len(dropped) > ROWS_NAMED)
            self.warnings.append(
                f"Totals were left out ({word} {named}), so that nothing counts twice; see --totals keep."
            )
        if len(dropped) > 1 and self.db.table(self.name).count_where(f"{quoted(names[0])} IS NULL"):
            self.warnings.append(
                f"This looks like a pivot table, but blanks in {names[0]!r} were not filled from above. "
                "Repeat its labels on each row, or sums by label will be too low."
            )
        if doubtful:
            self.warnings.append(
                f"{word.capitalize()} {doubtful[0]} is labelled {clip(doubtful[1], 40)!r}, but is not the sum of the "
                "rows above it, so it was kept as data. If it is a total, pass --totals drop."
            )

    def _is_a_last_total(self, number: int, cells: list[str], adds_up: bool) -> bool:
        """Under a label of its own, such as Net sales, a row that adds up is only suspected."""
        if adds_up and (may_be_unlabelled_total(cells) or self.options.totals == "drop"):
            return True
        if (
            adds_up
            and self.row_count >= FEWEST_ROWS_OF_A_SUSPECTED_TOTAL
            and set("".join(cells[1:])) & set("123456789")
        ):
            self.warnings.append(
                f"The last {self.layout.grid.row_word} ({number}, {clip(cells[0], 40)!r}) equals the sum of the rows "
                "above it, but was kept as data. If it is a total, pass --totals drop."
            )
        return False

    def _insert(self, rows: list[list[Any]]) -> None:
        """Write the rows, and empty the list."""
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self.db.conn.executemany(f"INSERT INTO {quoted(self.name)} VALUES ({marks})", rows)
            self.row_count += len(rows)
            rows.clear()

    def _sums(self, names: list[str], after_row: int) -> list[tuple[float, int]]:
        if not names:
            return []
        query = "SELECT {} FROM {} WHERE _rowid_ > ?"
        listed = (", ".join(f"{function}({quoted(name)})" for name in names) for function in ("total", "count"))
        totals, counts = (
            self.db.execute(query.format(each, quoted(self.name)), [after_row]).fetchone() for each in listed
        )
        return list(zip(totals, counts, strict=True))
