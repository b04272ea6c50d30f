"""Showing what went wrong when an optimizer learns nothing."""

from typing import Any

from sourcewise.core.text import clip, one_line
from sourcewise.scoring.examples import gold_of, predicted_by

MISSES_SHOWN = 3


def miss(example: Any, outcome: Any) -> str:
    """The gold answer beside the prediction, or beside the error."""
    gold = " | ".join(gold_of(example)) or example.get("sql") or "(nothing)"
    said = (
        f"(failed: {outcome})" if isinstance(outcome, Exception) else " | ".join(predicted_by(outcome)) or "(nothing)"
    )
    return f"{example.question}  gold: {clip(gold, 80)}  predicted: {clip(one_line(said), 120)}"


def with_misses(summary: str, misses: list[str]) -> str:
    return "\n  ".join([summary, *misses[:MISSES_SHOWN]])
