"""Writing files whole or not at all, and naming things by their content."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError, RunError
from sourcewise.core.sqlite_files import is_database, owner_of

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
PRIVATE_FILE = 0o600
LONGEST_SCRATCH_STEM = 50
"""A scratch file is named after its target, whose own name may be as long as a name can be."""


class OutputError(RunError):
    """The work was done, but is not in the file that was named for it. `result` is what the work gave."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result

    @classmethod
    def of(cls, path: Path, cause: OSError, result: Any = None) -> "OutputError":
        """Return the error for a file that the system refused to write."""
        remedy = "Free some space" if cause.errno in DISK_FULL else "Put that right"
        return cls(f"Could not write {path}: {cause.strerror or cause}. {remedy}, or name another file.", result)


@contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes.

    A file that is replaced keeps its mode and owner, and a symbolic link keeps pointing at it.
    With `like`, the new file gets those of that one.
    """
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{target.name[:LONGEST_SCRATCH_STEM]}.{uuid.uuid4().hex[:8]}.partial")
    like = like or target
    try:
        if like.is_file():
            scratch.touch(PRIVATE_FILE)
        yield scratch
        if like.is_file():
            _copy_access(like, scratch)
        scratch.replace(target)
    finally:
        remove(scratch)


def _copy_access(old: Path, new: Path) -> None:
    status = old.stat()
    # Only root may give a file away, so the group comes first. Some file systems have neither owners nor modes.
    if os.name == "posix":
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):
        shutil.copymode(old, new)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output path now, rather than after the work that it was meant to hold.

    It may be none of `inputs` under any name, and may not lie in a folder among them.
    """
    targets = [file for file in (path, owner_of(path)) if file and file.exists()]
    present = [read for read in dict.fromkeys(inputs) if read.exists()]
    if any(read.samefile(target) for read in present for target in targets):
        raise InputError(f"Cannot write {path}: this command reads it. Name another --out.")
    target = Path(os.path.realpath(path)) if path.is_symlink() else path
    check_outside(path, present)
    check_outside(target, present)
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a device or a pipe. Name a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only. Name another file.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {target.parent} is read-only.")


def check_outside(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a path inside a source folder, whose next reading would take it in. Hidden files are never read."""
    place = path.parent.resolve() / path.name
    around = list(takewhile(lambda part: not part.name.startswith("."), [place, *place.parents]))
    for folder in filter(Path.is_dir, inputs):
        if any(each.parent.exists() and folder.samefile(each.parent) for each in around):
            raise InputError(
                f"Cannot write {path}: it lies in the folder {folder}, and this command reads it. "
                "Name an --out outside that folder."
            )


def check_readable(path: Path) -> None:
    """Refuse a file that our own readers cannot open, or must leave to SQLite."""
    check_present(path)
    if is_database(path):
        raise InputError(f"{path} is a SQLite database, and can be read only as a source of the kind `database`.")


def check_present(path: Path) -> None:
    """Refuse a path that is missing, a folder, forbidden, empty or part of a database."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        raise InputError(f"{path} is not a file. Name a file in that folder.")
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name a file.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} cannot be read. Check its permissions.")
    owner = owner_of(path)
    if owner:
        raise InputError(f"{path} is part of the SQLite database {owner.name}. Name only the database.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")


def write_text(path: Path, text: str) -> None:
    """Write a file whole or not at all, whatever is there. What a command writes for users goes by `save_output`."""
    check_writable(path)
    try:
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
    except OSError as error:
        raise OutputError.of(path, error) from error


def digest(value: Any) -> str:
    """Return a stable name for JSON data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def rows_digest(rows: Iterable[Sequence[Any]]) -> str:
    """Return a stable name for rows, in whatever order they come."""
    hashes = (hashlib.blake2b(ascii(tuple(row)).encode(), digest_size=16).digest() for row in rows)
    return digest(sum(map(int.from_bytes, hashes)))


def file_digest(path: Path) -> str:
    """Return a stable name for a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
