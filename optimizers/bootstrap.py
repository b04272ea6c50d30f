"""`bootstrap`: run the program on training questions, and keep the stage calls of those that it gets right."""

from typing import Any

import dspy

from sourcewise.core.errors import RunError
from sourcewise.lm.allowance import allowing
from sourcewise.lm.metering import metered
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.misses import miss, with_misses
from sourcewise.optimizers.pools import add_to_pool
from sourcewise.programs.base import Program

MOST_DEMOS = 64


class Bootstrap(Optimizer):
    """Adds to each stage's pool, where `dspy.BootstrapFewShot` would replace it."""

    def __call__(self, program: Program, job: Job) -> tuple[Program, str]:
        scores: list[float] = []
        misses: list[str] = []

        def metric(example: Any, prediction: Any, trace: Any = None) -> float:
            scores.append(float(job.metric(example, prediction)))
            if scores[-1] < job.good_score:
                misses.append(miss(example, prediction))
            return scores[-1]

        trainset = job.trainset[: job.calls]
        optimizer = dspy.BootstrapFewShot(
            metric=metric,
            metric_threshold=job.good_score,
            max_bootstrapped_demos=MOST_DEMOS,
            max_labeled_demos=0,
            max_errors=len(trainset) + 1,
        )
        with job.teaching(), allowing(job.calls), metered() as meter:
            bootstrapped = optimizer.compile(program, trainset=trainset)
        failures = [call.error for call in meter.stages if call.error]
        if not scores and failures:
            raise RunError(f"Every training question failed, so nothing was compiled. {failures[0]}")
        # BootstrapFewShot starts from empty pools; what earlier optimizers learned has to stay.
        compiled = program.deepcopy()
        for stage, taught in zip(compiled.predictors(), bootstrapped.predictors(), strict=True):
            add_to_pool(stage, taught.pool())
        right = len(scores) - len(misses)
        summary = f"{right} of {len(scores)} training questions were answered right"
        summary += f", and {len(failures)} calls failed" if failures else ""
        return compiled, summary if right else with_misses(summary, misses)
