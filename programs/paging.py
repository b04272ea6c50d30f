"""Dividing a table's rows into pages that fit a stage's window."""

from collections.abc import Callable, Iterator
from typing import Any

from sourcewise.core.source import SourceText
from sourcewise.sources.sql.linearise import rows_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular

Rows = dict[int, tuple[Any, ...]]
MOST_ROWS_ON_A_PAGE = 500


def table_text(source: Tabular, table: Table, columns: list[str], rows: Rows) -> SourceText:
    return SourceText(name=source.name, text=rows_text(columns, rows, source.caption or table.comment))


def pages(rows: Rows, fits: Callable[[Rows], bool]) -> Iterator[Rows]:
    """Every row once and in order, under its own id. A row too long for any page gets one to itself."""
    items, start, size = list(rows.items()), 0, MOST_ROWS_ON_A_PAGE
    while start < len(items):
        size = min(size, len(items) - start)
        while size > 1 and not fits(dict(items[start : start + size])):
            size = size * 4 // 5
        yield dict(items[start : start + size])
        start += size


def first_page(rows: Rows, fits: Callable[[Rows], bool]) -> Rows:
    return next(pages(rows, fits), {})
