"""Keeping a command's output away from everything that the command reads."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from sourcewise.core.files import check_writable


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
