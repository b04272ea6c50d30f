"""Which reader takes which table file."""

from collections.abc import Callable
from pathlib import Path

from sourcewise.sources.archives import OLE_SIGNATURE, suffix_by_content
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.files.parquet import parquet_grids
from sourcewise.sources.tables.files.text import delimited_grids, json_grids
from sourcewise.sources.tables.grid import Grid


def workbook_grids(path: Path, options: ReadOptions) -> list[Grid]:
    """Return a workbook's grids. Its readers are large, so they are imported only now."""
    from sourcewise.sources.tables.files import workbook

    return workbook.workbook_grids(path, options)


GRID_READERS: dict[str, Callable[[Path, ReadOptions], list[Grid]]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), workbook_grids),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), json_grids),
    ".parquet": parquet_grids,
}
PARQUET_SIGNATURE = b"PAR1\x15"
_NOT_WORKBOOKS = (".doc", ".dot", ".ppt", ".pps")


def has_own_reader(path: Path) -> bool:
    """Tell whether a file is a table in a format other than delimited text."""
    return _reader(path) is not delimited_grids


def is_a_binary_table(path: Path) -> bool:
    """Tell whether a file is a workbook or a Parquet file."""
    return _reader(path) in (workbook_grids, parquet_grids)


def read_grids(path: Path, options: ReadOptions) -> list[Grid]:
    """Return a table file's grids: one for each sheet."""
    return _reader(path)(path, options)


def _reader(path: Path) -> Callable[[Path, ReadOptions], list[Grid]]:
    """Choose a file's reader.

    Content goes before the suffix: many an .xls is tab-separated text, and some a .csv is a workbook.
    """
    with path.open("rb") as file:
        start = file.read(len(PARQUET_SIGNATURE))
    if start.startswith(OLE_SIGNATURE) and path.suffix.lower() not in _NOT_WORKBOOKS:
        return workbook_grids
    if start == PARQUET_SIGNATURE:
        return parquet_grids
    return GRID_READERS.get(suffix_by_content(path), delimited_grids)
