"""What MLflow is told of a finished run."""

from collections.abc import Collection
from typing import Any

from sourcewise.core.sensitive import secrets_behind, without_secrets
from sourcewise.core.text import clip
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.scoring.examples import as_texts
from sourcewise.scoring.loop import Outcome

LONGEST_CELL = 300


def log_results(tracked: TrackedRun, run: Run) -> None:
    """Log a run's scores and cost, and a table of its questions."""
    low, high = run.interval
    tracked.log_metrics(
        {
            "score": run.score,
            "score_low": low,
            "score_high": high,
            **run.metrics,
            "questions": run.questions_in_words,
            "errors": run.errors,
            **{f"faults/{name}": count for name, count in run.faults.items()},
            "seconds_per_question": run.seconds_per_question,
            "tokens_per_question": run.tokens_per_question,
            **run.usage.to_dict(),
        }
    )
    tracked.log_table("questions.json", [_question_row(outcome, run.metric) for outcome in run.outcomes])


def _question_row(outcome: Outcome, metric: str) -> dict[str, Any]:
    """Return one question's row of that table."""
    return {
        "id": outcome.id,
        "question": clip(outcome.question, LONGEST_CELL),
        "gold": in_a_cell(outcome.gold, secrets_of(outcome)),
        "answer": answer_in_a_cell(outcome),
        "score": outcome.scores[metric],
        "fault": " ".join(outcome.fault.values()).strip(),
        "error": outcome.error or "",
        "tokens": outcome.usage.tokens,
    }


def changed_questions(a: Run, b: Run, names: tuple[str, str]) -> list[dict[str, Any]]:
    """Return the questions that `b` gained or lost, with each run's answer under its name in `names`."""
    name_a, name_b = names
    outcomes_a = {outcome.id: outcome for outcome in a.outcomes}
    rows = []
    for after in b.outcomes:
        before = outcomes_a[after.id]
        change = after.scores[b.metric] - before.scores[b.metric]
        if not change:
            continue
        rows.append(
            {
                "change": "gained" if change > 0 else "lost",
                "id": after.id,
                "question": in_a_cell(after.question),
                "gold": in_a_cell(after.gold, secrets_of(after)),
                name_a: answer_in_a_cell(before),
                name_b: answer_in_a_cell(after),
            }
        )
    return rows


def secrets_of(outcome: Outcome) -> set[str]:
    """Return the credentials and personal numbers behind an answer. A dashboard is shared, so it shows none."""
    return secrets_behind(outcome.details.get("evidence", ()), outcome.question) | set(outcome.secret_gold)


def answer_in_a_cell(outcome: Outcome) -> str:
    """Return an answer as one short text, without any credential or personal number."""
    return in_a_cell(outcome.answer, secrets_of(outcome))


def in_a_cell(values: Any, secrets: Collection[str] = ()) -> str:
    """Return values as one short text, without any credential or personal number."""
    return clip(without_secrets(" | ".join(as_texts(values)[:LONGEST_CELL]), secrets), LONGEST_CELL)
