"""What our optimizers share. Each is a DSPy teleprompter."""

from collections.abc import Sequence
from typing import Any, ClassVar

import dspy
from dspy.teleprompt import Teleprompter

from sourcewise.core.errors import InputError
from sourcewise.lm.allowance import allowing
from sourcewise.lm.context import IS_REPEATABLE
from sourcewise.lm.halting import halting_on_fatal_errors
from sourcewise.lm.providers import using
from sourcewise.optimizers.job import DEFAULT_CALLS, Job
from sourcewise.programs.base import Program, with_model
from sourcewise.scoring.metrics import Metric


class Optimizer(Teleprompter):
    """`calls` caps the model calls of one `compile`. An answer is right from a score of `good_score`."""

    needs_a_metric: ClassVar[bool] = True

    def __init__(
        self,
        metric: Metric | None = None,
        *,
        teacher: dspy.BaseLM | None = None,
        calls: int = DEFAULT_CALLS,
        good_score: float = 1.0,
        seed: int = 0,
    ) -> None:
        self.metric, self.teacher, self.calls, self.good_score, self.seed = metric, teacher, calls, good_score, seed
        self.summary = ""
        """How the last `compile` went."""

    def compile(
        self, student: Any, *, trainset: Sequence[dspy.Example], valset: Sequence[dspy.Example] | None = None, **_: Any
    ) -> Any:
        """A compiled copy of one of our programs."""
        name = type(self).__name__
        if not isinstance(student, Program):
            raise InputError(f"{name} compiles a Sourcewise program. Give it the one that your module holds.")
        if self.needs_a_metric and not self.metric:
            raise InputError(f"{name} needs a metric, as in {name}(metric).")
        limits = (self.good_score, list(valset or ()), self.calls, self.seed)
        job = Job(list(trainset), self.metric or (lambda *_: 0.0), self.teacher, *limits)
        own = student.own_model()
        program, lm = with_model(student, own)
        with using(lm), IS_REPEATABLE.set_to(True), halting_on_fatal_errors(), allowing(self.calls):
            compiled, self.summary = self(program, job)
        return given_back(compiled, own)

    def __call__(self, program: Program, job: Job) -> tuple[Program, str]:
        """A compiled copy, and a line on how it went."""
        raise NotImplementedError


def given_back(program: Program, model: dspy.BaseLM | None) -> Program:
    """The program with its own model again, which was taken from it so that a teacher could stand in."""
    for stage in program.stages().values():
        stage.lm = stage.lm or model
    return program
