"""The files that commands write for users: checked before the work, and never saved over something of value.

The home keeps a receipt for each output, named by its content, and a mark for its path. A file with no receipt was
edited if its path is marked. Otherwise it comes from elsewhere: another home, an earlier release, or the user.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.files import OutputError as OutputError
from sourcewise.core.files import check_writable, digest, file_digest, replacing
from sourcewise.core.home import home
from sourcewise.core.progress import notify
from sourcewise.core.sqlite_files import is_database

COMPLETE = "complete"
"""What the receipt of a finished run's file says. That of a stopped run's gives the number of its results."""


def check_output(
    out: str | PathLike[str],
    files: Iterable[Path],
    *,
    programs: Iterable[Any] = (),
    models: Iterable[Any] = (),
) -> None:
    """Refuse an output that would replace one of `files`, a compiled program or a model's weights."""
    names = [
        *(str(getattr(program, "path", "")) for program in programs),
        *(str(path) for program in programs for path in getattr(program, "inputs", ())),
        *(lm.model.removeprefix("local/") for lm in models if lm and lm.model.startswith("local/")),
    ]
    others = (Path(name).expanduser() for name in names if name)
    check_writable(Path(out).expanduser(), [*files, *others])


def check_suffix(out: str | PathLike[str], suffixes: Sequence[str], flag: str = "--out") -> None:
    """Refuse a name that promises another format than those that can be written."""
    if Path(out).suffix.lower() not in suffixes:
        raise InputError(f"{flag} takes a {' or '.join(suffixes)} file, which {out} is not.")


def check_replaceable(out: str | PathLike[str], flag: str = "--out") -> None:
    """Refuse to write over a file that Sourcewise saved and someone has edited since."""
    path = Path(out).expanduser()
    if _was_edited(path):
        raise InputError(f"{out} was edited, and the changes would be lost. Name another {flag}, or delete the file.")
    if _is_replaceable(path):
        _mark(path)  # whatever else appears there during the run is someone's work


def check_untouched(out: str | PathLike[str]) -> None:
    """Refuse to write over any file but one that is just as Sourcewise saved it. For files meant to be edited."""
    if not _is_replaceable(Path(out).expanduser()):
        raise InputError(
            f"{out} was edited, or Sourcewise has no record of writing it, so what it holds would be lost. "
            "Name another --out, or delete the file."
        )


def save_output(out: str | PathLike[str], content: str | bytes, *, result: Any = None) -> None:
    """Save a finished run's file, whole or not at all. If that fails, the `OutputError` carries `result`.

    A file that the user has edited since `check_replaceable` stays, and the content is saved beside it. A file from
    elsewhere is replaced, once a copy of it is safe.
    """
    path = Path(out).expanduser()
    if _was_edited(path):
        place = _free_name_beside(path, "new")
        _save(place, content, COMPLETE, result, like=path)
        raise OutputError(f"{out} was changed during the run, and is left as it is. The result is in {place}.", result)
    if not _is_replaceable(path):
        _keep_a_copy(path, result)
    _save(path, content, COMPLETE, result, like=path)
    _remove_partial_outputs(path)


def _remove_partial_outputs(path: Path) -> None:
    """Delete the files that stopped runs left beside a complete one. One that someone has edited since stays."""
    pattern = re.compile(rf"{re.escape(path.stem)}\.partial(-\d+)?{re.escape(path.suffix)}")
    with suppress(OSError):
        for other in path.parent.iterdir():
            if pattern.fullmatch(other.name) and _is_our_partial_output(other):
                other.unlink()


def _is_our_partial_output(path: Path) -> bool:
    """Tell whether we saved an incomplete run at this very path, and nobody has changed it."""
    receipt = _receipt_of(path) or ""
    return receipt.isdecimal() and _mark_path(path).exists()


def _keep_a_copy(path: Path, result: Any) -> None:
    copy = _free_name_beside(path, "old")
    try:
        with replacing(copy, path) as scratch:
            shutil.copyfile(path, scratch)
    except OSError as error:
        raise OutputError.of(copy, error, result) from error
    notify(f"Kept the earlier {path.name} as {copy}")


def save_partial_output(out: str | PathLike[str], content: str | bytes, results: int, *, result: Any = None) -> Path:
    """Save the file of a run that stopped after so many `results`, and return where.

    It replaces only the file of a run that got no further. Otherwise it goes beside `out`, as NAME.partial.SUFFIX.
    """
    path = Path(out).expanduser()
    place = path
    others = _names_beside(path, "partial")
    while not (_is_empty(place) or _holds_at_most(place, results)):
        place = next(others)
    _save(place, content, str(results), result, like=path)
    return place


def _save(path: Path, content: str | bytes, receipt: str, result: Any, like: Path) -> None:
    """Write a file with its receipt. The file is as private as `like`, which is the one that the user named."""
    if isinstance(content, str):
        content = content.encode(errors="backslashreplace")
    try:
        with replacing(path, like) as scratch:
            with scratch.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # some file systems report a full disk only now
            _keep_receipt(scratch, receipt)
        _mark(path)
    except OSError as error:
        raise OutputError.of(path, error, result) from error


def _keep_receipt(path: Path, receipt: str) -> None:
    """Note what was saved.

    A home that cannot be written is no reason to lose the output, which then counts as the user's own.
    """
    with suppress(OSError, InputError), replacing(_receipt_path(path)) as scratch:
        scratch.write_text(receipt, encoding="utf-8")


def _receipt_path(path: Path) -> Path:
    return home("receipts") / file_digest(path)


def _mark(path: Path) -> None:
    with suppress(OSError, InputError):
        _mark_path(path).touch()


def _mark_path(path: Path) -> Path:
    return home("receipts") / digest(str(path.resolve()))


def _was_edited(path: Path) -> bool:
    return not _is_replaceable(path) and _mark_path(path).exists()


def _receipt_of(path: Path) -> str | None:
    """Return what was noted when this content was saved, or None if it never was."""
    if not path.is_file() or is_database(path):  # only SQLite may open a database
        return None
    try:
        return _receipt_path(path).read_text(encoding="utf-8")
    except OSError:
        return None


def _is_empty(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def _is_replaceable(path: Path) -> bool:
    return _is_empty(path) or _receipt_of(path) is not None


def _holds_at_most(path: Path, results: int) -> bool:
    receipt = _receipt_of(path) or ""
    return receipt.isdecimal() and int(receipt) <= results


def _free_name_beside(path: Path, word: str) -> Path:
    return next(filter(_is_empty, _names_beside(path, word)))


def _names_beside(path: Path, word: str) -> Iterator[Path]:
    yield path.with_stem(f"{path.stem}.{word}")
    for number in count(2):
        yield path.with_stem(f"{path.stem}.{word}-{number}")
