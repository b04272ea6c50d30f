"""Opening a program by its name or from a compiled file, and writing that file."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.errors import InputError, look_up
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
        changed.path, changed.inputs = program.path, program.inputs
        return changed
    if not isinstance(program, str | PathLike):
        raise InputError(
            f"A program is a name, a compiled file or a Sourcewise program, and this is a {type(program).__name__}."
            " Call a module of your own directly, and compile it with an optimizer's `compile(module, trainset=...)`."
        )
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


def load_into(module: dspy.Module, path: str | PathLike[str]) -> None:
    """`module.load(path)` for a module of your own that holds programs, even if an earlier release saved it.

    DSPy's `load` needs the same predictors at the same attributes as when it was saved.
    """
    if isinstance(module, Program):
        module.load(path)
        return
    saved, merged = state.read_json(Path(path).expanduser()), module.dump_state()
    places = {
        f"{owner}.{attribute}".removeprefix("self."): f"{owner}.{getattr(stage, 'place', attribute)}".removeprefix(
            "self."
        )
        for owner, program in module.named_sub_modules(Program)
        for attribute, stage in program.named_predictors()
    }
    for name in merged:
        if not isinstance(saved, dict) or (name not in saved and name not in places):
            raise InputError(f"{path} holds nothing for {name}, so it is not the saved state of this module.")
        merged[name] = saved.get(name) or saved.get(places[name]) or merged[name]
    module.load_state(merged)
