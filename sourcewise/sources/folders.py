"""A folder as a source: every file in it that can be read."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import Field

from sourcewise.core.errors import InputError
from sourcewise.core.files import check_present, digest
from sourcewise.core.source import Source
from sourcewise.core.sqlite_files import owner_of
from sourcewise.sources.kinds import engine_of
from sourcewise.sources.sql.duckdb_files import is_duckdb_log

MOST_FILES = 2000
SKIPS_NAMED = 5


class Folder(Source, frozen=True):
    """The handle of a folder, whose `members` are the sources in it."""

    members: tuple[Source, ...] = Field(exclude=True, repr=False)

    def describe(self, *, dump: bool = False) -> dict[str, Any]:
        return {**super().describe(), "sources": [member.describe(dump=dump) for member in self.members]}

    def content_id(self) -> str:
        return digest(sorted(member.content_id() for member in self.members))

    def __hash__(self) -> int:
        return hash(self.id)


def open_folder(folder: Path, open_file: Callable[[Path], Source]) -> Folder:
    """Open each file in a folder, and name it by its path there. One of them carries the warnings of skipped files."""
    members = []
    skipped: dict[Path, str] = {}
    for path in files_in(folder):
        try:
            _check_not_a_picture(path)
            opened = open_file(path)
        except InputError as error:
            skipped[path] = str(error)
            continue
        name = path.relative_to(folder).as_posix()
        members.append(opened.model_copy(update={"name": name, "paths": (*opened.paths, folder.absolute())}))
    warnings = [f"A file in the folder was skipped. {error}" for error in islice(skipped.values(), SKIPS_NAMED)]
    if len(skipped) > SKIPS_NAMED:
        warnings.append(f"{len(skipped) - SKIPS_NAMED:,} more files were skipped.")
    if not members:
        raise InputError("\n".join([f"The folder {folder} holds no file that can be read.", *warnings]))
    # A table's warnings are dropped when a query reads another table, so a document carries these if there is one.
    first = next((at for at, member in enumerate(members) if member.kind == "document"), 0)
    carried = {"warnings": (*members[first].warnings, *warnings), "skipped_files": skipped}
    members[first] = members[first].model_copy(update=carried)
    content = digest([(member.name, member.id) for member in members])
    return Folder(name=folder.resolve().name, kind=members[0].kind, id=content, members=tuple(members))


def _check_not_a_picture(path: Path) -> None:
    """Refuse a picture. OCR takes seconds for each, and most pictures in a folder are not pages."""
    import filetype

    check_present(path)
    if not engine_of(path) and filetype.is_image(path):
        raise InputError(f"{path} is a picture. Name it as a source to have it read by OCR.")


def files_in(folder: Path) -> list[Path]:
    """Return the files under a folder, but for hidden ones, Office's lock files and databases' side files."""
    found = []
    waiting = [folder]
    while waiting:
        try:
            entries = [path for path in waiting.pop().iterdir() if not path.name.startswith((".", "~$"))]
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read. Check its permissions.") from None
        waiting += [path for path in entries if path.is_dir() and not path.is_symlink()]
        found += [path for path in entries if path.is_file() and not (owner_of(path) or is_duckdb_log(path))]
        if len(found) > MOST_FILES:
            raise InputError(f"{folder} holds more than the limit of {MOST_FILES:,} files. Name a smaller folder.")
    return sorted(found)
