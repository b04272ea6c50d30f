"""Answers that are generated text, and so need checking."""

import re

from sourcewise.core.text import fold

UNSUPPORTED = "Not all of this answer occurs in the source: the model may have made it up."
_NO_ANSWER = {"not found", "none", "unknown", "no answer"}
_NOT_SAID = re.compile(
    r"[^.,;]*\b(?:not (?:\w+ly )?(?:found|specified|mentioned|stated|given|provided) in the (?:text|document|passage)"
    r"|the (?:text|document|passage) does not (?:say|specify|mention|state|provide)[^.,;]*)\.?",
    re.IGNORECASE,
)


def stated_values(replies: list[str]) -> list[str]:
    return [reply for reply in replies if fold(reply) not in _NO_ANSWER and not _NOT_SAID.fullmatch(reply)]
