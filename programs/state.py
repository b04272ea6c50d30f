"""A program's settings and prompts as JSON data, and a program made again from that."""

from operator import not_
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import dspy
import pydantic

from sourcewise import __version__
from sourcewise.core import migrations
from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import check_readable, digest
from sourcewise.core.nesting import parse_json
from sourcewise.lm.module import Module
from sourcewise.lm.pool import ORIGIN
from sourcewise.lm.saved_fields import SavedField, fields_of, with_fields
from sourcewise.lm.stage import Stage
from sourcewise.local.lora import Lora
from sourcewise.programs.calibration import Calibration
from sourcewise.programs.places import is_for_kind

if TYPE_CHECKING:
    from sourcewise.programs.base import Program

FORMAT_VERSION = 3
FINGERPRINT_DIGITS = 12
AnyProgram = TypeVar("AnyProgram", bound="Program")


class SavedStage(pydantic.BaseModel, extra="forbid"):
    """One stage in a compiled file."""

    fingerprint: str
    instructions: str
    demos: list[dict[str, Any]]
    learned: dict[str, list[str]] = {}
    fields: list[SavedField] | None = pydantic.Field(default=None, exclude_if=not_)
    """All of its fields, if the user has changed any."""
    module: str | None = pydantic.Field(default=None, exclude_if=not_)
    """The class of the user's module that calls it."""
    adapter: str | None = pydantic.Field(default=None, exclude_if=not_)
    """The name of its adapter's file, which lies beside the compiled file."""


class SavedProgram(pydantic.BaseModel, extra="forbid"):
    """The content of a compiled file."""

    format_version: int
    sourcewise_version: str
    program: str
    settings: dict[str, Any]
    provenance: dict[str, Any]
    stages: dict[str, SavedStage]
    calibrations: dict[str, Calibration] = pydantic.Field(default={}, exclude_if=not_)
    metadata: Any = pydantic.Field(default=None, exclude=True)
    """DSPy's `save` adds this."""


def snapshot(program: "Program") -> SavedProgram:
    """Return the program's settings, the stages that training reached, and any that have changed in another way."""
    settings = program.settings.model_dump(mode="json")
    fresh_stages = type(program)(**settings).stages()
    trained_kinds = program.provenance.get("kinds", ())
    saved_stages = {}
    for place, stage in program.stages().items():
        fresh = fresh_stages.get(place)
        saved = _saved_stage(stage, fresh)
        was_reached = any(is_for_kind(place, kind) for kind in trained_kinds)
        if was_reached or fresh is None or saved != _saved_stage(fresh, fresh):
            saved_stages[place] = saved
    return SavedProgram(
        format_version=FORMAT_VERSION,
        sourcewise_version=__version__,
        program=program.name,
        settings=settings,
        provenance=program.provenance,
        stages=saved_stages,
        calibrations=dict(program.calibrations),
    )


def read(path: Path, program: "Program | None" = None) -> SavedProgram:
    """Read and check a compiled file. See `parsed` for `program`. The adapters beside it are opened."""
    saved = parsed(read_json(path), str(path), program)
    for name in {stage.adapter for stage in saved.stages.values() if stage.adapter}:
        Lora.named(name, path.parent)
    return saved


def save_adapters(program: "Program", folder: Path) -> None:
    """Put the files of the program's adapters in the folder of its compiled file."""
    loras = {stage.lora.name: stage.lora for stage in program.stages().values() if stage.lora}
    for lora in loras.values():
        lora.copy_to(folder)


