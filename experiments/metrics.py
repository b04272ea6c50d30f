"""Choosing a run's metrics."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import dspy

from sourcewise.core.errors import InputError, look_up
from sourcewise.experiments.questions import QuestionSet
from sourcewise.programs.raters import Raters
from sourcewise.scoring.metrics import METRICS, Metric, metrics_for

MetricNames: TypeAlias = str | Sequence[str] | None
RATED = ("lr1", "lr2")


def choose_metrics(
    wanted: MetricNames,
    questions: QuestionSet,
    examples: Sequence[Any],
    rater: dspy.BaseLM | None,
    *,
    rate: bool = False,
) -> dict[str, Metric]:
    """Those asked for, the main one first, and then those that suit the questions. `rate` adds LR for free text."""
    usual = list(questions.metrics or metrics_for(examples))
    names = [*([wanted] if isinstance(wanted, str) else wanted or ()), *usual]
    names += RATED if rate and "token_f1" in usual else ()
    if names[0] == "look_up_recall":
        raise InputError("look_up_recall cannot be the main metric: some questions have no known passage.")
    known = dict(METRICS)
    if rater is not None:
        raters = Raters(rater)
        known |= dict(zip(RATED, (raters.exact, raters.exact_or_partial), strict=True))
    return {name: look_up(known, name, "metric") for name in names}
