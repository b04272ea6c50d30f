"""Writing files whole or not at all, and naming things by their content."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def check_writable(path: Path, inputs: Iterable[str] = ()) -> None:
    """Refuse an output path now, rather than after the work that it was meant to hold."""
    if path.exists() and any(
        Path(each).expanduser().exists() and path.samefile(Path(each).expanduser()) for each in inputs
    ):
        raise InputError(f"Cannot write {path}: this command reads it. Name another --out.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {path.parent} is read-only.")


def check_readable(path: Path) -> None:
    """Refuse a path that is missing, a folder, forbidden or empty."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name a file{' in that folder' if path.is_dir() else ''}.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} cannot be read. Check its permissions.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")


def write_text(path: Path, text: str) -> None:
    check_writable(path)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def digest(value: Any) -> str:
    """A stable name for JSON data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
