"""What MLflow is told of a finished run."""

from collections.abc import Collection
from typing import Any

from sourcewise.core.sensitive import without_secrets
from sourcewise.core.text import clip
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.charts import SHARE_FILE, Result, share_chart
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.scoring.examples import as_texts
from sourcewise.scoring.loop import Outcome

LONGEST_CELL = 300
LONGEST_REASON = 1000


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
            "reading_tokens": run.reading.tokens,
            **run.usage.to_dict(),
        }
    )
    _log_confidence(tracked, run)
    _log_models(tracked, run)
    tracked.log_table("questions.json", [_question_row(outcome, run.metric) for outcome in run.outcomes])


def _log_confidence(tracked: TrackedRun, run: Run) -> None:
    """Log the score against the share of the questions that is answered, if the answers have probabilities."""
    confidence = run.confidence
    if not confidence or not tracked.is_on:
        return
    tracked.log_metrics(confidence.measures())
    tracked.log_series("score_by_percent_answered", {round(100 * part.share): part.score for part in confidence.shares})
    tracked.log_chart(SHARE_FILE, share_chart([Result.of(run)], run.metric))


def _log_models(tracked: TrackedRun, run: Run) -> None:
    """Log each model's questions, score and cost, if more than one gave answers."""
    parts = run.by_model()
    if len(parts) > 1:
        tracked.log_table("models.json", [{"model": model, **part.score_and_cost()} for model, part in parts.items()])


def _question_row(outcome: Outcome, metric: str) -> dict[str, Any]:
    """Return one question's row of that table."""
    return {
        "id": outcome.id,
        "question": clip(outcome.question, LONGEST_CELL),
        "gold": gold_in_a_cell(outcome),
        "answer": answer_in_a_cell(outcome),
        "score": outcome.scores[metric],
        "probability": outcome.probability,
        "fault": fault_in_words(outcome),
        "error": in_a_cell(outcome.error or "", outcome.secrets()),
        "model": outcome.model,
        "tokens": outcome.answering.tokens,
    }


def changed_questions(a: Run, b: Run, names: tuple[str, str]) -> list[dict[str, Any]]:
    """Return the questions that `b` gained or lost, with each run's answer under its name in `names`."""
    name_a, name_b = names
    rows = []
    for change, pairs in (("lost", lost_by(a, b)), ("gained", gained_by(a, b))):
        for before, after in pairs:
            row = {
                "change": change,
                "question": in_a_cell(after.question),
                name_a: answer_in_a_cell(before),
                name_b: answer_in_a_cell(after),
                "gold": gold_in_a_cell(after),
                "id": after.id,
            }
            rows.append(row)
    return rows


def lost_by(a: Run, b: Run) -> list[tuple[Outcome, Outcome]]:
    """Return the outcomes, in `a` and in `b`, of each question on which `b` scored less."""
    in_a = {outcome.id: outcome for outcome in a.outcomes}
    pairs = [(in_a[outcome.id], outcome) for outcome in b.outcomes]
    return [(before, after) for before, after in pairs if after.scores[b.metric] < before.scores[b.metric]]


def gained_by(a: Run, b: Run) -> list[tuple[Outcome, Outcome]]:
    """Return the same of each question on which `b` scored more."""
    return [(before, after) for after, before in lost_by(b, a)]


def fault_in_words(outcome: Outcome) -> str:
    """Return the kind of a wrong answer's fault, its stage and its reason, as far as each is known."""
    fault = outcome.fault
    text = " in ".join(filter(None, [fault.get("kind"), fault.get("stage")]))
    if fault.get("why"):
        text += f": {fault['why']}"
    return clip(without_secrets(text, outcome.secrets()), LONGEST_REASON)


def answer_in_a_cell(outcome: Outcome) -> str:
    """Return an answer as one short text, without any credential or personal number. It is never blank."""
    if outcome.error is not None:
        return in_a_cell(f"Failed: {outcome.error}", outcome.secrets())
    return in_a_cell(outcome.answer, outcome.secrets()) or "Not found"


def gold_in_a_cell(outcome: Outcome) -> str:
    """Return the gold answer in the same way."""
    return in_a_cell(outcome.gold, outcome.secrets()) or "Not found"


def in_a_cell(values: Any, secrets: Collection[str] = ()) -> str:
    """Return values as one short text, without any credential or personal number."""
    return clip(without_secrets(" | ".join(as_texts(values)[:LONGEST_CELL]), secrets), LONGEST_CELL)
