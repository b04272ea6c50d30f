"""Choosing a run's metrics: ours by name, or the user's own."""

import inspect
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import wraps
from importlib import import_module
from pathlib import Path
from runpy import run_path
from typing import Any, TypeAlias

import dspy

from sourcewise.core.errors import InputError, SetupError, look_up
from sourcewise.experiments.runs import Run
from sourcewise.lm.halting import fatal
from sourcewise.programs.raters import Raters
from sourcewise.questions.question_set import QuestionSet
from sourcewise.scoring.metrics import BY_SQL, METRICS, Metric, metrics_for

MetricNames: TypeAlias = str | Metric | Sequence[str | Metric] | None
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
    names = [*_listed(wanted), *usual]
    names += RATED if rate and "token_f1" in usual else ()
    if names[0] == "look_up_recall":
        raise InputError("look_up_recall cannot be the main metric: some questions have no known passage.")
    if any(name in BY_SQL for name in names) and (bare := [each for each in examples if not each.get("sql")]):
        raise InputError(
            f"The metric execution needs a gold query, but {len(bare):,} of the questions have no `sql`, such as "
            f"{bare[0]['question']!r}. Add them, or use --metric accuracy."
        )
    known = dict(METRICS)
    if rater is not None:
        raters = Raters(rater)
        known |= dict(zip(RATED, (raters.exact, raters.exact_or_partial), strict=True))
    chosen: dict[str, Metric] = {}
    for name in names:
        if callable(name) or ":" in name:
            own = name if callable(name) else _imported(name)
            chosen.setdefault(getattr(own, "__name__", "metric").strip("<>"), _checked(own))
        else:
            chosen.setdefault(name, look_up(known, name, "metric"))
    return chosen


def metric_files(wanted: MetricNames) -> list[Path]:
    """The files in the working folder, or named by path, that hold the user's own metrics."""
    places = [name.rpartition(":")[0] for name in _listed(wanted) if isinstance(name, str) and ":" in name]
    return [Path(place if place.endswith(".py") else f"{place.replace('.', '/')}.py") for place in places]


def metric_notes(run: Run) -> list[str]:
    """Point out the answers that `accuracy` takes as wrong only for their form."""
    count = sum(each.scores.get("answer_match", 0) > each.scores[run.metric] for each in run.outcomes)
    if run.metric != "accuracy" or not count:
        return []
    return [
        f"{count:,} of the wrong answers hold the gold value beside other columns, split over columns or with more "
        "decimals. --metric answer_match counts them as right."
    ]


def identity_of_metric(name: str, metric: Metric) -> str:
    """Changes when a user's own metric is edited, so that no score is carried over from the old one."""
    code = getattr(getattr(metric, "__wrapped__", None), "__code__", None)
    with suppress(OSError):
        return name + (inspect.getsource(code) if code else "")
    return name


def _listed(wanted: MetricNames) -> list[str | Metric]:
    return [wanted] if isinstance(wanted, str) or callable(wanted) else list(wanted or ())


def _imported(path: str) -> Metric:
    """`package.module:function` or `file.py:function`. The working folder is searched, as `python -m` does."""
    place, _, name = path.rpartition(":")
    sys.path.append(str(Path.cwd()))
    try:
        function: Metric = (run_path(place) if place.endswith(".py") else vars(import_module(place)))[name]
        inspect.signature(function).bind(None, None)
    except Exception as error:
        raise InputError(
            f"The metric {path} cannot be used ({error!r}). "
            "Name a function of (example, prediction), as module:function or file.py:function."
        ) from None
    finally:
        sys.path.remove(str(Path.cwd()))
    return function


def _checked(function: Metric) -> Metric:
    """A broken metric would mark every answer wrong, so it ends the run."""

    @wraps(function)
    def metric(example: Any, prediction: Any, trace: Any = None) -> float:
        try:
            score = float(function(example, prediction))
        except Exception as error:
            raise fatal(SetupError(f"Your metric failed on {example['question']!r}: {error!r}")) from error
        if not 0 <= score <= 1:
            raise fatal(SetupError(f"Your metric gave {score} for {example['question']!r}. It must give from 0 to 1."))
        return score

    return metric
