"""Running one of DSPy's own optimizers, as the user has set it up, on the stages that the questions can reach."""

import inspect
from typing import Any

import dspy
from dspy.teleprompt import Teleprompter

from sourcewise.core.errors import InputError
from sourcewise.lm.context import CALL_LIMITS
from sourcewise.lm.halting import judging_candidates
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import Job
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.sources.opening import open_sources


class Stock(Optimizer):
    """Runs a teleprompter of DSPy's, which keeps its own metric and budget."""

    needs_a_metric = False

    def __init__(self, *arguments: Any, teleprompter: Teleprompter, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.teleprompter = teleprompter

    @judging_candidates()
    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        focused = _focused(program, job.trainset)
        with CALL_LIMITS.set_to(()):
            compiled = self.teleprompter.compile(focused, trainset=job.trainset, **self._options(job))
        if not isinstance(compiled, Program):
            name = type(self.teleprompter).__name__
            raise InputError(f"{name} gave a {type(compiled).__name__}, which no compiled file can hold.")
        shown = len(focused.predictors())
        compiled.in_focus = program.in_focus
        return compiled, f"it was shown {shown} of the {len(program.stages())} stages"

    def _options(self, job: Job) -> dict[str, Any]:
        """Return the further arguments of the teleprompter's `compile`, which differ from one to another."""
        accepted = inspect.signature(self.teleprompter.compile).parameters
        options: dict[str, Any] = {}
        if "program_aware_proposer" in accepted:
            # MIPROv2's program-aware proposer would put all our source code in each prompt.
            options["program_aware_proposer"] = False
        if "valset" in accepted and job.valset:
            options["valset"] = job.valset
        return options


def _focused(program: Program, trainset: list[dspy.Example]) -> Program:
    """Return a copy that shows only the stages for these questions' sources. A focus that the user set stays."""
    if program.in_focus:
        copied: Program = program.deepcopy()
        return copied
    needed: set[str] = set()
    for example in trainset:
        sources = open_sources(example["source"])
        needed.update(source.kind for source in sources)
        if needs_a_plan(sources):
            needed.add("plan")
    known = {name for place in program.stages() for name in place.split(".")}
    return program.focus(*(needed & known))
