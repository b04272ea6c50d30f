"""Grids from delimited text and from JSON."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.sources.delimited import DelimitedFile
from sourcewise.sources.json_records import json_records, json_values
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.grid import Grid, Row, Stored


def delimited_grids(path: Path, options: ReadOptions) -> list[Grid]:
    """Return the one grid of a file of delimited text."""
    file = DelimitedFile.sniff(path, options)
    return [Grid(path.stem, file.rows, str(path), file.separator, warnings=file.warnings, guesses=file.guesses)]


def json_grids(path: Path, options: ReadOptions) -> list[Grid]:
    """Read records one a line or in a list, rows in a list, columns in an object, or an object of such lists."""
    values = [value for _, value in islice(json_values(path, options.encoding), 2)]
    if not values:
        raise InputError(f"{path} is empty.")
    if len(values) > 1 or path.suffix.lower() != ".json":
        return [_from_records(path.stem, path, lambda: (record for _, record in json_records(path, options.encoding)))]
    (document,) = values
    if isinstance(document, list):
        return [_from_list(path.stem, path, document)]
    if not isinstance(document, dict) or not document:
        raise InputError(f"{path} holds no table. Save a list of objects, one for each row.")
    rows = document.get("data", document.get("rows"))
    if isinstance(document.get("columns"), list) and isinstance(rows, list):
        if all(isinstance(row, list) for row in rows):
            return [replace(_from_list(path.stem, path, [document["columns"], *rows]), header_is_first=True)]
        document = {"rows": rows}
    return _from_record_lists(path, document) or [_from_list(path.stem, path, _records_of_object(path, document))]


def _from_record_lists(path: Path, document: dict[str, Any]) -> list[Grid]:
    """Return a grid for each list of records that an object holds, at any depth."""
    tables = dict(_record_lists(document))
    grids = [_from_list(name if len(tables) > 1 else path.stem, path, rows) for name, rows in tables.items()]
    others = [key for key in document if not any(name == key or name.startswith(f"{key}_") for name in tables)]
    if grids and others:
        grids[0].remarks.append(f"Only lists of records were read, not the other values under: {', '.join(others)}.")
    return grids


def _record_lists(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _record_lists(value, f"{prefix}{key}_")
        elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            yield prefix + key, value


def _records_of_object(path: Path, document: dict[str, Any]) -> list[dict[str, Any]]:
    columns = list(document.values())
    if all(isinstance(column, dict) for column in columns):
        if not all(key.isdigit() for column in columns for key in column):
            return [{"key": key, **record} for key, record in document.items()]
        indexes = dict.fromkeys(key for column in columns for key in column)  # as pandas writes a table
        return [{name: column.get(index) for name, column in document.items()} for index in indexes]
    if not all(isinstance(column, list) for column in columns):
        return [document]
    if len(set(map(len, columns))) > 1:
        raise InputError(f"{path} holds lists of different lengths, which do not make a table.")
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def _from_list(name: str, path: Path, items: list[Any]) -> Grid:
    if items and all(isinstance(item, list) for item in items):
        return Grid(name, lambda: enumerate((list(map(_cell, item)) for item in items), 1), str(path))
    return _from_records(name, path, lambda: (item if isinstance(item, dict) else {"value": item} for item in items))


def _from_records(name: str, path: Path, records: Callable[[], Iterable[dict[str, Any]]]) -> Grid:
    header = list(dict.fromkeys(chain.from_iterable(dict(_flat(record)) for record in records())))
    return Grid(name, partial(_rows, header, records), str(path), header_is_first=True)


def _rows(header: list[str], records: Callable[[], Iterable[dict[str, Any]]]) -> Iterator[Row]:
    yield 0, list(header)
    for number, record in enumerate(records(), 1):
        flat = dict(_flat(record))
        yield number, [_cell(flat.get(key)) for key in header]


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _cell(value: Any) -> str:
    if value is None or value != value:  # Python's JSON reader accepts NaN
        return ""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return Stored(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)
