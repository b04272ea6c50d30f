"""A program's settings and prompts as JSON data, and a program made again from that."""

from collections.abc import Iterator
from operator import not_
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import dspy
import pydantic

from sourcewise import __version__
from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import check_readable, digest
from sourcewise.core.nesting import parse_json
from sourcewise.lm.parts import Part
from sourcewise.lm.pool import ORIGIN
from sourcewise.lm.saved_fields import SavedField, fields_of, with_fields
from sourcewise.lm.stage import Stage
from sourcewise.programs import format_1

if TYPE_CHECKING:
    from sourcewise.programs.base import Program

FORMAT_VERSION = 2
Restored = TypeVar("Restored", bound="Program")


class SavedStage(pydantic.BaseModel, extra="forbid"):
    fingerprint: str
    instructions: str
    demos: list[dict[str, Any]]
    learned: dict[str, list[str]] = {}
    fields: list[SavedField] | None = pydantic.Field(default=None, exclude_if=not_)
    """All of its fields, if the user has changed any."""
    module: str | None = pydantic.Field(default=None, exclude_if=not_)
    """The class of the user's module that calls it."""


class SavedProgram(pydantic.BaseModel, extra="forbid"):
    format_version: int
    sourcewise_version: str
    program: str
    settings: dict[str, Any]
    provenance: dict[str, Any]
    stages: dict[str, SavedStage]
    metadata: Any = pydantic.Field(default=None, exclude=True)
    """DSPy's `save` adds this."""


def snapshot(program: "Program") -> SavedProgram:
    """The stages that training reached, and any that have changed in another way."""
    fresh = type(program)(**program.settings.model_dump(mode="json")).stages()
    reached = {place for kind in program.provenance.get("kinds", ()) for place in program.stages_for(kind)}
    states = {place: _state(stage, fresh.get(place)) for place, stage in program.stages().items()}
    return SavedProgram(
        format_version=FORMAT_VERSION,
        sourcewise_version=__version__,
        program=program.name,
        settings=program.settings.model_dump(mode="json"),
        provenance=program.provenance,
        stages={
            place: saved
            for place, saved in states.items()
            if place in reached or place not in fresh or saved != _state(fresh[place], fresh[place])
        },
    )


def read(path: Path, program: "Program | None" = None) -> SavedProgram:
    return parsed(read_json(path), str(path), program)