def read_json(path: Path) -> Any:
    """Return the JSON data in a file of saved state."""
    check_readable(path)
    try:
        return parse_json(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged, or is not a compiled program ({error}). Compile it again.") from None


def parsed(data: Any, origin: str, program: "Program | None" = None) -> SavedProgram:
    """Check the content of a compiled file, which errors call `origin`.

    With `program`, this also takes what DSPy's `save` wrote of such a program in release 0.1.
    """
    if program and migrations.is_dspy_state(data):
        fingerprints = {place: fingerprint(stage) for place, stage in program.stages().items()}
        settings = program.settings.model_dump(mode="json")
        data = migrations.migrate_dspy_state(data, program.name, settings, fingerprints)
    version = data.get("format_version") if isinstance(data, dict) else None
    if version is None and isinstance(data, dict) and "metadata" in data:
        raise InputError(
            f"{origin} is not a compiled program, but what a dspy.Module saved. Open it with that module's `load`. "
            "For a file that commands take, call `save` on the Sourcewise program inside it."
        )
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


def restored(like: AnyProgram, saved: SavedProgram, settings: dict[str, Any], origin: str) -> AnyProgram:
    """Return a new program with the saved state, and with these `settings` changed.

    `like` lends it what no file holds: the user's own modules and field types, and the stages' models.
    """
    if saved.program != like.name:
        raise InputError(f"{origin} holds a {saved.program} program, not {like.name}. Open it with `load_program`.")
    saved_settings = migrations.migrate_settings(saved.settings, saved.format_version, like.settings_type.model_fields)
    program = type(like)(**{**saved_settings, **settings})
    program.check_settings()
    program.provenance = saved.provenance
    program.calibrations = saved.calibrations
    _copy_users_modules(like, program)
    program.in_focus = like.in_focus

    defaults = type(like)(**saved_settings).stages()
    for place, name in migrations.RETIRED_STAGES.items():
        if place in saved.stages and place not in defaults:
            program.retired[place] = _retired_stage(place, name)

    stages = program.stages()
    lenders = like.stages()
    for place, stage in stages.items():
        if place in lenders:
            stage.lm = lenders[place].lm
            stage.config = lenders[place].config
            stage.callbacks = lenders[place].callbacks

    # Sorted, so that a missing module is named by its own place, and not by that of a predictor inside it.
    for place, saved_stage in sorted(saved.stages.items()):
        if saved_stage.module and (place not in stages or stages[place].wrapper != saved_stage.module):
            raise InputError(
                f"{origin} was saved with your module {saved_stage.module} in place of the stage {place}, "
                "and holds no code. Put the module there again, and then call `program.load(path)`."
            )
        stage = look_up(stages, place, f"stage in {origin}:")
        _restore_signature(stage, saved_stage, defaults.get(place), lenders.get(place), origin)
        _restore_learning(stage, saved_stage, origin)
    program.apply_reasoning()
    return program


def fingerprint(stage: Stage) -> str:
    """Return a digest of the names and types of the fields that the program relies on. No wording changes it."""
    sides = []
    for fields in (stage.declared.input_fields, stage.declared.output_fields):
        sides.append([(name, _type_name(field.annotation)) for name, field in fields.items()])
    return digest(sides)[:FINGERPRINT_DIGITS]


def _type_name(annotation: Any) -> str:
    if isinstance(annotation, type):
        return annotation.__name__
    return str(annotation)


def _saved_stage(stage: Stage, fresh: Stage | None) -> SavedStage:
    """Return a stage as data. `fresh` is the one that a new program has in its place, if any."""
    saved = SavedStage(
        fingerprint=fingerprint(stage),
        instructions=stage.signature.instructions,
        demos=stage.pool(),
        learned=stage.learned,
        module=stage.wrapper or None,
        adapter=stage.lora.name if stage.lora else None,
    )
    usual_signature = fresh.signature if fresh else stage.declared
    fields = fields_of(stage.signature)
    if fields != fields_of(usual_signature):
        saved.fields = fields
    return saved


def _retired_stage(place: str, name: str) -> Stage:
    """Return a holder for what was saved at a place where no stage runs any more."""
    stage = Stage("question -> query", place)
    stage.name = name
    return stage


def _copy_users_modules(old: dspy.Module, new: dspy.Module) -> None:
    """Put copies of the user's own modules in the same places in `new`."""
    for attribute, module in vars(old).items():
        counterpart = vars(new).get(attribute)
        if isinstance(module, Module) and type(counterpart) is type(module):
            _copy_users_modules(module, counterpart)
            continue
        is_rebuilt = isinstance(module, Stage) and not module.wrapper and counterpart is not None
        if isinstance(module, dspy.Module) and not is_rebuilt:
            setattr(new, attribute, module.deepcopy())


def _restore_signature(
    stage: Stage, saved: SavedStage, default: Stage | None, lender: Stage | None, origin: str
) -> None:
    """Give the stage its saved fields and instructions. `default` is the stage as the saved settings build it."""
    place = stage.place
    if saved.fingerprint not in (fingerprint(stage), *migrations.earlier_fingerprints(stage.name)):
        raise InputError(
            f"{origin} was compiled for other fields of the stage {place} "
            f"(fingerprint {saved.fingerprint}, now {fingerprint(stage)}). Compile it again."
        )
    instructions = saved.instructions
    if default and saved.instructions == default.signature.instructions:
        # Instructions that were never changed follow the settings, which may now ask for others.
        instructions = stage.signature.instructions
    if saved.fields:
        try:
            stage.signature = with_fields((lender or stage).signature, saved.fields)
        except ValueError as problem:
            raise InputError(
                f"{origin} cannot rebuild the stage {place}: {problem}. "
                "Add that field again, and then call `program.load(path)`."
            ) from None
        if stage.main_output not in stage.signature.output_fields:
            raise InputError(
                f"{origin} is damaged: the stage {place} has no output {stage.main_output}. Compile it again."
            )
    stage.signature = stage.signature.with_instructions(instructions)


def _restore_learning(stage: Stage, saved: SavedStage, origin: str) -> None:
    """Give the stage its saved demonstrations, and whatever else it learned."""
    number = _first_misfit(stage, saved.demos)
    if number is not None:
        raise InputError(f"{origin} is damaged at demonstration {number} of the stage {stage.place}. Compile it again.")
    stage.demos = saved.demos
    stage.learned = saved.learned
    stage.lora = Lora.named(saved.adapter) if saved.adapter else None
    try:
        stage.check_learned()
    except ValueError as error:
        raise InputError(f"{origin} is damaged in what the stage {stage.place} learned: {error}.") from None


def _first_misfit(stage: Stage, demos: list[dict[str, Any]]) -> int | None:
    """Return the number of the first demonstration that lacks a field, or has one of another name or type."""
    if not demos:
        return None
    needed = {*stage.shows[:1], stage.main_output}
    allowed = {*stage.shows, *stage.declared.output_fields, *stage.signature.output_fields, ORIGIN, "reasoning"}
    declared = stage.declared.fields
    validators = {name: pydantic.TypeAdapter[Any](declared[name].annotation) for name in allowed & declared.keys()}
    for number, demo in enumerate(demos, 1):
        if not needed <= demo.keys() <= allowed:
            return number
        try:
            for name in validators.keys() & demo.keys():
                validators[name].validate_python(demo[name], strict=not isinstance(demo[name], dict))
        except pydantic.ValidationError:
            return number
    return None
