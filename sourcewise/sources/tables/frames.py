"""A pandas DataFrame as a table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from sourcewise.core.files import rows_digest
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.grid import Grid, Row, cell_of
from sourcewise.sources.tables.importing import open_grid

DEFAULT_NAME = "data"


@runtime_checkable
class DataFrame(Protocol):
    """Tells a DataFrame without importing pandas, which is slow."""

    def itertuples(self, *arguments: Any, **options: Any) -> Any: ...


def open_frame(frame: Any, options: ReadOptions) -> Tabular:
    """One table, named by `frame.attrs["name"]`. An index that holds more than row numbers becomes columns."""
    name = str(frame.attrs.get("name", DEFAULT_NAME))
    if any(frame.index.names) or frame.index.dtype.kind != "i":
        frame = frame.reset_index(allow_duplicates=True)
    header = [" ".join(map(str, each)).strip() if isinstance(each, tuple) else str(each) for each in frame.columns]
    cells = frame.astype(object).where(frame.notna(), None)

    def rows() -> Iterator[Row]:
        yield 1, list(header)
        yield from enumerate((list(map(cell_of, row)) for row in cells.itertuples(index=False, name=None)), 2)

    content = [name, rows_digest((number, *row) for number, row in rows())]
    return open_grid(
        name, Grid(name, rows, "The DataFrame", header_is_first=True), content, replace(options, kind=None)
    )
