"""Opening a program by its name or from a compiled file, and writing that file."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from sourcewise.core.errors import look_up
from sourcewise.core.files import write_text
from sourcewise.programs import state
from sourcewise.programs.base import Program
from sourcewise.programs.registry import PROGRAMS

IN_MEMORY = "The program"


def load_program(program: str | PathLike[str] | Program = "auto", /, **settings: Any) -> Program:
    """A program by its name or from a compiled file, with `settings` changed."""
    if isinstance(program, Program):
        if not settings:
            return program
        changed = state.restored(program, state.snapshot(program), settings, IN_MEMORY)
        changed.path = program.path
        return changed
    path = Path(program).expanduser()
    if str(program) in PROGRAMS or not (path.suffix or path.is_file() or len(path.parts) > 1):
        return look_up(PROGRAMS, str(program), "program")(**settings)
    loaded = _built(state.read(path), settings, str(path))
    loaded.path = str(path.absolute())
    return loaded


def save_program(program: Program, path: str | PathLike[str]) -> None:
    """Write a program's settings, instructions and demonstrations. No model, address or key is written."""
    write_text(Path(path).expanduser(), program_json(program))


def program_json(program: Program) -> str:
    return json.dumps(program.dump_state(), indent=1, ensure_ascii=False) + "\n"


def program_from_json(text: str) -> Program:
    return _built(state.parsed(json.loads(text), IN_MEMORY), {}, IN_MEMORY)


def _built(saved: state.SavedProgram, settings: dict[str, Any], origin: str) -> Program:
    return state.restored(look_up(PROGRAMS, saved.program, f"program in {origin}:")(), saved, settings, origin)
