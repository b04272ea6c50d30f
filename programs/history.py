"""The earlier turns of a conversation, as the stage that rewrites a follow-up sees them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import dspy

from sourcewise.core.errors import InputError
from sourcewise.core.redaction import secrets_behind
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import Source
from sourcewise.core.text import clip, one_line, well_formed
from sourcewise.signatures.conversation import A_TURN
from sourcewise.sources.sql.secrets import stored_secrets

MOST_TURNS = 6
LONGEST_TEXT = 400
_BETWEEN_VALUES = re.compile(r"[,;|\n]")
History: TypeAlias = Sequence[Any] | dspy.History | None
"""Earlier answers, pairs of a question and its answer, or mappings with those two keys."""


def turns_of(history: History, placeholders: Placeholders | None = None, sources: Sequence[Source] = ()) -> list[str]:
    """Return the last few turns, the oldest first, with stand-ins for the secrets in their answers."""
    placeholders = placeholders or Placeholders("")
    turns = history.messages if isinstance(history, dspy.History) else history or ()
    return [_in_words(turn, placeholders, sources) for turn in list(turns)[-MOST_TURNS:]]


def _in_words(turn: Any, placeholders: Placeholders, sources: Sequence[Source]) -> str:
    if isinstance(turn, Mapping | dspy.Example) and "question" in turn and "answer" in turn:
        question = turn["question"]
        answer = turn
    elif isinstance(turn, tuple | list) and len(turn) == 2:
        question, answer = turn
    else:
        raise InputError("`history` is a list of earlier answers, or of pairs of a question and its answer.")
    secrets = set()
    if isinstance(answer, Mapping | dspy.Example):
        secrets = secrets_behind(answer.get("evidence") or ())
        answer = answer.get("answer", answer)
    secrets |= stored_secrets(sources, map(str.strip, _BETWEEN_VALUES.split(str(answer))))
    said = placeholders.hide_text(str(answer), secrets)
    return well_formed(A_TURN.format(question=_short(str(question)), answer=_short(said)))


def _short(text: str) -> str:
    return clip(one_line(text), LONGEST_TEXT)
