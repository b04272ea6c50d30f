"""Opening a path as the kind of source that it is."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import check_readable
from sourcewise.core.home import home
from sourcewise.core.source import Source
from sourcewise.sources.graph.importing import open_graph
from sourcewise.sources.options import ReadOptions

SourceLike: TypeAlias = Source | str | PathLike[str]
READERS: dict[str, Callable[[Path, ReadOptions], Source]] = {"graph": open_graph}


def open_source(source: SourceLike, **options: Any) -> Source:
    """Open a file. `options` overrule the reader's guesses; they are the fields of `ReadOptions`."""
    if isinstance(source, Source):
        return source
    for name in options:
        look_up({field.name: field for field in fields(ReadOptions)}, name, "reading option")
    path = Path(source).expanduser()
    check_readable(path)
    state = path.stat()
    return _open(path, ReadOptions(**options), (path.resolve(), state.st_size, state.st_mtime_ns, home()))


def open_sources(sources: SourceLike | Sequence[SourceLike], **options: Any) -> list[Source]:
    """Open one source or several."""
    listed = [sources] if isinstance(sources, Source | str | PathLike) else list(sources or ())
    if not listed:
        raise InputError("There is no source to answer from. Name a file.")
    return [open_source(source, **options) for source in listed]


@lru_cache(maxsize=4096)
def _open(path: Path, options: ReadOptions, version: object) -> Source:
    """`version` is only part of the cache's key: a changed file is read again."""
    return look_up(READERS, options.kind or "graph", "--kind")(path, options)
