"""Showing what went wrong when an optimizer learns nothing."""

from typing import Any

from sourcewise.core.sensitive import secrets_behind, without_secrets
from sourcewise.core.text import clip, one_line
from sourcewise.scoring.examples import gold_of, predicted_by

MISSES_SHOWN = 3
LONGEST_GOLD = 80
LONGEST_PREDICTION = 120


def miss(example: Any, outcome: Any) -> str:
    """Return a line with the question, its gold answer, and the outcome: a prediction or an exception."""
    gold = " | ".join(gold_of(example)) or example.get("sql") or "(nothing)"
    if isinstance(outcome, Exception):
        predicted = f"(failed: {outcome})"
    else:
        secrets = secrets_behind(outcome.get("evidence", ()), example.question)
        predicted = without_secrets(" | ".join(predicted_by(outcome)), secrets) or "(nothing)"
    predicted = clip(one_line(predicted), LONGEST_PREDICTION)
    return f"{example.question}  gold: {clip(gold, LONGEST_GOLD)}  predicted: {predicted}"


def with_misses(summary: str, misses: list[str]) -> str:
    """Return the summary with the first few misses indented under it."""
    return "\n  ".join([summary, *misses[:MISSES_SHOWN]])
