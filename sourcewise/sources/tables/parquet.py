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
    def rows() -> Iterator[Row]:
        import pyarrow
        from pyarrow import parquet

        try:
            with parquet.ParquetFile(path) as file:
                if (cells := file.metadata.num_rows * file.metadata.num_columns) > MOST_CELLS:
                    raise InputError(f"{path} has {cells:,} cells, past the limit of {MOST_CELLS:,}. Divide it.")
                tables = (_flat(pyarrow.table(batch)) for batch in file.iter_batches(ROWS_IN_A_BATCH))
                values: Iterator[tuple[Any, ...]] = (
                    row for table in tables for row in zip(*map(_values, table), strict=True)
                )
                names = _flat(file.schema_arrow.empty_table()).column_names
                for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
                    if isinstance(index, dict) and index["name"]:  # evenly spaced, so pandas stored only its ends
                        labels = range(index["start"], index["stop"], index["step"])
                        names, values = [index["name"], *names], map(_after, labels, values)
                yield 0, names
                yield from enumerate((list(map(cell_of, row)) for row in values), 1)
        except (pyarrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
            raise InputError(f"{path} is damaged, or is not a Parquet file ({error}). Export it again.") from None

    return [Grid(path.stem, rows, str(path), header_is_first=True)]


def _after(label: int, row: tuple[Any, ...]) -> tuple[Any, ...]:
    return label, *row


def _values(column: Any) -> Any:
    """Widened as it is, a single-precision 19.99 would be 19.9899997711182."""
    return (column.cast("string").cast("double") if column.type == "float" else column).to_pylist()


def _flat(table: Any) -> Any:
    """Nested records become columns such as `address.city`, as in JSON."""
    while (flatter := table.flatten()).schema != table.schema:
        table = flatter
    return table
