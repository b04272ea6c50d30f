"""Which reader takes which table file."""

from collections.abc import Callable
from pathlib import Path

from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.grid import Grid
from sourcewise.sources.tables.text_grids import delimited_grids, json_grids
from sourcewise.sources.tables.workbook import workbook_grids

GRID_READERS: dict[str, Callable[[Path, ReadOptions], list[Grid]]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), workbook_grids),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), json_grids),
}
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def has_own_reader(path: Path) -> bool:
    return _reader(path) is not delimited_grids


def read_grids(path: Path, options: ReadOptions) -> list[Grid]:
    return _reader(path)(path, options)


def _reader(path: Path) -> Callable[[Path, ReadOptions], list[Grid]]:
    """Content goes before the suffix: many an .xls is tab-separated text, and some a .csv is a workbook."""
    with path.open("rb") as file:
        is_workbook = file.read(4) in _WORKBOOK_STARTS
    return workbook_grids if is_workbook else GRID_READERS.get(path.suffix.lower(), delimited_grids)
