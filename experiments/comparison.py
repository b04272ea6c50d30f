"""Comparing two runs, question by question."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from sourcewise.core.errors import InputError
from sourcewise.experiments import runs
from sourcewise.experiments.runs import Run
from sourcewise.scoring.statistics import paired_interval

Verdict = Literal["better", "worse", "no clear difference"]


@dataclass(frozen=True)
class Comparison:
    """How run `b` stands against run `a`."""

    a: Run
    b: Run
    n: int
    difference: float
    interval: tuple[float, float]
    wins: int
    losses: int
    verdict: Verdict

    def to_dict(self) -> dict[str, Any]:
        sides = {"a": self.a.to_dict(), "b": self.b.to_dict()}
        return {**vars(self), "metric": self.a.metric, "interval": list(self.interval), **sides}


def compare(run_a: Run | str, run_b: Run | str) -> Comparison:
    """Compare two runs, or their ids or names. The verdict is clear only if the 95% interval leaves out zero."""
    a, b = (run if isinstance(run, Run) else runs.find(run) for run in (run_a, run_b))
    if a.metric != b.metric:
        raise InputError(f"These runs cannot be compared: {a.name} is scored by {a.metric}, {b.name} by {b.metric}.")
    before, after = _scores(a), _scores(b)
    if before.keys() != after.keys():
        raise InputError(
            f"These runs answered different questions ({a.n} and {b.n}, with {len(before.keys() & after.keys())} in "
            "common). Evaluate both on the same data with the same --split, --limit and --seed."
        )
    differences = [after[question] - before[question] for question in before]
    low, high = paired_interval(differences)
    verdict: Verdict = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
    wins, losses = sum(change > 0 for change in differences), sum(change < 0 for change in differences)
    return Comparison(a, b, len(differences), fmean(differences), (low, high), wins, losses, verdict)


def _scores(run: Run) -> dict[tuple[str, ...], float]:
    return {(outcome.id, outcome.question, *outcome.gold): outcome.scores[run.metric] for outcome in run.outcomes}
