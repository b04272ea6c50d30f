"""Showing a table's rows to a stage, in pages that fit its window."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sourcewise.core.evidence import CellsEvidence
from sourcewise.core.source import SourceText
from sourcewise.sources.sql.linearise import rows_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular

MOST_ROWS_ON_A_PAGE = 500

Rows = dict[int, tuple[Any, ...]]
"""Rows by their ids, which count the table's rows from 1."""


@dataclass(frozen=True)
class SubTable:
    """Some columns of one table. Its methods take rows that hold just those columns."""

    source: Tabular
    table: Table
    columns: list[str]

    def text(self, rows: Rows) -> SourceText:
        """Linearise the rows for a prompt, under the table's caption."""
        caption = self.source.caption or self.table.comment
        return SourceText(name=self.source.name, text=rows_text(self.columns, rows, caption))

    def evidence(self, rows: Rows) -> list[CellsEvidence]:
        """Return the rows as an answer's evidence, which is empty if there are none."""
        if not rows:
            return []
        cells = [list(row) for row in rows.values()]
        return [CellsEvidence(self.source.name, self.table.name, self.columns, list(rows), cells)]


def pages(rows: Rows, fits: Callable[[Rows], bool]) -> Iterator[Rows]:
    """Yield every row once and in order, under its own id. A row too long for any page gets one to itself."""
    items = list(rows.items())
    start = 0
    size = MOST_ROWS_ON_A_PAGE
    while start < len(items):
        size = min(size, len(items) - start)
        while size > 1 and not fits(dict(items[start : start + size])):
            size = size * 4 // 5
        yield dict(items[start : start + size])
        start += size


def first_page(rows: Rows, fits: Callable[[Rows], bool]) -> Rows:
    """Return as many of the first rows as fit."""
    return next(pages(rows, fits), {})
