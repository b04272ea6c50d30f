"""The base class of our optimizers, each of which is a DSPy teleprompter."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import dspy
from dspy.teleprompt import Teleprompter

from sourcewise.core.errors import InputError
from sourcewise.lm.call_limit import limit_calls
from sourcewise.lm.context import scoring
from sourcewise.lm.halting import halting_on_fatal_errors
from sourcewise.lm.providers import check_keys_are_apart, using
from sourcewise.optimizers.job import DEFAULT_CALLS, Job, Trial
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.profile import using_profile
from sourcewise.scoring.metrics import Metric


class Optimizer(Teleprompter):
    """A teleprompter for Sourcewise programs. Callers use `compile`, and a subclass writes `_optimize`.

    `calls` caps the model calls of one `compile`. An answer counts as right from a score of `good_score`.
    `teacher` writes demonstrations and instructions. `key` names the data, metric and models, for a search to resume.
    """

    needs_a_metric: ClassVar[bool] = True

    def __init__(
        self,
        metric: Metric | None = None,
        *,
        teacher: dspy.BaseLM | None = None,
        calls: int = DEFAULT_CALLS,
        good_score: float = 1.0,
        seed: int = 0,
        key: str = "",
    ) -> None:
        self.metric = metric
        self.teacher = teacher
        self.calls = calls
        self.good_score = good_score
        self.seed = seed
        self.key = key
        self.summary = ""
        """How the last `compile` went."""
        self.trials: list[Trial] = []
        """The candidates that the last `compile` scored, if it is a search that reports them."""
        self.losses: list[float] = []
        """The loss at each step of the last `compile`, if it trained weights."""

    @classmethod
    def for_job(cls, job: Job, **options: Any) -> Self:
        """Return an optimizer with the job's metric, teacher and limits. `options` are those of the subclass."""
        return cls(
            job.metric,
            teacher=job.teacher,
            calls=job.calls,
            good_score=job.good_score,
            seed=job.seed,
            key=job.key,
            **options,
        )

    def compile(
        self, student: Any, *, trainset: Sequence[dspy.Example], valset: Sequence[dspy.Example] | None = None, **_: Any
    ) -> Any:
        """Return a compiled copy of one of our programs, and set `summary`."""
        name = type(self).__name__
        if not isinstance(student, Program):
            raise InputError(f"{name} compiles a Sourcewise program. Give it the one that your module holds.")
        if self.needs_a_metric and not self.metric:
            raise InputError(f"{name} needs a metric, as in {name}(metric).")
        job = Job(
            trainset=list(trainset),
            valset=list(valset or ()),
            metric=self.metric or _no_metric,
            teacher=self.teacher,
            good_score=self.good_score,
            calls=self.calls,
            seed=self.seed,
            key=self.key,
        )
        own_lm = student.own_model()
        program, lm = with_model(student, own_lm)
        check_keys_are_apart(lm, self.teacher)
        with (
            using(lm),
            using_profile(student.settings.profile),
            scoring(),
            halting_on_fatal_errors(),
            limit_calls(self.calls),
        ):
            compiled, self.summary = self._optimize(program, job)
        return restore_lm(compiled, own_lm)

    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        """Return a compiled copy of the program, and a line on how it went."""
        raise NotImplementedError


def restore_lm(program: Program, lm: dspy.BaseLM | None) -> Program:
    """Give the program its own model again, which was taken from it so that a teacher could stand in."""
    for stage in program.stages().values():
        stage.lm = stage.lm or lm
    return program


def _no_metric(example: Any, prediction: Any, trace: Any = None) -> float:
    """Stand in for the metric of an optimizer that needs none."""
    return 0.0
