"""Opening files one by one as documents, so that one which cannot be read costs no other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError, SourcewiseError
from sourcewise.core.secrets import redact
from sourcewise.core.source import Source
from sourcewise.sources.documents.document import Document
from sourcewise.sources.documents.reading import document_of, own_reader
from sourcewise.sources.folders import Folder, files_in
from sourcewise.sources.kinds import engine_of
from sourcewise.sources.opening import SourceLike, is_url, listed_sources, open_source
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.readers import is_a_binary_table


@dataclass(frozen=True)
class Unreadable:
    """A file that could not be opened as a document."""

    name: str
    error: str


def open_collection(sources: SourceLike | Sequence[SourceLike], **options: Any) -> list[Document | Unreadable]:
    """Open each file that is named, or is in a folder that is, as a document. Each comes once, with its own name."""
    ReadOptions(**options)  # a bad option is no fault of any file
    members: dict[Path | Source, str] = {}
    for source in listed_sources(sources):
        for member, name in _members_of(source):
            members.setdefault(member, name)
    if not members:
        raise InputError("There is no file to read. Name files, or a folder that holds some.")

    opened: list[Document | Unreadable] = []
    times_named = Counter(members.values())
    for position, (member, name) in enumerate(members.items(), 1):
        if times_named[name] > 1:
            name = str(member) if isinstance(member, Path) else f"{name} ({position})"
        try:
            opened.append(_open_as_document(member, **options).model_copy(update={"name": name}))
        except SourcewiseError as error:
            if error.ends_run:
                raise
            opened.append(Unreadable(name, str(error)))
    return opened


def _open_as_document(source: Path | Source, **options: Any) -> Document:
    """Open a file as text, whatever it looks like. A workbook gives its rows as lines."""
    opened = source if isinstance(source, Source) else _open_file(source, options)
    if not isinstance(opened, Document):
        raise InputError(f"{opened.name} is a {opened.kind}, and not a document.")
    return opened


def _open_file(path: Path, options: dict[str, Any]) -> Source:
    try:
        if engine_of(path):
            raise InputError(f"{path} is a database, and not a document.")
        if is_a_binary_table(path) and not own_reader(path):
            from sourcewise.sources.documents.mail.attachments import read_sheets

            sheets = document_of(path.name, read_sheets(path, ReadOptions(**options)))
            return sheets.model_copy(update={"paths": (path.absolute(),)})
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    return open_source(path, **{**options, "kind": "document"})


def _members_of(source: SourceLike) -> list[tuple[Path | Source, str]]:
    """Return the files or the open sources that a source stands for, each with its name."""
    if isinstance(source, Folder):
        return [(member, member.name) for member in source.members]
    if isinstance(source, Source):
        return [(source, source.name)]
    if not isinstance(source, str | PathLike):
        raise InputError(f"Fields are extracted from files, and not from an object of type {type(source).__name__}.")
    if not str(source) or is_url(str(source)):
        raise InputError(f"Fields are extracted from files and folders, and {redact(str(source))!r} is neither.")
    path = Path(source).expanduser()
    if path.is_dir():
        return [(file.absolute(), file.relative_to(path).as_posix()) for file in files_in(path)]
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return [(path.absolute(), path.name)]
