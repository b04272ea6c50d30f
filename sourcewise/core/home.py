"""Where Sourcewise keeps its state. That holds users' text, so only its owner may read it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from sourcewise.core.errors import InputError
from sourcewise.core.files import PRIVATE_FILE

PRIVATE_FOLDER = 0o700
GROUP_AND_OTHERS = stat.S_IRWXG | stat.S_IRWXO
OWN_FOLDERS = ("artifacts", "experiments", "imports", "locks", "prompts", "receipts", "studies")
OWN_FILES = ("sourcewise.db*", "mlflow.db*", "mlflow.lock", "dashboard.log", "engine.log", "demo.json", "*-notice")
"""With `OWN_FOLDERS`, what tells a home that was made open to others from a folder that has other uses too."""

_scratch_homes: list[str] = []


def home(*subfolders: str) -> Path:
    """Return the private folder for caches, imports, results and MLflow's store, or one inside it.

    It is created if need be.
    """
    chosen = os.environ.get("SOURCEWISE_HOME")
    if _scratch_homes and subfolders != ("imports",):
        chosen = _scratch_homes[-1]
    root = _created(Path(chosen or platformdirs.user_data_dir("sourcewise")))
    if not chosen:
        _make_private(root)
    if _is_open(root):
        _close_what_is_ours(root)
    return _created(root.joinpath(*subfolders))


def home_file(name: str) -> Path:
    """Return a file at the top of the home, created empty if need be. It is private even where the home is shared."""
    path = home() / name
    with suppress(OSError):  # it is there already, or else whoever writes to it will say what is wrong
        path.touch(PRIVATE_FILE, exist_ok=False)
    return path


@contextmanager
def scratch_home() -> Iterator[None]:
    """Keep this process's state in a folder that is deleted when the block ends. Imports stay shared."""
    with TemporaryDirectory(prefix="sourcewise-") as folder:
        _scratch_homes.append(folder)
        try:
            yield
        finally:
            _scratch_homes.remove(folder)


def models_folder() -> Path:
    """Return the folder of converted models. They can be made again, so they live with the user's caches."""
    return _created(platformdirs.user_cache_path("sourcewise") / "models")


def _created(folder: Path) -> Path:
    folder = folder.expanduser().absolute()
    try:
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {folder}: {error.strerror}. Set SOURCEWISE_HOME to a writable folder."
        ) from error
    return folder


def _close_what_is_ours(root: Path) -> None:
    """Make our own entries private, and the folder itself unless that would shut others out of something else."""
    with suppress(OSError):
        entries = [entry for entry in root.iterdir() if not entry.name.startswith(".")]
        ours = [entry for entry in entries if entry.name in OWN_FOLDERS or any(map(entry.match, OWN_FILES))]
        for entry in ours:
            _make_private(entry)
        is_public = root.stat().st_mode & stat.S_ISVTX  # as /tmp is
        is_users_home = root.resolve() == Path(os.path.expanduser("~")).resolve()  # noqa: PTH111  (it never raises)
        if ours == entries and not is_public and not is_users_home:
            _make_private(root)


def _is_open(path: Path) -> bool:
    """Tell whether others have any access. Windows has no modes, and keeps a user's data folder private itself."""
    return os.name == "posix" and bool(path.stat().st_mode & GROUP_AND_OTHERS)


def _make_private(path: Path) -> None:
    """Take away the access of others, if the path belongs to this user and its file system has modes."""
    with suppress(OSError):
        if _is_open(path) and path.stat().st_uid == os.geteuid():
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~GROUP_AND_OTHERS)
