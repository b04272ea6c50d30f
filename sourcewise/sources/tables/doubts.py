"""What an import keeps beside a table's rows, so that the table can be read in each of its fair ways."""

from typing import Any, NamedTuple

from pydantic import BaseModel

from sourcewise.sources.tables.columns.cell_formats import CellFormat


class Doubt(BaseModel, frozen=True):
    """Two fair readings of part of a table. The stored table holds the first."""

    option: str
    """The field of `ReadOptions` that settles it."""
    first: str
    second: str
    cause: str
    column: str | None = None
    """None if it is about whole rows."""
    changes: dict[str, Any] = {}
    """The fields of the column's format that differ in the second reading."""

    def reading(self, is_second: bool) -> str:
        return self.second if is_second else self.first


class Total(NamedTuple):
    """A row that summarises others, which lie from `first` to `last`. All three are row ids."""

    row: int
    first: int
    last: int
    label_columns: tuple[str, ...]
    is_scattered: bool = False
    """Whether its parts may be only some of those rows, as where several series alternate."""

    def holds(self, other: "Total") -> bool:
        """Tell whether the other is one of its parts."""
        is_wider = self.last - self.first > other.last - other.first
        return not self.is_scattered and is_wider and self.first <= other.first and other.last <= self.last


class TableNotes(BaseModel, frozen=True):
    """What an import knows of one table, beyond its schema."""

    formats: dict[str, CellFormat]
    """By column. A database's own table, beside imported ones, has none."""
    doubts: tuple[Doubt, ...] = ()
    totals: tuple[Total, ...] = ()
    """These rows are kept apart from the others."""
    doubtful_totals: tuple[Total, ...] = ()
    totals_option: str | None = None
    """The `--totals` of the import, by which another reading of its numbers finds totals too."""
    warnings: dict[str, str] = {}
    """By column, for a query that calculates with it."""

    @property
    def rereadable_columns(self) -> list[str]:
        """The columns whose cells are also kept as they were written."""
        return list(dict.fromkeys(doubt.column for doubt in self.doubts if doubt.column and doubt.changes))

    @property
    def needs_rewriting(self) -> bool:
        """Whether a plain query would miss a total, or misjudge some cells."""
        return bool(self.totals) or any(each.has_words or each.sorts_by_parts for each in self.formats.values())
