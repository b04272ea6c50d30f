"""Opening a path or a database URL as the kind of source that it is."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import check_present, check_readable
from sourcewise.core.home import home
from sourcewise.core.secrets import redact
from sourcewise.core.source import Source
from sourcewise.sources.compressed import is_gzip, open_gzip
from sourcewise.sources.documents.reading import open_document, own_reader
from sourcewise.sources.folders import Folder, files_in, open_folder
from sourcewise.sources.formats import check_format
from sourcewise.sources.graph.importing import open_graph
from sourcewise.sources.kinds import engine_of, kind_of
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.sql.databases import open_duckdb, open_server, open_sqlite
from sourcewise.sources.sql.dumps.opening import open_dump
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.attaching import takes_files, with_files
from sourcewise.sources.tables.combining import Combined, combined
from sourcewise.sources.tables.frames import DataFrame, open_frame
from sourcewise.sources.tables.importing import open_table
from sourcewise.sources.tables.readers import is_a_binary_table

SourceLike: TypeAlias = Source | str | PathLike[str] | DataFrame
READERS: dict[str, Callable[[Path, ReadOptions], Source]] = {
    "document": open_document,
    "table": open_table,
    "database": open_dump,
    "graph": open_graph,
}
ENGINES = {"duckdb": open_duckdb, "sqlite": open_sqlite}
_URL = re.compile(r"[A-Za-z][\w+]+://")
_MISTYPED_URL = re.compile(r"^\s*[A-Za-z][\w+.-]+:/|://|:\S.*@|(?i:password|pwd)=")
_FILE_URL = re.compile(r"(?:sqlite|duckdb)(?:\+\w+)?:///([^?]+)(?:\?.*)?")


def open_source(source: SourceLike, **options: Any) -> Source:
    """Open a file, folder, database URL or DataFrame. `options`, the fields of `ReadOptions`, overrule any guess."""
    if isinstance(source, Source):
        return source
    if not isinstance(source, str | PathLike | DataFrame):
        raise InputError(
            f"A source is a path, a database URL or a pandas DataFrame, not an object of type {type(source).__name__}."
        )
    for name in options:
        look_up({field.name: field for field in fields(ReadOptions)}, name, "reading option")
    reading = ReadOptions(**options)
    if isinstance(source, DataFrame):
        return open_frame(source, reading)
    if str(source).lower().startswith(("http://", "https://")):
        raise InputError(f"{redact(str(source))} is a web address. Download the file, and name that.")
    path = _path_of(source)
    if path is None:
        return open_server(str(source), reading)
    if _FILE_URL.fullmatch(str(source)):
        reading = replace(reading, kind="database")
    elif path.is_dir() and str(source):
        return open_folder(path, lambda file: open_source(file, **options))
    check_present(path)
    paths = [path]
    if reading.names:
        names = Path(reading.names)
        check_readable(names)
        paths.append(names)
    version = (*map(_version, paths), home())
    return _open(path, reading, tuple(map(Path.absolute, paths)), version).current()


def open_sources(sources: SourceLike | Sequence[SourceLike], **options: Any) -> list[Source]:
    """Open one source or several. Table files become one database, which stands where the first of them did.

    If the only other source is a SQLite database, that is part of it too.
    """
    opened = open_each(sources, **options)
    tables = [source for source in opened if isinstance(source, Tabular) and source.kind == "table"]
    others = [source for source in opened if source.kind != "table"]
    if tables and len(others) == 1 and takes_files(others[0]):
        return [with_files(others[0], tables)]
    if len(tables) < 2:
        return opened
    result: list[Source] = []
    for source in opened:
        if source is tables[0]:
            result.append(combined(tables))
        elif source.kind != "table":
            result.append(source)
    return result


def open_each(sources: SourceLike | Sequence[SourceLike], **options: Any) -> list[Source]:
    """Open each source by itself. A folder gives its files, and a source named twice is kept once."""
    listed = listed_sources(sources)
    if not listed:
        raise InputError("There is no source to answer from. Name a file.")
    found: dict[tuple[str, str], Source] = {}
    for given in listed:
        opened = open_source(given, **options)
        members = opened.members if isinstance(opened, Folder) else (opened,)
        for member in members:
            found.setdefault((member.name, member.id), member)
    return _named_apart(list(found.values()))


def listed_sources(sources: SourceLike | Sequence[SourceLike]) -> list[SourceLike]:
    """Return one source, several or none as a list."""
    if isinstance(sources, Source | str | PathLike | DataFrame):
        return [sources]
    if hasattr(sources, "to_frame"):  # a Series, which is not a list of sources
        return [sources.to_frame()]
    if isinstance(sources, Iterable):
        return list(sources)
    return [] if sources is None else [sources]


def _named_apart(sources: list[Source]) -> list[Source]:
    """Give each source its own name, since evidence cites it: the second report.pdf is called report.pdf (2)."""
    seen = Counter[str]()
    named = []
    for source in sources:
        seen[source.name] += 1
        if seen[source.name] > 1:
            source = source.model_copy(update={"name": f"{source.name} ({seen[source.name]})"})
        named.append(source)
    return named


def is_url(name: str) -> bool:
    """Tell whether a name is a URL.

    A mistyped one counts too, so that it is refused as a URL, without its password being repeated as a path.
    """
    return bool(_URL.match(name) or (_MISTYPED_URL.search(name) and not os.path.lexists(name)))


def storable_name(source: Source) -> str:
    """Return a source's name without a server's address, which what we store for sharing must not give away."""
    if not _URL.match(source.name):
        return source.name
    return urlsplit(source.name).path.strip("/") or "a database"


def paths_of(sources: Iterable[SourceLike]) -> list[Path]:
    """Return the files and folders behind these sources, without reading any."""
    paths: list[Path] = []
    for source in sources:
        if isinstance(source, Folder):
            for member in source.members:
                paths += member.paths
        elif isinstance(source, Source):
            paths += source.paths
        elif not isinstance(source, DataFrame):
            path = _path_of(source)
            if path:
                paths.append(path)
    folders = [path for path in dict.fromkeys(paths) if path.is_dir()]
    for folder in folders:
        paths += files_in(folder)
    return paths


def files_of(sources: Sequence[Source]) -> list[Path]:
    """Return the paths that open these sources again; none if one of them is a server or a DataFrame."""
    if not all(source.paths for source in sources):
        return []
    paths: list[Path] = []
    for source in sources:
        members = source.members if isinstance(source, Folder | Combined) else (source,)
        for member in members:
            paths += member.paths[:1]
    return paths


def _path_of(source: str | PathLike[str]) -> Path | None:
    """Return the path that a name or a file's URL stands for, or None for a server."""
    file_url = _FILE_URL.fullmatch(str(source))
    if file_url:
        return Path(file_url[1]).expanduser()
    if is_url(str(source)):
        return None
    return Path(source).expanduser()


def _version(path: Path) -> object:
    return path.resolve(), path.stat().st_size, path.stat().st_mtime_ns


@lru_cache(maxsize=4096)
def _open(path: Path, options: ReadOptions, paths: tuple[Path, ...], version: object) -> Source:
    """Open a file once. `version` is only part of the cache's key: a changed file is read again."""
    if not engine_of(path) and is_gzip(path):
        return open_gzip(path, partial(_read, options=options)).model_copy(update={"paths": paths})
    return _read(path, options).model_copy(update={"paths": paths})


def _read(path: Path, options: ReadOptions) -> Source:
    check_present(path)
    engine = engine_of(path)
    if engine and options.kind in (None, "database"):
        return ENGINES[engine](path, options)
    if engine == "duckdb":
        raise InputError(f"{path} is a DuckDB database, and can be read only as a source of the kind `database`.")
    if not (engine or own_reader(path) or is_a_binary_table(path)):
        check_format(path)
    read = look_up(READERS, options.kind or kind_of(path, options), "--kind")
    check_readable(path)
    return read(path, options)
