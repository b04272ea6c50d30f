"""Showing what went wrong when an optimizer learns nothing."""

from typing import Any

from sourcewise.core.redaction import secrets_behind
from sourcewise.core.sensitive import without_secrets
from sourcewise.core.text import clip, one_line
from sourcewise.scoring.examples import gold_of, predicted_by

MISSES_SHOWN = 3


def miss(example: Any, outcome: Any) -> str:
    """The gold answer beside the prediction, or beside the error."""
    gold = " | ".join(gold_of(example)) or example.get("sql") or "(nothing)"
    if isinstance(outcome, Exception):
        said = f"(failed: {outcome})"
    else:
        secrets = secrets_behind(outcome.get("evidence", ()), example.question)
        said = without_secrets(" | ".join(predicted_by(outcome)), secrets) or "(nothing)"
    return f"{example.question}  gold: {clip(gold, 80)}  predicted: {clip(one_line(said), 120)}"


def with_misses(summary: str, misses: list[str]) -> str:
    return "\n  ".join([summary, *misses[:MISSES_SHOWN]])
