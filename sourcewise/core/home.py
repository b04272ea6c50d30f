"""Where Sourcewise keeps its state."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from sourcewise.core.errors import InputError

_scratch: list[str] = []


def home(*subfolders: str) -> Path:
    """The folder for caches, imports, results and MLflow's store, created if need be."""
    usual = os.environ.get("SOURCEWISE_HOME") or platformdirs.user_data_dir("sourcewise")
    return _made(Path(_scratch[-1] if _scratch and subfolders != ("imports",) else usual, *subfolders))


@contextmanager
def scratch_home() -> Iterator[None]:
    """Until the block ends, this process keeps its state in a folder that is then deleted. Imports stay shared."""
    with TemporaryDirectory(prefix="sourcewise-") as folder:
        _scratch.append(folder)
        try:
            yield
        finally:
            _scratch.remove(folder)


def models_folder() -> Path:
    """Converted models. They can be made again, so they live with the user's caches."""
    return _made(platformdirs.user_cache_path("sourcewise") / "models")


def _made(folder: Path) -> Path:
    folder = folder.expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {folder}: {error.strerror}. Set SOURCEWISE_HOME to a writable folder."
        ) from error
    return folder
