"""`bootstrap`: run the program on training questions, and keep the stage calls of those that it gets right."""

from typing import Any

import dspy

from sourcewise.core.errors import RunError
from sourcewise.lm.metering import metered
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.misses import miss, with_misses
from sourcewise.optimizers.pools import add_to_pool
from sourcewise.programs.base import Program

MOST_DEMOS = 16
MOST_QUESTIONS = 100


def bootstrap(program: Program, job: Job) -> tuple[Program, str]:
    scores: list[float] = []
    misses: list[str] = []

    def metric(example: Any, prediction: Any, trace: Any = None) -> float:
        scores.append(float(job.metric(example, prediction)))
        if scores[-1] < job.good_score:
            misses.append(miss(example, prediction))
        return scores[-1]

    trainset = job.trainset[:MOST_QUESTIONS]
    optimizer = dspy.BootstrapFewShot(
        metric=metric,
        metric_threshold=job.good_score,
        max_bootstrapped_demos=MOST_DEMOS,
        max_labeled_demos=0,
        max_errors=len(trainset) + 1,
        teacher_settings={"lm": job.teacher} if job.teacher else {},
    )
    with metered() as meter:
        bootstrapped = optimizer.compile(program, trainset=trainset)
    if not scores and (failure := next((call.error for call in meter.stages if call.error), None)):
        raise RunError(f"Every training question failed, so nothing was compiled. {failure}")
    # BootstrapFewShot starts from empty pools; what earlier optimizers learned has to stay.
    compiled = program.deepcopy()
    for stage, taught in zip(compiled.predictors(), bootstrapped.predictors(), strict=True):
        add_to_pool(stage, taught.pool())
    right = len(scores) - len(misses)
    summary = f"{right} of {len(scores) + optimizer.error_count} training questions were answered right"
    summary += f", and {optimizer.error_count} failed" if optimizer.error_count else ""
    return compiled, summary if right else with_misses(summary, misses)
