"""Where Sourcewise keeps its state."""

import os
from pathlib import Path

import platformdirs

from sourcewise.core.errors import InputError


def home(*subfolders: str) -> Path:
    """The folder for caches, imports, results and MLflow's store, created if need be."""
    return _made(Path(os.environ.get("SOURCEWISE_HOME") or platformdirs.user_data_dir("sourcewise"), *subfolders))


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
