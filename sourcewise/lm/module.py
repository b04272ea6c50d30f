"""`Module`: a module made of stages, any of which a user can swap for another DSPy module."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import dspy

from sourcewise.core.errors import InputError
from sourcewise.lm.forms import description_of
from sourcewise.lm.stage import Stage, in_a_thread


class Module(dspy.Module):
    """A module that is assigned over one of its stages takes that stage's place: its predictors become stages."""

    aforward = in_a_thread

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        if isinstance(old, dspy.Module) and not isinstance(old, Module) and isinstance(value, dspy.Module):
            value = _in_place_of(stage_in(old), value)
        super().__setattr__(name, value)


def stages_in(module: dspy.Module) -> Iterator[Stage]:
    """Every stage inside a module, even those that DSPy hides from optimizers. A shared one comes more than once."""
    if isinstance(module, Stage):
        yield module
        return
    for value in vars(module).values():
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, dspy.Module):
                yield from stages_in(each)


def holders_in(part: Module) -> Iterator[tuple[str, Module, str]]:
    """Each stage's place, with a part and an attribute that hold it, or a module in its stead."""
    for name, value in vars(part).items():
        if isinstance(value, Module):
            yield from holders_in(value)
        elif isinstance(value, dspy.Module) and list(stages_in(value)):
            yield stage_in(value).place, part, name


def stage_in(module: dspy.Module) -> Stage:
    """The stage itself, or the one inside the module that a user has put in its place."""
    return min(stages_in(module), key=lambda stage: len(stage.place))


def token_budget(module: dspy.Module, /, **inputs: Any) -> int:
    """How many more tokens of input would fit a call of this stage, or of what stands in its place."""
    return stage_in(module).token_budget(**inputs)


def with_examples(module: dspy.Module, examples: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The keyword that gives one call its own examples, unless a module in the stage's place takes only the inputs."""
    return {"fixed_demos": examples} if inspect.getfullargspec(type(module).forward).varkw else {}


def add_reasoning(stage: Stage) -> None:
    """Have the stage reason before it answers, as `dspy.ChainOfThought` would."""
    if "reasoning" not in stage.signature.fields:
        stage.signature = dspy.ChainOfThought(stage.signature).predict.signature


def _in_place_of(old: Stage, module: dspy.Module) -> dspy.Module:
    if isinstance(module, dspy.Predict):
        return _as_stage(old, module, "")
    needed = old.main_output
    if not any(needed in each.signature.output_fields for each in module.predictors()):
        raise InputError(f"A module in place of the stage {old.place} needs a predictor with the output {needed!r}.")
    wrapper = "" if type(module) is dspy.ChainOfThought else type(module).__name__
    main = next(each for each in reversed(module.predictors()) if needed in each.signature.output_fields)
    names = {id(predictor): name for name, predictor in module.named_predictors()}

    def convert(predictor: dspy.Predict) -> Stage:
        if predictor is main:
            return _as_stage(old, predictor, wrapper)
        # Any other input may be given the source, which has to stay out of demonstrations.
        question = ("question",) if "question" in predictor.signature.input_fields else ()
        shows = getattr(predictor, "shows", question)
        place = f"{old.place}.{names[id(predictor)]}"
        other = Stage(predictor.signature, place, shows=shows, reply_tokens=old.reply_tokens)
        other.demos = list(predictor.demos)
        other.config, other.lm, other.wrapper = predictor.config, predictor.lm or old.lm, wrapper
        return other

    return module.map_named_predictors(convert)


def _as_stage(old: Stage, predictor: dspy.Predict, wrapper: str) -> Stage:
    """The predictor's prompt, on a stage with the old one's place and rules, and what that had learned."""
    if old.main_output not in predictor.signature.output_fields:
        raise InputError(f"A predictor in place of the stage {old.place} needs the output {old.main_output!r}.")
    stage = predictor if isinstance(predictor, Stage) and predictor.shows else copy.copy(old)
    stage.signature = _completed(predictor.signature, old.declared)
    stage.declared, stage.name, stage.place, stage.wrapper = old.declared, old.name, old.place, wrapper
    stage.config, stage.callbacks, stage.lm = predictor.config, predictor.callbacks, predictor.lm or old.lm
    stage.demos = list(predictor.demos or old.demos)
    return stage


def _completed(signature: Any, declared: Any) -> Any:
    """The signature with every input that the program passes, and with the rules of the declared fields."""
    fields = {}
    for name, own in {**declared.input_fields, **signature.fields}.items():
        field = own
        if name in declared.fields:
            desc = description_of(own)
            field = (declared.with_updated_fields(name, desc=desc) if desc else declared).fields[name]
        fields[name] = (field.annotation, field)
    return dspy.make_signature(fields, signature.instructions, declared.__name__)
