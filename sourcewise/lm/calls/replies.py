"""Telling a whole reply from a cut one."""

import re

from dspy.lm15 import RefusalPart, Response

from sourcewise.core.text import clip, one_line, well_formed
from sourcewise.lm.errors import CutReplyError
from sourcewise.lm.private_api import response_text

CUT_OFF = "The model's reply was cut off at the output limit, so it was not used. --reply-tokens raises that."
_THOUGHTS = re.compile(r"\A.*</think>", re.DOTALL)


def text_of(response: Response) -> str:
    """Return a reply's text, thinking and all."""
    return well_formed(response_text(response) or "")


def whole_text(response: Response) -> str:
    """Return the reply without its thinking. A reply that never reached its end is an error."""
    text = _THOUGHTS.sub("", text_of(response)).strip()
    refusal = " ".join(part.text for part in response.message.parts if isinstance(part, RefusalPart))
    if refusal:
        raise CutReplyError(f"The model declined to answer: {clip(one_line(refusal), 200)}")
    if response.finish_reason == "length":
        raise CutReplyError(CUT_OFF)
    if response.finish_reason in ("content_filter", "error"):
        raise CutReplyError(f"The provider stopped the reply ({response.finish_reason}), so it was not used.")
    if text.startswith("<think>"):
        raise CutReplyError("The model's reply ended inside its <think> block, so it was not used.")
    return text
