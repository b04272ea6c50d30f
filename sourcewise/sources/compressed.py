"""A gzip file, read as the file inside it."""

import gzip
import zlib
from collections.abc import Callable
from pathlib import Path

from sourcewise.core.errors import HomeError, InputError
from sourcewise.core.files import file_digest, replacing
from sourcewise.core.home import home
from sourcewise.core.source import Source
from sourcewise.sources.imports import is_intact, write_seal

LARGEST_UNPACKED_BYTES = 2 << 30
MOST_TIMES_LARGER = 500
UNPACKED_ANYWAY = 16 << 20
BLOCK_BYTES = 1 << 20


def is_gzip(path: Path) -> bool:
    """Tell whether a file starts as a gzip file does."""
    with path.open("rb") as file:
        return file.read(3) == b"\x1f\x8b\x08"


def open_gzip(path: Path, open_file: Callable[[Path], Source]) -> Source:
    """Open the file inside a gzip file. It is unpacked once, beside the imports, under its name without `.gz`."""
    inner_name = path.stem if path.suffix.lower() in (".gz", ".gzip") else path.name
    inner = home("imports") / file_digest(path) / inner_name
    seal = inner.parent.with_suffix(".unpacked")
    if not is_intact(seal, inner):
        _unpack(path, inner, seal)
    try:
        if is_gzip(inner):
            raise InputError(f"{path} is compressed twice. Unpack it once.")
        return open_file(inner).model_copy(update={"name": path.name})
    except InputError as error:
        raise InputError(str(error).replace(str(inner), str(path))) from None


def _unpack(path: Path, inner: Path, seal: Path) -> None:
    limit_bytes = min(LARGEST_UNPACKED_BYTES, max(UNPACKED_ANYWAY, MOST_TIMES_LARGER * path.stat().st_size))
    try:
        inner.parent.mkdir(exist_ok=True)
        with gzip.open(path) as packed, replacing(inner) as scratch, scratch.open("wb") as out:
            while block := packed.read(BLOCK_BYTES):
                out.write(block)
                if out.tell() > limit_bytes:
                    raise InputError(
                        f"{path} unpacks past the limit of {LARGEST_UNPACKED_BYTES >> 30} GB, or {MOST_TIMES_LARGER} "
                        "times its size. Unpack it yourself, and name the file inside."
                    )
        write_seal(seal, inner)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Download or compress it again.") from None
    except OSError as error:
        raise HomeError(f"Could not unpack {path} into {inner.parent}", error) from error