def read_json(path: Path) -> Any:
    check_readable(path)
    try:
        return parse_json(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged, or is not a compiled program ({error}). Compile it again.") from None


def parsed(data: Any, origin: str, program: "Program | None" = None) -> SavedProgram:
    """With `program`, this also takes what DSPy's `save` wrote of such a program in release 0.1."""
    if program and format_1.is_dspy_state(data):
        fingerprints = {place: fingerprint(stage) for place, stage in program.stages().items()}
        data = format_1.from_dspy_state(data, program.name, program.settings.model_dump(mode="json"), fingerprints)
    version = data.get("format_version") if isinstance(data, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{origin} is not a compiled program: it has no format_version. Make one with `compile`.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{origin} has format version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade Sourcewise."
        )
    try:
        return SavedProgram.model_validate(data)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(f"{origin} is damaged at {where}: {problem['msg']}. Compile it again.") from None


def restored(like: Restored, saved: SavedProgram, settings: dict[str, Any], origin: str) -> Restored:
    """A new program with the saved state and these `settings`. `like` lends it what no file holds: code and models."""
    if saved.program != like.name:
        raise InputError(f"{origin} holds a {saved.program} program, not {like.name}. Open it with `load_program`.")
    own = format_1.with_its_defaults(saved.settings, like.settings) if saved.format_version == 1 else saved.settings
    program, as_saved = type(like)(**{**own, **settings}), type(like)(**own).stages()
    program.provenance, program.in_focus = saved.provenance, like.in_focus
    _copy_modules(like, program)
    program.retired.update(format_1.retired_stages(saved.stages.keys() - as_saved.keys()))
    stages, lenders = program.stages(), like.stages()
    for place, stage in stages.items():
        if lender := lenders.get(place):
            stage.lm, stage.config, stage.callbacks = lender.lm, lender.config, lender.callbacks
    for place, state in saved.stages.items():
        if state.module and (place not in stages or stages[place].wrapper != state.module):
            raise InputError(
                f"{origin} was saved with your module {state.module} in place of the stage {place}, and holds no code. "
                "Put the module there again, and then call `program.load(path)`."
            )
        stage = look_up(stages, place, f"stage in {origin}:")
        try:
            _restore(stage, state, as_saved.get(place), lenders.get(place))
        except ValueError as problem:
            raise InputError(f"{origin} {problem}".replace("{stage}", f"the stage {place}")) from None
    program.apply_reasoning()
    return program


def fingerprint(stage: Stage) -> str:
    """Changes with the names and types of the fields that the program relies on, but not with any wording."""
    sides = (stage.declared.input_fields, stage.declared.output_fields)
    return digest([[(name, _type_name(field.annotation)) for name, field in side.items()] for side in sides])[:12]


def _type_name(annotation: Any) -> str:
    return annotation.__name__ if isinstance(annotation, type) else str(annotation)


def _state(stage: Stage, fresh: Stage | None) -> SavedStage:
    fields = fields_of(stage.signature)
    return SavedStage(
        fingerprint=fingerprint(stage),
        instructions=stage.signature.instructions,
        demos=stage.pool(),
        learned=stage.learned,
        fields=None if fields == fields_of(fresh.signature if fresh else stage.declared) else fields,
        module=stage.wrapper or None,
    )


def _copy_modules(old: dspy.Module, new: dspy.Module) -> None:
    """Put the user's own modules in the same places in `new`."""
    for name, module in vars(old).items():
        if isinstance(module, Part) and type(vars(new).get(name)) is type(module):
            _copy_modules(module, vars(new)[name])
        elif isinstance(module, dspy.Module) and (not isinstance(module, Stage) or name not in vars(new)):
            setattr(new, name, module.deepcopy())


def _restore(stage: Stage, state: SavedStage, as_saved: Stage | None, lender: Stage | None) -> None:
    """Raises `ValueError` with the end of a sentence on the file, in which `{stage}` stands for the stage."""
    if state.fingerprint not in (fingerprint(stage), format_1.FINGERPRINTS.get(stage.name)):
        raise ValueError(
            f"was compiled for other fields of {{stage}} (fingerprint {state.fingerprint}, now {fingerprint(stage)}). "
            "Compile it again."
        )
    instructions = stage.signature.instructions
    # An instruction that was never changed follows the settings, which may now ask for another.
    if not as_saved or state.instructions != as_saved.signature.instructions:
        instructions = state.instructions
    if state.fields:
        try:
            stage.signature = with_fields((lender or stage).signature, state.fields)
        except ValueError as problem:
            raise ValueError(
                f"cannot rebuild {{stage}}: {problem}. Add that field again, and then call `program.load(path)`."
            ) from None
        if stage.main_output not in stage.signature.output_fields:
            raise ValueError(f"is damaged: {{stage}} has no output {stage.main_output}. Compile it again.")
    stage.signature = stage.signature.with_instructions(instructions)
    if number := next(_misfits(stage, state.demos), 0):
        raise ValueError(f"is damaged at demonstration {number} of {{stage}}. Compile it again.")
    stage.demos, stage.learned = state.demos, state.learned
    try:
        stage.check_learned()
    except ValueError as error:
        raise ValueError(f"is damaged in what {{stage}} learned: {error}.") from None


def _misfits(stage: Stage, demos: list[dict[str, Any]]) -> Iterator[int]:
    """The numbers of the demonstrations that lack a field, or have one of another name or type."""
    fields, needed = stage.declared.fields, {*stage.shows[:1], stage.main_output}
    allowed = {*stage.shows, *stage.declared.output_fields, *stage.signature.output_fields, ORIGIN, "reasoning"}
    types = {name: pydantic.TypeAdapter[Any](fields[name].annotation) for name in allowed & fields.keys() if demos}
    for number, demo in enumerate(demos, 1):
        try:
            for name in types.keys() & demo.keys():
                types[name].validate_python(demo[name], strict=not isinstance(demo[name], dict))
        except pydantic.ValidationError:
            yield number
        if not needed <= demo.keys() <= allowed:
            yield number
