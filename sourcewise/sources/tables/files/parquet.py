"""A grid from a Parquet file, read a batch at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.grid import Grid, Row, cell_of

MOST_CELLS = 200_000_000
ROWS_IN_A_BATCH = 2000


def parquet_grids(path: Path, options: ReadOptions) -> list[Grid]:
    """Return the one grid of a Parquet file."""
    return [Grid(path.stem, lambda: _rows(path), str(path), header_is_first=True)]


def _rows(path: Path) -> Iterator[Row]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            cells = file.metadata.num_rows * file.metadata.num_columns
            if cells > MOST_CELLS:
                raise InputError(f"{path} has {cells:,} cells, past the limit of {MOST_CELLS:,}. Divide it.")
            indexes = _range_indexes(file)
            yield 0, [*indexes, *_flat(file.schema_arrow.empty_table()).column_names]
            position = 0
            for batch in file.iter_batches(ROWS_IN_A_BATCH):
                labels = [index[position : position + batch.num_rows] for index in indexes.values()]
                columns = map(_values, _flat(pyarrow.table(batch)))
                for row in zip(*labels, *columns, strict=True):
                    position += 1
                    yield position, list(map(cell_of, row))
    except (pyarrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise InputError(f"{path} is damaged, or is not a Parquet file ({error}). Export it again.") from None


def _range_indexes(file: Any) -> dict[str, range]:
    """Return each named index that is evenly spaced, of which pandas stores only the ends."""
    found = {}
    for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"]:
            found[index["name"]] = range(index["start"], index["stop"], index["step"])
    # Another program may have filtered the rows and kept the metadata.
    return {name: labels for name, labels in found.items() if len(labels) == file.metadata.num_rows}


def _values(column: Any) -> Any:
    """Widened as it is, a single-precision 19.99 would be 19.9899997711182."""
    return (column.cast("string").cast("double") if column.type == "float" else column).to_pylist()


def _flat(table: Any) -> Any:
    """Nested records become columns such as `address.city`, as in JSON."""
    while table.flatten().schema != table.schema:
        table = table.flatten()
    return table
