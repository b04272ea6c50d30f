"""Runs and their results in the store. Each result is written as it comes, so that a run can resume."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any, NamedTuple

from sourcewise.core.errors import InputError
from sourcewise.core.locks import claimed
from sourcewise.core.migrations import migrate_result
from sourcewise.core.store import store
from sourcewise.experiments.runs import Run
from sourcewise.scoring.loop import Outcome

RECENT_RUNS_SHOWN = 8
_ID_PREFIX = re.compile(r"[0-9a-f]{4,}")
_STORED_FIELDS = ("name", "metric", "parameters", "notes", "contents", "is_tracked", "conditions")


class Status(IntEnum):
    """How far a run has got, as the store's column `finished` says."""

    UNDER_WAY = 0
    COMPLETE = 1
    TO_BE_REPEATED = 2
    """Every question was asked, but some met an outage, or the results could not be saved."""


class _StoredRun(NamedTuple):
    run_id: str
    status: Status
    fields: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.fields["name"])


def begin(run: Run, key: str) -> None:
    """Store a run as under way. `key` names its program, model and questions."""
    started = datetime.now(UTC).isoformat(timespec="seconds")
    row = [run.run_id, key, started, Status.UNDER_WAY, _fields_json(run)]
    with store() as db:
        db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", row)


def record(run: Run, *outcomes: Outcome) -> None:
    """Add outcomes to a run, and store them."""
    run.outcomes.extend(outcomes)
    save(run, outcomes)


def save(run: Run, outcomes: Iterable[Outcome]) -> None:
    """Store outcomes of a run, in place of any earlier ones for their questions."""
    rows = ((run.run_id, outcome.id, json.dumps(outcome.to_dict())) for outcome in outcomes)
    with store() as db:
        db.executemany("REPLACE INTO results VALUES (?, ?, ?)", rows)


def finish(run: Run, status: Status = Status.COMPLETE) -> None:
    """Store that a run has asked all its questions, with its final notes."""
    with store() as db:
        db.execute("UPDATE runs SET finished = ?, details = ? WHERE id = ?", [status, _fields_json(run), run.run_id])


@contextmanager
def resuming(key: str, name: str) -> Iterator[Run | None]:
    """Hold an incomplete run of `key` that nobody is working on until the block ends, if there is one.

    One called `name` goes first. One that reached its end may have been compared, so it goes on only under its name.
    """
    candidates = _stored_runs("key = ? AND finished != ?", [key, Status.COMPLETE])
    candidates.sort(key=lambda stored: stored.name != name)
    for stored in candidates:
        with claimed(stored.run_id) as is_ours:
            status = status_of(stored.run_id)  # another process may have finished it before our claim
            can_go_on = status == Status.UNDER_WAY or (status == Status.TO_BE_REPEATED and stored.name == name)
            if is_ours and can_go_on:
                yield _load(stored)
                return
    yield None


def status_of(run_id: str) -> Status:
    """Return how far a run has got."""
    with store() as db:
        return Status(db.execute("SELECT finished FROM runs WHERE id = ?", [run_id]).fetchone()[0])


def find(reference: str) -> Run:
    """Return a finished run by its id, the start of its id, or its name. The latest run of a name is meant."""
    runs = _stored_runs()
    matches = [stored for stored in runs if stored.name == reference][:1]
    if not matches and _ID_PREFIX.fullmatch(reference):
        matches = [stored for stored in runs if stored.run_id.startswith(reference)]
    if not runs:
        raise InputError(f"There is no run {reference!r}. Make one with `eval`.")
    if len(matches) != 1:
        problem = "Several runs match" if matches else "There is no run"
        recent = "".join(f"\n  {stored.run_id}  {stored.name}" for stored in runs[:RECENT_RUNS_SHOWN])
        raise InputError(f"{problem} {reference!r}. The latest runs:{recent}")
    if matches[0].status == Status.UNDER_WAY:
        raise InputError(f"The run {reference} did not finish. Repeat its `eval` command to continue it.")
    return _load(matches[0])


def _stored_runs(condition: str = "1", values: Iterable[Any] = ()) -> list[_StoredRun]:
    """Return the runs that meet an SQL condition, the latest first."""
    query = f"SELECT id, finished, details FROM runs WHERE {condition} ORDER BY rowid DESC"
    with store() as db:
        rows = db.execute(query, list(values)).fetchall()
    return [_StoredRun(run_id, Status(finished), json.loads(details)) for run_id, finished, details in rows]


def _fields_json(run: Run) -> str:
    return json.dumps({name: getattr(run, name) for name in _STORED_FIELDS})


def _load(stored: _StoredRun) -> Run:
    with store() as db:
        rows = db.execute("SELECT outcome FROM results WHERE run_id = ? ORDER BY rowid", [stored.run_id]).fetchall()
    outcomes = [Outcome.from_dict(migrate_result(json.loads(result))) for (result,) in rows]
    return Run(stored.run_id, **stored.fields, outcomes=outcomes)
