"""Runs and their per-question results, in the store. Each result is written as it comes, so a run can resume."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import IntEnum
from statistics import fmean
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.locks import claimed
from sourcewise.core.store import store
from sourcewise.core.text import clip, one_line
from sourcewise.core.usage import Usage
from sourcewise.questions.question import MODEL_WRITTEN
from sourcewise.scoring.loop import Outcome
from sourcewise.scoring.statistics import score_interval

SHORTEST_ID_PREFIX = 4
RECENT_RUNS_SHOWN = 8
MOST_WARNINGS = 5
LONGEST_REASON = 200
COUNTED_MEASURES = ("look_ups",)
"""These are counts. Every other metric is a share, and is shown in percent."""


class Status(IntEnum):
    """How far a run has got, as the store's column `finished` says."""

    UNDER_WAY = 0
    COMPLETE = 1
    TO_BE_REPEATED = 2
    """Every question was asked, but some met an outage, or the results could not be saved."""


@dataclass
class Run:
    """One program's results on one sample of questions."""

    run_id: str
    name: str
    metric: str
    parameters: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list, repr=False)
    contents: dict[str, str] = field(default_factory=dict, repr=False)
    """The names of its sources, by their content's id. Release 0.1 stored none."""
    is_tracked: bool = field(default=False, repr=False)
    conditions: dict[str, str] = field(default_factory=dict, repr=False)
    """Digests of what its score depends on besides the program. Releases 0.1 and 0.2 stored none."""

    def units(self) -> dict[str, str]:
        """What each question, by its id, is grouped under. For a run of release 0.1, its evidence tells."""
        named = {
            each.id: each.source or " ".join(sorted({item["source"] for item in each.details.get("evidence", ())}))
            for each in self.outcomes
        }
        return named if len(set(named.values()) - {""}) > 1 else dict.fromkeys(named, "")

    def __str__(self) -> str:
        if self.unanswered:
            return f"{self.name}: no score, since {self.unanswered:,} of {self.questions_in_words} met an outage"
        interval = "95% interval {:.1%} to {:.1%}".format(*self.interval)
        return f"{self.name}: {self.metric} {self.score:.1%} ({interval}) on {self.questions_in_words}"

    def json_lines(self) -> str:
        """A line for each question, which `score` reads."""
        return "".join(json.dumps(outcome.to_dict(), ensure_ascii=False) + "\n" for outcome in self.outcomes)

    @property
    def n(self) -> int:
        return len(self.outcomes)

    @property
    def questions_in_words(self) -> str:
        """How many there are, for wherever a score is shown."""
        drawn = sum(MODEL_WRITTEN in outcome.tags for outcome in self.outcomes)
        if drawn == self.n:
            return f"{self.n} {MODEL_WRITTEN} questions"
        if drawn:
            return f"{self.n} questions ({drawn} of them {MODEL_WRITTEN})"
        return f"{self.n} questions"

    @property
    def errors(self) -> int:
        return sum(outcome.error is not None for outcome in self.outcomes)

    @property
    def wrong_outcomes(self) -> list[Outcome]:
        """The questions that were answered, and scored nothing."""
        return [outcome for outcome in self.outcomes if outcome.error is None and not outcome.scores[self.metric]]

    @property
    def unanswered(self) -> int:
        """How many questions met an outage. Until none has, `score` is only the least that the program earns."""
        return sum(outcome.met_outage for outcome in self.outcomes)

    @property
    def outage_note(self) -> str:
        """What a run with unanswered questions has in place of a score or a verdict."""
        reason = next(outcome.error for outcome in self.outcomes if outcome.met_outage)
        remedy = "Repeat its command, which asks only those again."
        if "model" not in self.parameters:
            remedy = "Score it again once they have answers."
        return (
            f"{self.name} got no answer to {self.unanswered:,} of {self.n:,} questions because of an outage "
            f"({clip(one_line(reason or ''), LONGEST_REASON).rstrip('.')}). {remedy}"
        )

    @property
    def score_in_words(self) -> str:
        return "no score" if self.unanswered else f"{self.score:.1%}"

    @property
    def score(self) -> float:
        return self.metrics[self.metric]

    @property
    def interval(self) -> tuple[float, float]:
        units = self.units()
        return score_interval(
            [outcome.scores[self.metric] for outcome in self.outcomes], [units[outcome.id] for outcome in self.outcomes]
        )

    @property
    def metrics(self) -> dict[str, float]:
        """Each metric's mean, and as `metric/group` its mean in each group; and the means of `measures`."""
        scores = defaultdict(list)
        for outcome in self.outcomes:
            for name, score in outcome.scores.items():
                for key in (name, *(f"{name}/{group}" for group in (outcome.group, *outcome.tags) if group)):
                    scores[key].append(score)
            for name, value in outcome.details.get("measures", {}).items():
                scores[name].append(value)
        return {name: fmean(scores[name]) for name in sorted(scores)}

    @property
    def usage(self) -> Usage:
        return sum((outcome.usage for outcome in self.outcomes), Usage())

    @property
    def seconds_per_question(self) -> float:
        """The model's time, with replayed calls at their first cost; or the time by the clock, if that is more."""
        busy, until = 0, 0
        for start, end in sorted((outcome.start_ns, outcome.end_ns) for outcome in self.outcomes):
            busy, until = busy + max(end - max(start, until), 0), max(end, until)
        return max(busy / 1e9, self.usage.seconds) / self.n

    @property
    def tokens_per_question(self) -> float:
        return self.usage.tokens / self.n

    @property
    def faults(self) -> dict[str, int]:
        """How many wrong answers are of each kind, and as `kind/stage` due to each stage."""
        found = [outcome.fault for outcome in self.outcomes if outcome.fault]
        names = [
            *(each["kind"] for each in found),
            *("{kind}/{stage}".format(**each) for each in found if each["stage"]),
        ]
        return dict(sorted(Counter(names).items()))

    @property
    def warnings(self) -> dict[str, int]:
        """The answers' commonest warnings, with how many questions had each."""
        warned = Counter(warning for outcome in self.outcomes for warning in outcome.details.get("warnings", ()))
        return dict(warned.most_common(MOST_WARNINGS))

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("run_id", "name", "n", "errors", "metric", "score", "metrics")},
            "unanswered": self.unanswered,
            "interval": list(self.interval),
            "usage": self.usage.to_dict(),
            "seconds_per_question": round(self.seconds_per_question, 3),
            "failed": {outcome.id: outcome.error for outcome in self.outcomes if outcome.error is not None},
            "wrong": [each.id for each in self.outcomes if each.error is None and not each.scores[self.metric]],
            "faults": self.faults,
            "parameters": self.parameters,
            "notes": self.notes,
            "warnings": self.warnings,
        }


