"""Comparing two runs, question by question."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress
from statistics import fmean
from typing import Any, Literal

from sourcewise.core.errors import InputError
from sourcewise.core.source import UNCHECKED
from sourcewise.core.text import clip
from sourcewise.experiments import runs
from sourcewise.experiments.data.leaks import drawn_notes
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.comparisons import log_comparison
from sourcewise.scoring.loop import Outcome
from sourcewise.scoring.statistics import is_clustered, paired_interval

Verdict = Literal["better", "worse", "no clear difference"]
Pair = tuple[Outcome, Outcome]
FEW_QUESTIONS = 50
TELLING_SHARE_OF_FAILURES = 0.25
LONGEST_LIST_OF_NAMES = 120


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
    sources: int = 1
    """How many sources the questions share."""
    warnings: list[str] = field(default_factory=list)
    """Reasons to doubt that the programs made the difference."""
    notes: list[str] = field(default_factory=list)
    """What the verdict covers."""

    def to_dict(self) -> dict[str, Any]:
        sides = {"a": self.a.to_dict(), "b": self.b.to_dict()}
        return {**vars(self), "metric": self.a.metric, "interval": list(self.interval), **sides}


def compare(run_a: Run | str, run_b: Run | str, *, track: bool = True) -> Comparison:
    """Compare two runs, or their ids or names. The verdict is clear only if the 95% interval leaves out zero.

    MLflow gets the comparison if it has both runs.
    """
    a, b = (run if isinstance(run, Run) else runs.find(run) for run in (run_a, run_b))
    found = _compared(a, b)
    if track and a.is_tracked and b.is_tracked:
        log_comparison(found)
    return found


def _compared(a: Run, b: Run) -> Comparison:
    if a.metric != b.metric:
        raise InputError(f"These runs cannot be compared: {a.name} is scored by {a.metric}, {b.name} by {b.metric}.")
    pairs = _pairs(a, b)
    units = a.units() if all(before.source for before, _ in pairs) else b.units()
    sources = [units[before.id] for before, _ in pairs]
    differences = [after.scores[a.metric] - before.scores[a.metric] for before, after in pairs]
    interval = paired_interval(differences, sources)
    verdict = _verdict(interval)
    warnings = [
        *_data_warnings(a, b),
        *_failure_warnings((a, b), pairs, differences, sources),
        *dict.fromkeys(note for run in (a, b) for note in run.notes if note.startswith("Warning")),
    ]
    wins, losses = sum(change > 0 for change in differences), sum(change < 0 for change in differences)
    notes = list(_scope(differences, sources, verdict, is_known=any(each.source for each in pairs[0])))
    notes += drawn_notes(b.outcomes)
    if bool(a.contents) != bool(b.contents):
        notes.append("One run is from an earlier release, so the content of their sources was not compared.")
    counts = (len(pairs), fmean(differences), interval, wins, losses)
    return Comparison(a, b, *counts, verdict, len(set(sources)), warnings, notes)


def _pairs(a: Run, b: Run) -> list[Pair]:
    before, after = ({(each.id, each.question, *each.gold): each for each in run.outcomes} for run in (a, b))
    if before.keys() != after.keys():
        raise InputError(
            f"These runs answered different questions ({a.n} and {b.n}, with {len(before.keys() & after.keys())} in "
            "common). Evaluate both on the same data with the same --split, --limit and --seed."
        )
    return [(before[question], after[question]) for question in before]


def _verdict(interval: tuple[float, float]) -> Verdict:
    return "better" if interval[0] > 0 else "worse" if interval[1] < 0 else "no clear difference"


def _data_warnings(a: Run, b: Run) -> Iterator[str]:
    remedy = "so the data could explain the difference. Evaluate both again on the same data."
    if a.contents and b.contents:
        changed = {
            key: name for key, name in (a.contents | b.contents).items() if (key in a.contents) != (key in b.contents)
        }
        if changed:
            differ = "may differ (too large to check)" if any(UNCHECKED in key for key in changed) else "differ"
            names = clip(", ".join(dict.fromkeys(changed.values())), LONGEST_LIST_OF_NAMES)
            yield f"Warning: the runs {differ} in the content of {names}, {remedy}"
    elif not (a.contents or b.contents) and a.parameters.get("data_hash") != b.parameters.get("data_hash"):
        yield f"Warning: the runs differ in the name or content of their sources, {remedy}"


def _failure_warnings(
    runs: tuple[Run, Run], pairs: list[Pair], differences: list[float], sources: list[str]
) -> Iterator[str]:
    """Ask what each run would have scored, had its failed calls given right answers."""
    gap, verdict = sum(differences), _verdict(paired_interval(differences, sources))
    for run, outcomes, sign in zip(runs, zip(*pairs, strict=True), (-1, 1), strict=True):
        failed = list(map(_call_failed, outcomes))
        if not any(failed):
            continue
        lost = sum(compress(differences, failed))
        at_best = [change + sign * has_failed for change, has_failed in zip(differences, failed, strict=True)]
        if (gap and lost / gap >= TELLING_SHARE_OF_FAILURES) or _verdict(paired_interval(at_best, sources)) != verdict:
            effect = "explain the" if sign * gap < 0 else "hide a"
            yield (
                f"Warning: failed calls could {effect} difference. {run.name} got "
                f"no answer to {sum(failed):,} of {len(pairs):,} questions, which count as wrong. "
                "Repeat its command, and compare again."
            )


def _call_failed(outcome: Outcome) -> bool:
    """An unusable reply is the program's own wrong answer. Release 0.1 told the two apart only by the fault's kind."""
    return outcome.error is not None and bool(outcome.details.get("outage", outcome.fault.get("kind") != "format"))


def _scope(differences: list[float], sources: list[str], verdict: Verdict, *, is_known: bool) -> Iterator[str]:
    count, is_unclear = len(set(sources)), verdict == "no clear difference"
    if count == 1 and is_known:
        yield "The questions share one source, so the verdict is about that source alone."
    elif is_clustered(sources):
        yield f"The questions share {count:,} sources, and the interval treats each source as a unit."
        if (on_these := _verdict(paired_interval(differences))) != verdict:
            yield f"On these very sources B is {on_these}, but it takes more of them to say so of others."
    if is_unclear and len(sources) < FEW_QUESTIONS:
        yield "So few questions show only a large difference; add more."
