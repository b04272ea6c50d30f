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
    """Return the metrics asked for, the main one first, and then those that suit the questions.

    `rate` adds the model's ratings, `lr1` and `lr2`, where the answers are free text.
    """
    usual = list(questions.metrics or metrics_for(examples))
    names = [*_listed(wanted), *usual]
    if rate and "token_f1" in usual:
        names += RATED
    if names[0] == "look_up_recall":
        raise InputError("look_up_recall cannot be the main metric: some questions have no known passage.")
    if any(name in BY_SQL for name in names):
        _check_gold_queries(examples)

    known = dict(METRICS)
    if rater is not None:
        raters = Raters(rater)
        known.update(lr1=raters.exact, lr2=raters.exact_or_partial)
    chosen: dict[str, Metric] = {}
    for name in names:
        if isinstance(name, str) and ":" not in name:
            chosen.setdefault(name, look_up(known, name, "metric"))
            continue
        function = name if callable(name) else _imported(name)
        function_name = getattr(function, "__name__", "metric").strip("<>")
        chosen.setdefault(function_name, _checked(function))
    return chosen


def _check_gold_queries(examples: Sequence[Any]) -> None:
    without_sql = [example for example in examples if not example.get("sql")]
    if without_sql:
        raise InputError(
            f"The metric execution needs a gold query, but {len(without_sql):,} of the questions have no `sql`, "
            f"such as {without_sql[0]['question']!r}. Add them, or use --metric accuracy."
        )


def metric_files(wanted: MetricNames) -> list[Path]:
    """Return the files in the working folder, or named by path, that hold the user's own metrics."""
    files = []
    for name in _listed(wanted):
        if isinstance(name, str) and ":" in name:
            place = name.rpartition(":")[0]
            if not place.endswith(".py"):
                place = place.replace(".", "/") + ".py"
            files.append(Path(place))
    return files


def metric_notes(run: Run) -> list[str]:
    """Point out the answers that `accuracy` takes as wrong only for their form."""
    count = sum(outcome.scores.get("answer_match", 0) > outcome.scores[run.metric] for outcome in run.outcomes)
    if run.metric != "accuracy" or not count:
        return []
    return [
        f"{count:,} of the wrong answers hold the gold value beside other columns, split over columns or with more "
        "decimals. --metric answer_match counts them as right."
    ]


def identity_of_metric(name: str, metric: Metric) -> str:
    """Return a metric's name, and the code of a user's own, so that no score is carried over once it is edited."""
    users_function = getattr(metric, "__wrapped__", None)
    code = getattr(users_function, "__code__", None)
    if code:
        with suppress(OSError):
            return name + inspect.getsource(code)
    return name


def _listed(wanted: MetricNames) -> list[str | Metric]:
    if isinstance(wanted, str) or callable(wanted):
        return [wanted]
    return list(wanted or ())


def _imported(path: str) -> Metric:
    """Import `package.module:function` or `file.py:function`. The working folder is searched, as by `python -m`."""
    place, _, name = path.rpartition(":")
    sys.path.append(str(Path.cwd()))
    try:
        namespace = run_path(place) if place.endswith(".py") else vars(import_module(place))
        function: Metric = namespace[name]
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
    """Wrap a user's metric so that its failure ends the run, which would otherwise mark every answer wrong."""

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
