"""Putting a wrong answer in words, for a report or a teacher, without any secret that it holds."""

from typing import Any

from sourcewise.core.sensitive import secrets_of, without_secrets
from sourcewise.core.text import clip, one_line
from sourcewise.scoring.examples import as_texts, gold_of, predicted_by
from sourcewise.scoring.loop import Outcome

MISSES_SHOWN = 3
LONGEST_GOLD = 80
LONGEST_PREDICTION = 120
LONGEST_ANSWER_FOR_A_TEACHER = 4000
NOTHING = "(nothing)"


def miss(example: Any, outcome: Any) -> str:
    """Return a line with the question, its gold answer, and the outcome: a prediction or an exception."""
    gold = " | ".join(gold_of(example)) or example.get("sql") or NOTHING
    if isinstance(outcome, Exception):
        predicted = f"(failed: {outcome})"
    else:
        secrets = secrets_of(outcome, example.question)
        predicted = without_secrets(" | ".join(predicted_by(outcome)), secrets) or NOTHING
    predicted = clip(one_line(predicted), LONGEST_PREDICTION)
    return f"{example.question}  gold: {clip(gold, LONGEST_GOLD)}  predicted: {predicted}"


def with_misses(summary: str, misses: list[str]) -> str:
    """Return the summary with the first few misses indented under it."""
    return "\n  ".join([summary, *misses[:MISSES_SHOWN]])


def gold_text(outcome: Outcome) -> str:
    """Return the gold answer, or the gold query, as a teacher is shown it."""
    return _for_a_teacher(outcome.gold, outcome)


def predicted_text(outcome: Outcome) -> str:
    """Return the program's answer, or its query, as a teacher is shown it."""
    if outcome.error:
        return _for_a_teacher(f"(failed: {outcome.error})", outcome)
    return _for_a_teacher(outcome.answer, outcome)


def hide_secrets(text: str, outcome: Outcome) -> str:
    """Return the text without the credentials and personal numbers in an answer's evidence or its gold answer."""
    return without_secrets(text, outcome.secrets())


def _for_a_teacher(values: Any, outcome: Outcome) -> str:
    text = hide_secrets(" | ".join(as_texts(values)), outcome)
    return clip(text, LONGEST_ANSWER_FOR_A_TEACHER) or NOTHING
