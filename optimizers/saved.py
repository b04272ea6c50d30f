"""A compiled program as one readable JSON file."""

import json
from os import PathLike
from pathlib import Path
from typing import Any, get_origin

import pydantic

from sourcewise import __version__
from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import check_readable, digest, write_text
from sourcewise.core.nesting import parse_json
from sourcewise.lm.pool import ORIGIN
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import Program
from sourcewise.programs.registry import PROGRAMS

FORMAT_VERSION = 1


class SavedStage(pydantic.BaseModel, extra="forbid"):
    fingerprint: str
    instructions: str
    demos: list[dict[str, Any]]
    learned: dict[str, list[str]] = {}


class SavedProgram(pydantic.BaseModel, extra="forbid"):
    format_version: int
    sourcewise_version: str
    program: str
    settings: dict[str, Any]
    provenance: dict[str, Any]
    stages: dict[str, SavedStage]


def load_program(program: str | PathLike[str] | Program = "auto", /, **settings: Any) -> Program:
    """A program by its name or from a compiled file, with `settings` changed."""
    if isinstance(program, Program):
        if not settings:
            return program
        changed = _build(_snapshot(program), settings, "The program")
        changed.path = program.path
        return changed
    path = Path(program).expanduser()
    if str(program) in PROGRAMS or not (path.suffix or path.is_file() or len(path.parts) > 1):
        return look_up(PROGRAMS, str(program), "program")(**settings)
    loaded = _build(_read(path), settings, str(path))
    loaded.path = str(path.absolute())
    return loaded


def save_program(program: Program, path: str | PathLike[str]) -> None:
    """Write a program's settings, instructions and demonstrations. No model, address or key is written."""
    write_text(Path(path).expanduser(), program_json(program))


def program_json(program: Program) -> str:
    return json.dumps(_snapshot(program).model_dump(), indent=1, ensure_ascii=False) + "\n"


def program_from_json(text: str) -> Program:
    return _build(SavedProgram.model_validate_json(text), {}, "The program")


def fingerprint(stage: Stage) -> str:
    """Changes with a stage's field names and types, but not with its wording."""
    sides = (stage.signature.input_fields, stage.signature.output_fields)
    return digest([[(name, _type_name(field.annotation)) for name, field in side.items()] for side in sides])[:12]


def _type_name(annotation: Any) -> str:
    return annotation.__name__ if isinstance(annotation, type) else str(annotation)


def _snapshot(program: Program) -> SavedProgram:
    """The stages that training reached, and any that have changed in another way."""
    fresh = type(program)().stages()
    reached = {name for kind in program.provenance.get("kinds", ()) for name in program.stages_for(kind)}
    states = {name: _state(stage) for name, stage in program.stages().items()}
    stages = {name: state for name, state in states.items() if name in reached or state != _state(fresh[name])}
    return SavedProgram(
        format_version=FORMAT_VERSION,
        sourcewise_version=__version__,
        program=program.name,
        settings=program.settings.model_dump(),
        provenance=program.provenance,
        stages=stages,
    )


def _state(stage: Stage) -> SavedStage:
    prompt: dict[str, Any] = {"instructions": stage.signature.instructions, "demos": stage.pool()}
    return SavedStage(fingerprint=fingerprint(stage), learned=stage.learned, **prompt)


def _read(path: Path) -> SavedProgram:
    check_readable(path)
    try:
        data = parse_json(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged, or is not a compiled program ({error}). Compile it again.") from None
    version = data.get("format_version") if isinstance(data, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{path} is not a compiled program: it has no format_version. Make one with `compile`.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade Sourcewise."
        )
    try:
        return SavedProgram.model_validate(data)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(f"{path} is damaged at {where}: {problem['msg']}. Compile it again.") from None


def _build(saved: SavedProgram, settings: dict[str, Any], origin: str) -> Program:
    program = look_up(PROGRAMS, saved.program, f"program in {origin}:")(**{**saved.settings, **settings})
    program.provenance = saved.provenance
    for name, state in saved.stages.items():
        stage = look_up(program.stages(), name, f"stage in {origin}:")
        if state.fingerprint != fingerprint(stage):
            raise InputError(
                f"{origin} was compiled for other fields of the stage {name} (fingerprint {state.fingerprint}, "
                f"now {fingerprint(stage)}). Compile it again."
            )
        for number, demo in enumerate(state.demos, 1):
            if not _fits(stage, demo):
                raise InputError(
                    f"{origin} is damaged at demonstration {number} of the stage {name}. Compile it again."
                )
        stage.signature = stage.signature.with_instructions(state.instructions)
        stage.demos, stage.learned = state.demos, state.learned
        try:
            stage.check_learned()
        except ValueError as error:
            raise InputError(f"{origin} is damaged in what the stage {name} learned: {error}.") from None
    return program


def _fits(stage: Stage, demo: dict[str, Any]) -> bool:
    fields, needed = stage.signature.fields, {*stage.shows[:1], *stage.signature.output_fields}
    return needed <= demo.keys() <= {*stage.shows, *needed, ORIGIN} and all(
        isinstance(value, get_origin(fields[name].annotation) or fields[name].annotation)
        for name, value in demo.items()
        if name != ORIGIN
    )
