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
    """Open a DataFrame as one table, named by `frame.attrs["name"]`.

    An index that holds more than row numbers becomes columns.
    """
    name = str(frame.attrs.get("name", DEFAULT_NAME))
    if any(frame.index.names) or frame.index.dtype.kind != "i":
        frame = frame.reset_index(allow_duplicates=True)
    header = [" ".join(map(str, each)).strip() if isinstance(each, tuple) else str(each) for each in frame.columns]
    cells = frame.astype(object).where(frame.notna(), None)

    def rows() -> Iterator[Row]:
        yield 1, list(header)
        for number, row in enumerate(cells.itertuples(index=False, name=None), 2):
            yield number, list(map(cell_of, row))

    content = [name, rows_digest((number, *row) for number, row in rows())]
    grid = Grid(name, rows, "The DataFrame", header_is_first=True)
    return open_grid(name, grid, content, replace(options, kind=None))
