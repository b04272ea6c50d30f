"""Running one of DSPy's own optimizers, as the user has set it up, on the stages that the questions can reach."""

import inspect
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.lm.context import ALLOWANCES
from sourcewise.lm.halting import judging_candidates
from sourcewise.optimizers.job import Job
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.sources.opening import open_sources


@judging_candidates()
def run_stock(optimizer: Any, program: Program, job: Job) -> tuple[Program, str]:
    """Its own metric and budget hold. A program that is already focused stays so."""
    sources = [open_sources(example["source"]) for example in job.trainset]
    names = {each.kind for listed in sources for each in listed} | (
        {"plan"} if any(map(needs_a_plan, sources)) else set()
    )
    known = {name for place in program.stages() for name in place.split(".")}
    focused = program.deepcopy() if program.in_focus else program.focus(*(names & known))
    # MIPROv2's program-aware proposer would put all our source code in each prompt.
    options = {"program_aware_proposer": False, **({"valset": job.valset} if job.valset else {})}
    taken = {name: options[name] for name in options.keys() & inspect.signature(optimizer.compile).parameters.keys()}
    with ALLOWANCES.set_to(()):
        compiled = optimizer.compile(focused, trainset=job.trainset, **taken)
    if not isinstance(compiled, Program):
        raise InputError(
            f"{type(optimizer).__name__} gave a {type(compiled).__name__}, which no compiled file can hold."
        )
    shown = len(focused.predictors())
    compiled.in_focus = program.in_focus
    return compiled, f"it was shown {shown} of the {len(program.stages())} stages"
