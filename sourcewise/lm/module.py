"""`Module`: a `dspy.Module` made of stages, any of which a user can swap for another DSPy module."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import dspy

from sourcewise.core.errors import InputError
from sourcewise.lm.formatting.output_format import description_of
from sourcewise.lm.stage import Stage, in_a_thread

_STAGE_ATTRIBUTES = (
    "declared",
    "name",
    "place",
    "shows",
    "matches",
    "k",
    "examples",
    "reply_tokens",
    "learned",
    "lora",
)
"""What a stage has beyond a `dspy.Predict`, and passes on to the one that replaces it."""


class Module(dspy.Module):
    """A module made of stages. A module that is assigned over one of them takes that stage's place.

    The attribute is then the very object that was assigned, and each predictor in it has become a `Stage`.
    Only an object that already serves in another place is copied, since each place is compiled by itself.
    """

    aforward = in_a_thread

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        holds_a_stage = isinstance(old, dspy.Module) and not isinstance(old, Module)
        if holds_a_stage and isinstance(value, dspy.Module):
            value = _put_in_place_of(stage_in(old), value)
        super().__setattr__(name, value)


def stages_in(module: dspy.Module) -> Iterator[Stage]:
    """Yield every stage inside a module, even those that DSPy hides from optimizers. A shared one comes repeatedly."""
    if isinstance(module, Stage):
        yield module
        return
    for value in vars(module).values():
        children = value if isinstance(value, list | tuple) else [value]
        for child in children:
            if isinstance(child, dspy.Module):
                yield from stages_in(child)


def stage_in(module: dspy.Module) -> Stage:
    """Return the stage itself, or the main one inside the module that a user has put in its place.

    The places of that module's other stages extend the main one's.
    """
    return min(stages_in(module), key=lambda stage: len(stage.place))


def holders_in(module: Module) -> Iterator[tuple[str, Module, str]]:
    """Yield each stage's place, with a module and an attribute that hold the stage or what stands in its place."""
    for attribute, value in vars(module).items():
        if isinstance(value, Module):
            yield from holders_in(value)
        elif isinstance(value, dspy.Module) and list(stages_in(value)):
            yield stage_in(value).place, module, attribute


def token_budget(module: dspy.Module, /, **inputs: Any) -> int:
    """Return how many more tokens of input would fit a call of this stage, or of what stands in its place."""
    return stage_in(module).token_budget(**inputs)


def with_examples(module: dspy.Module, examples: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the keyword that gives one call its own examples. A user's module that takes only inputs gets none."""
    takes_any_keyword = inspect.getfullargspec(type(module).forward).varkw is not None
    if takes_any_keyword:
        return {"fixed_demos": examples}
    return {}


def add_reasoning(stage: Stage) -> None:
    """Have the stage reason before it answers, as `dspy.ChainOfThought` would."""
    if "reasoning" not in stage.signature.fields:
        stage.signature = dspy.ChainOfThought(stage.signature).predict.signature


def _put_in_place_of(old: Stage, module: dspy.Module) -> dspy.Module:
    """Turn the module's predictors into stages at the old stage's place, and return the module."""
    if _serves_elsewhere(module, old.place):
        module = module.deepcopy()
    if isinstance(module, dspy.Predict):
        if old.main_output not in module.signature.output_fields:
            raise InputError(f"A predictor in place of the stage {old.place} needs the output {old.main_output!r}.")
        _make_main_stage(module, old, wrapper=_users_class_name(module))
        return module

    givers = [predictor for predictor in module.predictors() if old.main_output in predictor.signature.output_fields]
    if not givers:
        raise InputError(
            f"A module in place of the stage {old.place} needs a predictor with the output {old.main_output!r}."
        )
    # A compiled file can rebuild a ChainOfThought from its fields alone.
    wrapper = "" if type(module) is dspy.ChainOfThought else type(module).__name__
    for name, predictor in module.named_predictors():
        if predictor is givers[-1]:
            _make_main_stage(predictor, old, wrapper)
        else:
            _make_side_stage(predictor, name, old, wrapper)
    return module


def _serves_elsewhere(module: dspy.Module, place: str) -> bool:
    places = {stage.place for stage in stages_in(module)} - {""}
    return bool(places) and place not in places


def _users_class_name(predictor: dspy.Predict) -> str:
    """Return the name of the predictor's class if the user wrote it, so that no compiled file can rebuild it."""
    is_ours = isinstance(predictor, Stage) and not hasattr(predictor, "_stage_class")
    if is_ours or type(predictor) is dspy.Predict:
        return ""
    return type(predictor).__name__


def _make_main_stage(predictor: dspy.Predict, old: Stage, wrapper: str) -> None:
    """Give the predictor the old stage's place and rules, and what that had learned. Its prompt stays its own."""
    has_own_rules = isinstance(predictor, Stage) and bool(predictor.shows)
    if not has_own_rules:
        _convert(predictor, like=old)
    predictor.signature = _completed(predictor.signature, old.declared)
    predictor.declared = old.declared
    predictor.name = old.name
    predictor.place = old.place
    predictor.wrapper = wrapper
    predictor.lm = predictor.lm or old.lm
    predictor.demos = list(predictor.demos or old.demos)


def _make_side_stage(predictor: dspy.Predict, name: str, old: Stage, wrapper: str) -> None:
    """Turn one of a user's other predictors into a stage, whose place extends the old stage's."""
    shows: tuple[str, ...] = ()
    if isinstance(predictor, Stage):
        shows = predictor.shows
    elif "question" in predictor.signature.input_fields:
        # Any other input may be given the source, which has to stay out of demonstrations.
        shows = ("question",)
    like = Stage(predictor.signature, f"{old.place}.{name}", shows=shows, reply_tokens=old.reply_tokens)
    _convert(predictor, like)
    predictor.wrapper = wrapper
    predictor.lm = predictor.lm or old.lm


def _convert(predictor: dspy.Predict, like: Stage) -> None:
    """Make the predictor a stage with the class and rules of `like`.

    It changes in place, so that the user's own reference to it still leads to the stage that runs.
    """
    own_class = type(predictor)
    stage_class = getattr(like, "_stage_class", type(like))
    if issubclass(stage_class, own_class):
        predictor.__class__ = stage_class
    elif not issubclass(own_class, stage_class):
        # The user's `forward` comes first, and reaches the stage's through `super()`.
        # `_stage_class` keeps that `forward` from being passed on to whatever replaces this predictor.
        predictor.__class__ = type(own_class.__name__, (own_class, stage_class), {"_stage_class": stage_class})
    for attribute in _STAGE_ATTRIBUTES:
        setattr(predictor, attribute, getattr(like, attribute))


def _completed(signature: Any, declared: Any) -> Any:
    """Return the signature with every input that the program passes, and with the rules of the declared fields."""
    fields = {}
    for name, own_field in {**declared.input_fields, **signature.fields}.items():
        description = description_of(own_field)
        if name not in declared.fields:
            field = own_field
        elif description:
            field = declared.with_updated_fields(name, desc=description).fields[name]
        else:
            field = declared.fields[name]
        fields[name] = (field.annotation, field)
    return dspy.make_signature(fields, signature.instructions, declared.__name__)
