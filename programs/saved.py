"""Opening a program by its name or from a compiled file, and writing that file."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import write_text
from sourcewise.local.lora import Lora
from sourcewise.programs import state
from sourcewise.programs.base import Program
from sourcewise.programs.registry import PROGRAMS

IN_MEMORY = "The program"


def load_program(program: str | PathLike[str] | Program = "auto", /, **settings: Any) -> Program:
    """Return a program by its name or from a compiled file, with `settings` changed."""
    if isinstance(program, Program):
        if not settings:
            return program
        changed = state.restored(program, state.snapshot(program), settings, IN_MEMORY)
        changed.path = program.path
        changed.inputs = program.inputs
        return changed
    if not isinstance(program, str | PathLike):
        raise InputError(
            f"A program is a name, a compiled file or a Sourcewise program, and this is a {type(program).__name__}."
            " Call a module of your own directly, and compile it with an optimizer's `compile(module, trainset=...)`."
        )
    path = Path(program).expanduser()
    looks_like_a_file = bool(path.suffix) or path.is_file() or len(path.parts) > 1
    if str(program) in PROGRAMS or not looks_like_a_file:
        named = look_up(PROGRAMS, str(program), "program")(**settings)
        named.check_settings()
        return named
    loaded = _built(state.read(path), settings, str(path))
    loaded.path = str(path.absolute())
    return loaded


def save_program(program: Program, path: str | PathLike[str]) -> None:
    """Write a program's settings and prompts, and its adapter beside them. No model, address or key is written."""
    file = Path(path).expanduser()
    write_text(file, program_json(program))
    state.save_adapters(program, file.parent)


def program_json(program: Program) -> str:
    """Return the text of a program's compiled file."""
    return json.dumps(program.dump_state(), indent=1, ensure_ascii=False) + "\n"


def prompts_json(program: Program) -> str:
    """Return that text with no adapter named, for a process that lacks their files and runs no embedded model."""
    copied: Program = program.deepcopy()
    for stage in copied.stages().values():
        stage.lora = None
    return program_json(copied)


def program_from_json(text: str) -> Program:
    """Return the program that the text of a compiled file holds."""
    return _built(state.parsed(json.loads(text), IN_MEMORY), {}, IN_MEMORY)


def load_into(module: dspy.Module, path: str | PathLike[str]) -> None:
    """Do `module.load(path)` for a module of your own that holds programs, even if release 0.1 saved it.

    DSPy's `load` needs each predictor at the same attribute as when it was saved.
    """
    if isinstance(module, Program):
        module.load(path)
        return
    file = Path(path).expanduser()
    saved = state.read_json(file)
    names_by_place = _names_by_place(module)
    merged = module.dump_state()
    for name in merged:
        is_our_stage = name in names_by_place
        if not isinstance(saved, dict) or not (name in saved or is_our_stage):
            raise InputError(f"{path} holds nothing for {name}, so it is not the saved state of this module.")
        merged[name] = saved.get(name) or saved.get(names_by_place[name]) or merged[name]
        if is_our_stage and merged[name].get("adapter"):
            Lora.named(merged[name]["adapter"], file.parent)  # once it is open, the stage finds it by its name
    module.load_state(merged)


def _names_by_place(module: dspy.Module) -> dict[str, str]:
    """Map DSPy's name for each stage of the module's programs to the name that it had when its path was its place."""
    names = {}
    for program_path, program in module.named_sub_modules(Program):
        prefix = program_path.removeprefix("self.")
        for stage_path, stage in program.named_predictors():
            place = getattr(stage, "place", stage_path)
            names[f"{prefix}.{stage_path}"] = f"{prefix}.{place}"
    return names


def _built(saved: state.SavedProgram, settings: dict[str, Any], origin: str) -> Program:
    program_type = look_up(PROGRAMS, saved.program, f"program in {origin}:")
    return state.restored(program_type(), saved, settings, origin)
