"""`bootstrap`: run the program on training questions, and keep the stage calls of those that it gets right."""

from typing import Any

import dspy

from sourcewise.core.errors import RunError
from sourcewise.lm.metering import StageCall, metered
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.misses import miss, with_misses
from sourcewise.optimizers.pools import add_to_pool
from sourcewise.programs.base import Program

MOST_DEMOS = 64


class Bootstrap(Optimizer):
    """Runs `dspy.BootstrapFewShot`, and adds what it finds to each stage's pool instead of replacing the pool."""

    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        scores: list[float] = []
        misses: list[str] = []

        def metric(example: Any, prediction: Any, trace: Any = None) -> float:
            score = float(job.metric(example, prediction))
            scores.append(score)
            if score < job.good_score:
                misses.append(miss(example, prediction))
            return score

        trainset = job.trainset[: job.calls]
        optimizer = dspy.BootstrapFewShot(
            metric=metric,
            metric_threshold=job.good_score,
            max_bootstrapped_demos=MOST_DEMOS,
            max_labeled_demos=0,
            max_errors=len(trainset) + 1,
        )
        with job.teaching(), metered() as meter:
            bootstrapped = optimizer.compile(program, trainset=trainset)
        failures = [call.error for call in meter.stages if call.error]
        if failures and not scores:
            raise RunError(f"Every training question failed, so nothing was compiled. {failures[0]}")

        # BootstrapFewShot starts from empty pools; what earlier optimizers learned has to stay.
        compiled = program.deepcopy()
        for stage, taught in zip(compiled.predictors(), bootstrapped.predictors(), strict=True):
            add_to_pool(stage, taught.pool())

        right = len(scores) - len(misses)
        summary = f"{right} of {len(scores)} training questions were answered right"
        if failures:
            summary += f", and {len(failures)} calls failed"
        if not right:
            summary = with_misses(summary, misses)
        elif _pools(compiled) == _pools(program):
            summary += f". {_why_no_demonstrations(program, meter.stages)}"
        return compiled, summary


def _pools(program: Program) -> list[Any]:
    return [stage.pool() for stage in program.predictors()]


def _why_no_demonstrations(program: Program, calls: list[StageCall]) -> str:
    """Return why right answers added nothing to any pool."""
    places = {call.place for call in calls}
    stages = [stage for stage in program.predictors() if stage.place in places]
    if any(stage.shows for stage in stages):
        return "Their demonstrations are there already, or hold a credential or a personal number"
    names = ", ".join(stage.place for stage in stages)
    return (
        f"But the stages that ran take no demonstrations, since a reply means nothing without its source: {names}. "
        "--optimizer gepa or mipro can teach them an instruction"
    )
