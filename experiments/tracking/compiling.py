"""What MLflow is told of a compiled program."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sourcewise.experiments.tracking.charts import pareto_chart
from sourcewise.experiments.tracking.models import log_model
from sourcewise.experiments.tracking.prompts import log_prompts
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.optimizers.job import Trial
from sourcewise.programs.base import Program
from sourcewise.programs.saved import program_json


def log_program(tracked: TrackedRun, student: Program, compiled: Program, examples: Sequence[Any]) -> str | None:
    """Log a compiled program, with its prompts before and after. Return its address as a model, if it got one."""
    demos = sum(len(stage.demos) for stage in compiled.predictors())
    tracked.log_metrics({"demos": demos, **compiled.provenance["usage"]})
    tracked.log_file("program.json", program_json(compiled))
    tracked.log_part("prompts", partial(log_prompts, link=False), student, examples)
    tracked.log_part("prompts", log_prompts, compiled, examples)
    return tracked.log_part("model", log_model, compiled, examples)


def log_trials(parent: TrackedRun, trials: Sequence[Trial]) -> None:
    """Log each trial of a search as a nested run, and chart them all."""
    for trial in trials:
        name = f"trial-{trial.number}"
        with parent.as_parent(), TrackedRun("trial", name, trial.choices, enabled=parent.is_on) as run:
            run.log_metrics({"score": trial.score, "tokens_per_question": trial.tokens, "on_front": trial.is_on_front})
    if trials and parent.is_on:
        parent.log_chart("pareto_front.png", pareto_chart(trials))
