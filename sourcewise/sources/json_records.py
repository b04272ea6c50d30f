"""Records from JSON Lines, or from a JSON document that holds a list of them."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.nesting import NestingError
from sourcewise.sources.encoding import detect_encoding, lines_of

LARGEST_DOCUMENT_BYTES = 200 << 20
_CONTENT = re.compile(r"\S")


def json_records(path: Path, encoding: str | None = None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each object in a file, with where it stands."""
    for place, value in json_values(path, encoding):
        placed: Iterable[tuple[str, Any]] = [(place, value)]
        if isinstance(value, list):
            placed = ((f"record {number}", record) for number, record in enumerate(value, 1))
        for where, record in placed:
            if not isinstance(record, dict):
                raise InputError(f'{path}, {where}: expected an object, such as {{"name": "value"}}.')
            yield where, record


def json_values(path: Path, encoding: str | None = None) -> Iterator[tuple[str, Any]]:
    """Yield each top-level value, with its line.

    A file with one value a line is streamed, and so may be of any size.
    """
    encoding = encoding or detect_encoding(path)[0]
    line = 0
    try:
        if _has_a_value_a_line(path, encoding):
            for line, text in enumerate(lines_of(path, encoding), 1):
                if text.strip():
                    yield f"line {line}", json.loads(text)
        else:
            yield from _values_in_document(path, encoding)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {line or error.lineno} is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise InputError(f"{path} cannot be read as JSON: {NestingError()}.") from None
    except ValueError as error:
        raise InputError(f"{path} cannot be read as JSON: {error}.") from None


def _has_a_value_a_line(path: Path, encoding: str) -> bool:
    with path.open(encoding=encoding, errors="replace") as file:
        start = file.read(1 << 20).lstrip("\ufeff").strip()
    first, _, rest = start.partition("\n")
    return bool(rest) and first.startswith("{") and first.rstrip().endswith("}")


def _values_in_document(path: Path, encoding: str) -> Iterator[tuple[str, Any]]:
    if path.stat().st_size > LARGEST_DOCUMENT_BYTES:
        raise InputError(
            f"{path} is past the limit of {LARGEST_DOCUMENT_BYTES >> 20} MB for JSON. Save it as JSON Lines."
        )
    with path.open(encoding=encoding) as file:
        text = file.read().lstrip("\ufeff").rstrip()
    decoder = json.JSONDecoder()
    position = 0
    line = 1
    content = _CONTENT.search(text)
    while content:
        line += text.count("\n", position, content.start())
        position = content.start()
        value, end = decoder.raw_decode(text, position)
        yield f"line {line}", value
        content = _CONTENT.search(text, end)