def begin(run: Run, key: str) -> None:
    """Store a run as under way. `key` names its program, model and questions."""
    with store() as db:
        started = datetime.now(UTC).isoformat(timespec="seconds")
        row = [run.run_id, key, started, Status.UNDER_WAY, _details(run)]
        db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", row)


def record(run: Run, *outcomes: Outcome) -> None:
    run.outcomes.extend(outcomes)
    save(run, outcomes)


def save(run: Run, outcomes: Iterable[Outcome]) -> None:
    with store() as db:
        rows = ((run.run_id, outcome.id, json.dumps(outcome.to_dict())) for outcome in outcomes)
        db.conn.executemany("REPLACE INTO results VALUES (?, ?, ?)", rows)


def finish(run: Run, status: Status = Status.COMPLETE) -> None:
    with store() as db:
        db.execute("UPDATE runs SET finished = ?, details = ? WHERE id = ?", [status, _details(run), run.run_id])


@contextmanager
def resuming(key: str, name: str) -> Iterator[Run | None]:
    """An incomplete run of `key` that nobody is working on, held until the block ends.

    One called `name` goes first. One that reached its end may have been compared, so it goes on only under its name.
    """
    query = "SELECT id, details FROM runs WHERE key = ? AND finished != ? ORDER BY rowid DESC"
    with store() as db:
        rows = db.execute(query, [key, Status.COMPLETE]).fetchall()
    names = {run_id: json.loads(details)["name"] for run_id, details in rows}
    for run_id, details in sorted(rows, key=lambda row: names[row[0]] != name):
        with claimed(run_id) as is_ours:
            status = status_of(run_id)
            if is_ours and (status == Status.UNDER_WAY or (status == Status.TO_BE_REPEATED and names[run_id] == name)):
                yield _load(run_id, details)
                return
    yield None


def status_of(run_id: str) -> Status:
    with store() as db:
        return Status(db.execute("SELECT finished FROM runs WHERE id = ?", [run_id]).fetchone()[0])


def find(reference: str) -> Run:
    """A finished run by its id, the start of its id, or its name; the latest run of a name is meant."""
    with store() as db:
        rows = db.execute("SELECT id, details, finished FROM runs ORDER BY rowid DESC").fetchall()
    names = {run_id: json.loads(details)["name"] for run_id, details, _ in rows}
    matches = [row for row in rows if names[row[0]] == reference][:1]
    if not matches and re.fullmatch(rf"[0-9a-f]{{{SHORTEST_ID_PREFIX},}}", reference):
        matches = [row for row in rows if row[0].startswith(reference)]
    if len(matches) != 1:
        recent = "".join(f"\n  {run_id}  {name}" for run_id, name in list(names.items())[:RECENT_RUNS_SHOWN])
        problem = "Several runs match" if matches else "There is no run"
        raise InputError(
            f"{problem} {reference!r}. " + (f"The latest runs:{recent}" if recent else "Make one with `eval`.")
        )
    run_id, details, finished = matches[0]
    if not finished:
        raise InputError(f"The run {reference} did not finish. Repeat its `eval` command to continue it.")
    return _load(run_id, details)


def _details(run: Run) -> str:
    kept = ("name", "metric", "parameters", "notes", "contents", "is_tracked", "conditions")
    return json.dumps({name: getattr(run, name) for name in kept})


def _load(run_id: str, details: str) -> Run:
    with store() as db:
        rows = db.execute("SELECT outcome FROM results WHERE run_id = ? ORDER BY rowid", [run_id]).fetchall()
    return Run(run_id, **json.loads(details), outcomes=[Outcome.from_dict(json.loads(outcome)) for (outcome,) in rows])
