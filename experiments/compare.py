"""Comparing two runs, question by question."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

from sourcewise.core.errors import InputError
from sourcewise.experiments import run_store
from sourcewise.experiments.conditions import difference_notes, difference_warnings
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.comparisons import log_comparison
from sourcewise.questions.leaks import drawn_notes
from sourcewise.scoring.loop import Outcome
from sourcewise.scoring.statistics import is_clustered, paired_interval

Verdict = Literal["better", "worse", "no clear difference", "no verdict"]
Pair = tuple[Outcome, Outcome]
FEW_QUESTIONS = 50


@dataclass(frozen=True)
class Comparison:
    """How run `b` stands against run `a`. After an outage, the figures cover only the questions that both answered."""

    a: Run
    b: Run
    n: int
    difference: float
    interval: tuple[float, float]
    wins: int
    losses: int
    verdict: Verdict
    sources: int = 1
    """How many sources the questions share."""
    warnings: list[str] = field(default_factory=list)
    """Why there is no verdict, or reasons to doubt that the programs made the difference."""
    notes: list[str] = field(default_factory=list)
    """What the verdict covers."""

    def __str__(self) -> str:
        if not self.has_verdict:
            return "\n".join(["No verdict.", *self.warnings])
        low, high = self.interval
        difference = f"{100 * self.difference:+.1f} points (95% interval {100 * low:+.1f} to {100 * high:+.1f})"
        changes = f"B wins {self.wins} and loses {self.losses} of {self.b.questions_in_words}"
        return "\n".join([f"B - A: {difference}; {changes}.", f"Verdict: {self.verdict}", *self.warnings, *self.notes])

    @property
    def has_verdict(self) -> bool:
        """Whether both runs answered every question, with no outage."""
        return self.verdict != "no verdict"

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            **vars(self),
            "a": self.a.to_dict(),
            "b": self.b.to_dict(),
            "interval": list(self.interval),
            "metric": self.a.metric,
        }


def compare(run_a: Run | str, run_b: Run | str, *, track: bool = True) -> Comparison:
    """Compare two runs, or their ids or names. The verdict is clear only if the 95% interval leaves out zero.

    There is no verdict while either run has questions that met an outage. MLflow gets the comparison if it has both.
    """
    a = _as_run(run_a)
    b = _as_run(run_b)
    comparison = _compared(a, b)
    if track and a.is_tracked and b.is_tracked:
        log_comparison(comparison)
    return comparison


def _as_run(run: Run | str) -> Run:
    if isinstance(run, Run):
        return run
    return run_store.find(run)


def _compared(a: Run, b: Run) -> Comparison:
    if a.metric != b.metric:
        raise InputError(f"These runs cannot be compared: {a.name} is scored by {a.metric}, {b.name} by {b.metric}.")
    pairs = [(before, after) for before, after in _pairs(a, b) if not (before.met_outage or after.met_outage)]
    differences = [after.scores[a.metric] - before.scores[a.metric] for before, after in pairs]
    # A run that recorded no contents knows its sources only from its evidence.
    clusters = a.clusters() if a.contents else b.clusters()
    sources = [clusters[before.id] for before, _ in pairs]

    difference = 0.0
    interval = (-1.0, 1.0)
    if pairs:
        difference = fmean(differences)
        interval = paired_interval(differences, sources)

    verdict: Verdict = "no verdict"
    notes: list[str] = []
    outages = [run.outage_note for run in (a, b) if run.unanswered]
    if not outages:
        verdict = _verdict(interval)
        notes += _scope_notes(differences, sources, verdict, knows_sources=bool(a.contents or b.contents))
    notes += drawn_notes(b.outcomes)
    notes += difference_notes(a, b)
    warnings = [*outages, *difference_warnings(a, b), *a.doubts, *b.doubts]
    return Comparison(
        a,
        b,
        n=len(pairs),
        difference=difference,
        interval=interval,
        wins=sum(change > 0 for change in differences),
        losses=sum(change < 0 for change in differences),
        verdict=verdict,
        sources=len(set(sources)),
        warnings=list(dict.fromkeys(warnings)),
        notes=notes,
    )


def _pairs(a: Run, b: Run) -> list[Pair]:
    """Return each question's outcome in `a` and in `b`. The runs must have the same questions."""
    before = _by_question(a)
    after = _by_question(b)
    if before.keys() != after.keys():
        raise InputError(
            f"These runs answered different questions ({a.n} and {b.n}, with {len(before.keys() & after.keys())} in "
            "common). Evaluate both on the same data with the same --split, --limit and --seed."
        )
    return [(before[question], after[question]) for question in before]


def _by_question(run: Run) -> dict[tuple[str, ...], Outcome]:
    return {(outcome.id, outcome.question, *outcome.gold): outcome for outcome in run.outcomes}


def _verdict(interval: tuple[float, float]) -> Verdict:
    low, high = interval
    if low > 0:
        return "better"
    if high < 0:
        return "worse"
    return "no clear difference"


def _scope_notes(
    differences: list[float], sources: list[str], verdict: Verdict, *, knows_sources: bool
) -> Iterator[str]:
    """Yield what the verdict covers, given how many sources and questions it rests on."""
    count = len(set(sources))
    if count == 1 and knows_sources:
        yield "The questions share one source, so the verdict is about that source alone."
    elif is_clustered(sources):
        yield f"The questions share {count:,} sources, and the interval treats each source as a unit."
        on_these = _verdict(paired_interval(differences))
        if on_these != verdict:
            yield f"On these very sources B is {on_these}, but it takes more of them to say so of others."
    if verdict == "no clear difference" and len(sources) < FEW_QUESTIONS:
        yield "So few questions show only a large difference; add more."
