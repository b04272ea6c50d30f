"""Opening tables, which are imported into SQLite the first time."""

import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sourcewise.sources.imports import Notes, imported, imported_as
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.sql.sqlite import SqliteGuard
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.grid import Grid
from sourcewise.sources.tables.readers import read_grids
from sourcewise.sources.tables.table_file import TableFile, handle_fields


def open_table(path: Path, options: ReadOptions) -> Tabular:
    """Open a table file, and import it if that has not been done."""
    database, stored = imported(path, "table", options, lambda db: _import(db, read_grids(path, options), options))
    return TableFile(name=path.name, **handle_fields(database, options.sql_timeout, stored))


def open_grid(name: str, grid: Grid, content: list[Any], options: ReadOptions) -> Tabular:
    """Open a table that is not a file of its own. `content` tells it from any other."""
    database, stored = imported_as([*content, asdict(options)], name, lambda db: _import(db, [grid], options))
    return TableFile(name=name, **handle_fields(database, options.sql_timeout, stored))


def open_rows(name: str, rows: list[list[str]], caption: str = "") -> Tabular:
    """Open a table named `t` from a header and rows that are already split, as benchmarks hold them.

    Gold answers were worked out on the cells as they stand. So there is one reading, in which totals, blanks, units and
    marks stay, and a query runs as it is written.
    """
    options = ReadOptions(decimal=".", totals="keep", blanks="keep")
    grid = Grid("t", lambda: enumerate(map(list, rows)), name, header_is_first=True)
    content = ["verbatim", name, rows, caption]
    database, stored = imported_as(content, name, lambda db: _import(db, [grid], options, is_verbatim=True))
    fields = handle_fields(database, None, stored)
    fields["guard"] = SqliteGuard(database)
    return TableFile(name=name, caption=caption, **fields)


def _import(db: sqlite3.Connection, grids: list[Grid], options: ReadOptions, *, is_verbatim: bool = False) -> Notes:
    from sourcewise.sources.tables.importer import import_grids  # only now: most files have been imported before

    return import_grids(db, grids, options, is_verbatim=is_verbatim)


def unique_names(names: Iterable[str], blank: str) -> list[str]:
    """Make names differ in more than case, as SQL needs. Those that are already unique stay as they are."""
    listed = [name.replace("\0", "") for name in names]
    original = {name.casefold() for name in listed}
    taken = {"_rowid_"}
    result = []
    for position, name in enumerate(listed, 1):
        candidate = name or f"{blank}_{position}"
        number = 1
        while candidate.casefold() in taken or (candidate != name and candidate.casefold() in original):
            number += 1
            candidate = f"{name or blank}_{number}"
        taken.add(candidate.casefold())
        result.append(candidate)
    return result
