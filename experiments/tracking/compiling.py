"""What MLflow is told of a compiled program."""

from collections.abc import Sequence
from typing import Any

import dspy

from sourcewise.experiments.tracking.charts import pareto_chart
from sourcewise.experiments.tracking.models import link_prompts, log_model
from sourcewise.experiments.tracking.prompts import link_to_run, register_reachable
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.optimizers.job import Trial
from sourcewise.programs.base import Program
from sourcewise.programs.saved import program_json


def log_program(
    tracked: TrackedRun, student: Program, compiled: Program, examples: Sequence[Any], lm: dspy.BaseLM
) -> str | None:
    """Log a compiled program, with its prompts before and after. Return its address as a model, if it got one."""
    demos = sum(len(stage.demos) for stage in compiled.predictors())
    tracked.log_metrics({"demos": demos, **compiled.provenance["usage"]})
    tracked.log_file("program.json", program_json(compiled))
    tracked.log_part("prompts", register_reachable, student, lm, examples)
    versions = tracked.log_part("prompts", register_reachable, compiled, lm, examples) or {}
    tracked.log_part("prompts", link_to_run, versions)
    uri = tracked.log_part("model", log_model, compiled, examples)
    if uri:
        tracked.log_part("prompts", link_prompts, uri, versions)
    return uri


def log_trials(parent: TrackedRun, trials: Sequence[Trial]) -> None:
    """Log each trial of a search as a nested run, and chart them all."""
    for trial in trials:
        name = f"trial-{trial.number}"
        with parent.as_parent(), TrackedRun("trial", name, trial.choices, enabled=parent.is_on) as run:
            run.log_metrics({"score": trial.score, "tokens_per_question": trial.tokens, "on_front": trial.is_on_front})
    if trials and parent.is_on:
        parent.log_chart("pareto_front.png", pareto_chart(trials))
