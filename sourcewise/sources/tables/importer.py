"""Importing a file's tables into SQLite, in two passes: one to type the columns, one to write the rows."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from sourcewise.core.text import clip
from sourcewise.sources.imports import Notes
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.sql.schema import Column, Table, quoted, text_literal
from sourcewise.sources.sql.tabular import on_sheet
from sourcewise.sources.tables import storage
from sourcewise.sources.tables.columns.blanks import Blanks, judge_blanks, label_columns
from sourcewise.sources.tables.columns.cell_formats import BLANK_MARKERS
from sourcewise.sources.tables.columns.inference import TypedColumn, choose_types
from sourcewise.sources.tables.columns.months import unify_months
from sourcewise.sources.tables.columns.profiles import Profile
from sourcewise.sources.tables.doubts import Doubt, TableNotes, Total
from sourcewise.sources.tables.grid import Grid
from sourcewise.sources.tables.importing import unique_names
from sourcewise.sources.tables.layouts.finding import find_tables
from sourcewise.sources.tables.layouts.layout import Layout
from sourcewise.sources.tables.table_file import as_stored
from sourcewise.sources.tables.totals.finding import find_totals

CELLS_IN_A_CHUNK = 100_000
MOST_TOTALS_NAMED = 8
MOST_LABELS_OFFERED = 100
LONGEST_LABEL_SHOWN = 60


def import_grids(db: sqlite3.Connection, grids: list[Grid], options: ReadOptions, *, is_verbatim: bool) -> Notes:
    """Write the tables that the grids hold, and return what `handle_fields` needs of them."""
    found = find_tables(grids, options)
    wanted = [layout.name for layout in found.layouts]
    names = unique_names(
        (f"_{each}" if each.lower().startswith(storage.RESERVED_PREFIXES) else each for each in wanted), "table"
    )
    tables = []
    notes = []
    warnings = []
    remarks = list(found.remarks)
    guesses = defaultdict[str, set[str]](set)
    for layout, name in zip(found.layouts, names, strict=True):
        importer = _Importer(db, layout, options, is_verbatim=is_verbatim)
        table, own = importer.run(name)
        tables.append(table)
        notes.append(own)
        prefix = on_sheet(name, "") if len(names) > 1 else ""
        warnings += [prefix + warning for warning in [*layout.warnings, *own.warnings.values()]]
        remarks += [prefix + remark for remark in importer.remarks]
        for each in [layout.guesses, *(column.guesses for column in importer.columns)]:
            for flag, value in each.items():
                guesses[flag].add(value)
    # A flag applies to every sheet, so a guess on which they differ is not one to offer.
    agreed = {flag: values.pop() for flag, values in guesses.items() if len(values) == 1}
    return {**as_stored(tables, notes), "warnings": warnings, "remarks": remarks, "guesses": agreed}


class _Importer:
    """Imports one table under the first reading of each of its doubts."""

    def __init__(
        self, connection: sqlite3.Connection, layout: Layout, options: ReadOptions, *, is_verbatim: bool
    ) -> None:
        self.connection = connection
        self.layout = layout
        self.options = options
        self.is_verbatim = is_verbatim
        profiles = [Profile(is_verbatim) for _ in layout.header]
        for chunk in self._chunks():
            for profile, cells in zip(profiles, chunk, strict=True):
                profile.add(cells)
        self.positions = [at for at, name in enumerate(layout.header) if name or not profiles[at].is_empty]
        names = unique_names((layout.header[at] for at in self.positions), "column")
        self.profiles = {name: profiles[at] for name, at in zip(names, self.positions, strict=True)}
        self.columns = choose_types(self.profiles, options, layout.grid.separator)
        self.remarks = [remark for column in self.columns for remark in column.remarks]
        self.unfilled: list[str] = []
        """The columns whose blanks could still stand for a label."""
        self.doubts = [doubt for column in self.columns for doubt in column.doubts]

    def run(self, name: str) -> tuple[Table, TableNotes]:
        table = self._write(name)
        if not self.is_verbatim:
            self._unify_months(table)
        self._fill_labels(table)
        totals, doubtful = self._find_totals(table)
        table = storage.set_totals_apart(self.connection, self._with_totals_named(table, totals), totals)
        self._doubt_blanks(table)
        notes = TableNotes(
            formats={column.name: column.format for column in self.columns},
            doubts=tuple(self.doubts),
            totals=tuple(totals),
            doubtful_totals=tuple(doubtful),
            totals_option=self.options.totals,
            warnings={column.name: column.warning for column in self.columns if column.warning},
        )
        return table, notes

    def _chunks(self) -> Iterator[list[Sequence[str]]]:
        """Yield the body, a few thousand rows at a time, as a sequence of cells for each column."""
        rows = self.layout.body()
        size = CELLS_IN_A_CHUNK // len(self.layout.header)
        while True:
            chunk = [cells for _, cells in islice(rows, size)]
            if not chunk:
                return
            yield list(zip(*chunk, strict=True))

    def _write(self, name: str) -> Table:
        placed = list(zip(self.positions, self.columns, strict=True))
        columns = tuple(self._described(at, column) for at, column in placed)
        converters = {at: column.format.converter() for at, column in placed}
        rereadable = {at: column.name for at, column in placed if column.doubts}
        storage.create_table(self.connection, name, columns)
        if rereadable:
            storage.create_written_table(self.connection, name, list(rereadable.values()))
        row_count = 0
        for chunk in self._chunks():
            row_count += len(chunk[0])
            storage.insert_columns(self.connection, name, [map(each, chunk[at]) for at, each in converters.items()])
            if rereadable:
                written = [map(storage.as_written, chunk[at]) for at in rereadable]
                storage.insert_columns(self.connection, storage.written_table(name), written)
        return Table(name=name, columns=columns, row_count=row_count, comment=self.layout.comment)

    def _described(self, at: int, column: TypedColumn) -> Column:
        """Describe a column. A model must know that a word such as TBD is now NULL."""
        comments = [self.layout.column_comments.get(at, "")]
        words = [each for each in column.format.missing if each not in BLANK_MARKERS and any(map(str.isalpha, each))]
        if words:
            comments.append(f"NULL stands for {', '.join(words)}")
        unit = column.format.unit or self.layout.units.get(at, "")
        return Column(name=column.name, type=column.format.type, unit=unit, comment="; ".join(filter(None, comments)))

    def _unify_months(self, table: Table) -> None:
        for name in (column.name for column in table.columns if not column.is_number):
            for old, new in unify_months(self.connection, table, name).items():
                self.remarks.append(f"The column {name!r} has {new!r} where the file has {old!r}.")

    def _fill_labels(self, table: Table) -> None:
        """Fill the columns of labels that are surely written once, from the outermost in."""
        self.unfilled = [] if self.options.blanks == "keep" else label_columns(table)
        for level, name in enumerate(list(self.unfilled)):
            blanks = judge_blanks(self.connection, table, level)
            if blanks is Blanks.EMPTY or (blanks is Blanks.DOUBTFUL and self.options.blanks is None):
                return
            storage.fill_down(self.connection, table, name, is_also_written=bool(self.columns[level].doubts))
            self.unfilled.remove(name)
            self.remarks.append(f"Blanks in the column {name!r} were given the label above them; see --blanks keep.")

    def _doubt_blanks(self, table: Table) -> None:
        """Note a doubt on blanks that may be labels.

        This follows the search for totals, since one with no label may have been the only blank.
        """
        for name in self.unfilled:
            if judge_blanks(self.connection, table, table.column_names.index(name)) is Blanks.EMPTY:
                return
            cause = f"The column {name!r} has blanks, which may be empty or may repeat the label above them."
            self.doubts.append(Doubt(option="blanks", first="keep", second="fill", cause=cause, column=name))

    def _find_totals(self, table: Table) -> tuple[list[Total], list[Total]]:
        """Return the rows to set apart, and those that are rows in the first reading and totals in the second."""
        if self.options.totals == "keep":
            return [], []
        labels = {name: profile.total_labels for name, profile in self.profiles.items()}
        totals, doubtful = find_totals(self.connection, table, labels)
        if self.options.totals == "drop":
            totals = sorted(totals + doubtful)
        if totals:
            self.remarks.append(
                f"Totals are left out, unless a query names them: {self._listed(table, totals)}. See --totals keep."
            )
        if self.options.totals or not doubtful:
            return totals, []
        cause = f"A total of other rows, or a row like them, may be in {self._listed(table, doubtful)}."
        self.doubts.append(Doubt(option="totals", first="keep", second="drop", cause=cause))
        return totals, doubtful

    def _cell(self, table: Table, row: int, column: str) -> Any:
        query = f"SELECT {quoted(column)} FROM {quoted(table.name)} WHERE _rowid_ = ?"
        return self.connection.execute(query, [row]).fetchone()[0]

    def _listed(self, table: Table, totals: Sequence[Total]) -> str:
        listed = []
        for total in totals[:MOST_TOTALS_NAMED]:
            label = self._cell(table, total.row, total.label_columns[0]) if total.label_columns else None
            said = "no label" if label is None else repr(clip(str(label), LONGEST_LABEL_SHOWN))
            listed.append(f"data row {total.row:,} ({said})")
        if len(totals) > MOST_TOTALS_NAMED:
            listed.append(f"and {len(totals) - MOST_TOTALS_NAMED:,} more")
        return ", ".join(listed)

    def _with_totals_named(self, table: Table, totals: Sequence[Total]) -> Table:
        """Return the table with its totals' labels in their columns' comments, so that a model can ask for them."""
        labels = defaultdict[str, dict[str, None]](dict)
        for total in totals[:MOST_LABELS_OFFERED]:
            for name in total.label_columns:
                label = self._cell(table, total.row, name)
                if label is not None:
                    labels[name][text_literal(clip(str(label), LONGEST_LABEL_SHOWN))] = None
        columns = []
        for column in table.columns:
            comments = [column.comment]
            if column.name in labels:
                comments.append(f"rows of totals, found only by naming them: {', '.join(labels[column.name])}")
            columns.append(column.model_copy(update={"comment": "; ".join(filter(None, comments))}))
        return table.model_copy(update={"columns": tuple(columns)})
