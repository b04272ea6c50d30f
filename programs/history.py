"""Follow-up questions: the earlier turns of a conversation, and the whole question that a follow-up stands for."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import dspy

from sourcewise.core.errors import InputError
from sourcewise.core.sensitive import Placeholders, secrets_behind
from sourcewise.core.source import Source
from sourcewise.core.text import clip, one_line, well_formed
from sourcewise.signatures.conversation import A_TURN
from sourcewise.sources.sql.secrets import stored_secrets

MOST_TURNS = 6
LONGEST_TEXT = 400
_BETWEEN_VALUES = re.compile(r"[,;|\n]")
History: TypeAlias = Sequence[Any] | dspy.History | None
"""Earlier answers, pairs of a question and its answer, or mappings with those two keys."""


def whole_question(question: str, history: History, sources: Sequence[Source], rewrite: dspy.Module) -> str:
    """Return the question in words that need no earlier turn. With no history it is that already."""
    placeholders = Placeholders(question)
    turns = turns_of(history, placeholders, sources)
    if not turns:
        return question
    rewritten: str = placeholders.reveal(rewrite(earlier_turns=turns, follow_up=question).whole_question)
    return rewritten


def turns_of(history: History, placeholders: Placeholders | None = None, sources: Sequence[Source] = ()) -> list[str]:
    """Return the last few turns, the oldest first, with stand-ins for the secrets in their answers."""
    placeholders = placeholders or Placeholders("")
    if isinstance(history, dspy.History):
        history = history.messages
    last_turns = list(history or ())[-MOST_TURNS:]
    return [_in_words(turn, placeholders, sources) for turn in last_turns]


def _in_words(turn: Any, placeholders: Placeholders, sources: Sequence[Source]) -> str:
    question, answer = _question_and_answer(turn)
    secrets = set()
    if isinstance(answer, Mapping | dspy.Example):
        secrets = secrets_behind(answer.get("evidence") or ())
        answer = answer.get("answer", answer)
    values = [value.strip() for value in _BETWEEN_VALUES.split(str(answer))]
    secrets |= stored_secrets(sources, values)
    safe_answer = placeholders.hide_text(str(answer), secrets)
    return well_formed(A_TURN.format(question=_shortened(str(question)), answer=_shortened(safe_answer)))


def _question_and_answer(turn: Any) -> tuple[Any, Any]:
    if isinstance(turn, Mapping | dspy.Example) and "question" in turn and "answer" in turn:
        return turn["question"], turn
    if isinstance(turn, tuple | list) and len(turn) == 2:
        return turn[0], turn[1]
    raise InputError("`history` is a list of earlier answers, or of pairs of a question and its answer.")


def _shortened(text: str) -> str:
    return clip(one_line(text), LONGEST_TEXT)
