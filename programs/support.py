"""Answers that are generated text, and so need checking."""

from sourcewise.core.text import fold

UNSUPPORTED = "Not all of this answer occurs in the source: the model may have made it up."
_NO_ANSWER = {"not found", "none", "unknown", "no answer", "not found in the text"}


def stated_values(replies: list[str]) -> list[str]:
    return [reply for reply in replies if fold(reply) not in _NO_ANSWER]
