"""The earlier turns of a conversation, as the stage that rewrites a follow-up sees them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import dspy

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip, one_line, well_formed
from sourcewise.signatures.conversation import A_TURN

MOST_TURNS = 6
LONGEST_TEXT = 400
History: TypeAlias = Sequence[Any] | dspy.History | None
"""Earlier answers, pairs of a question and its answer, or mappings with those two keys."""


def turns_of(history: History) -> list[str]:
    """The last few, the oldest first."""
    turns = history.messages if isinstance(history, dspy.History) else history or ()
    return [_in_words(turn) for turn in list(turns)[-MOST_TURNS:]]


def _in_words(turn: Any) -> str:
    if isinstance(turn, Mapping | dspy.Example) and "question" in turn and "answer" in turn:
        turn = (turn["question"], turn["answer"])
    if not (isinstance(turn, tuple | list) and len(turn) == 2):
        raise InputError("`history` is a list of earlier answers, or of pairs of a question and its answer.")
    question, answer = (clip(one_line(str(getattr(each, "answer", each))), LONGEST_TEXT) for each in turn)
    return well_formed(A_TURN.format(question=question, answer=answer))
