"""Counting tokens, and knowing how many a model can take."""

import re
from typing import Any

from dspy.lm15 import Request, TextPart

from sourcewise.core.text import UNSPACED
from sourcewise.lm.backends.routed import endpoint_of
from sourcewise.lm.context import CONTEXT_WINDOW, READS_WHOLE

NO_WINDOW = 100_000_000
"""More tokens than any model takes."""
TOKENS_PER_MESSAGE = 6
BILLIONS_OF_A_CAPABLE_MODEL = 4
_SIZE = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?)([bB]|(?<=\d{3})[mM])(?![a-zA-Z\d])")
_ALPHABETS = "\u0370-\u052f\u0590-\u06ff"  # Greek, Cyrillic, Hebrew and Arabic
# Long words, capitals, digits and other scripts split into more tokens than English prose does.
_PIECE = re.compile(rf"[A-Z]?[a-z]{{1,5}}|[A-Z]{{1,2}}|[{_ALPHABETS}]{{1,2}}| {{2,8}}| (?=\d)|[^ ]")
_UNSPACED = re.compile(f"[{UNSPACED}\uac00-\ud7af]")  # Chinese, Japanese and Korean
_EMOJI = re.compile("[\U00010000-\U0010ffff]")
CHARACTERS_FOR_AN_EXTRA_TOKEN = 4


def estimate_tokens(text: str) -> int:
    """A count that errs high for multilingual tokenizers, for servers whose own we cannot ask."""
    extra = len(_UNSPACED.findall(text)) // CHARACTERS_FOR_AN_EXTRA_TOKEN + 2 * len(_EMOJI.findall(text))
    return len(_PIECE.findall(text)) + extra


def count_tokens(lm: Any, text: str) -> int:
    return int(getattr(lm.engine, "count_tokens", estimate_tokens)(text))


def window_of(lm: Any) -> int:
    """Return the window of any DSPy model. For a user's own, `dspy.configure(context_window=...)` sets it."""
    stated = getattr(lm.engine, "window", None) or CONTEXT_WINDOW.get()
    if stated:
        return int(stated)
    endpoint = endpoint_of(lm)
    return usable_window(endpoint.known_window, endpoint.assumed_window)


def usable_window(known: int | None, assumed: int) -> int:
    """Return the window to fit prompts to. A text is never cut to an assumed one: the server is left to judge."""
    if known:
        return known
    return NO_WINDOW if READS_WHOLE.get() else assumed


def is_small(lm: Any) -> bool:
    """Whether the model's name gives it fewer than four billion parameters, as `granite-3.3-2b` does."""
    sizes = [float(size) / (1000 if unit in "mM" else 1) for size, unit in _SIZE.findall(lm.model.rpartition("/")[2])]
    return bool(sizes) and max(sizes) < BILLIONS_OF_A_CAPABLE_MODEL


def texts_of(prompt: Request | Any) -> list[str]:
    """The text of each message in a request or an adapter's prompt."""
    turns = ["".join(part.text for part in turn.parts if isinstance(part, TextPart)) for turn in prompt.messages]
    return [prompt.system, *turns] if isinstance(prompt.system, str) else turns


def messages_of(request: Request) -> list[dict[str, str]]:
    """A request's turns in the form that chat templates take."""
    roles = [*["system"] * isinstance(request.system, str), *(turn.role for turn in request.messages)]
    return [{"role": role, "content": text} for role, text in zip(roles, texts_of(request), strict=True)]


def framing_tokens(texts: list[str]) -> int:
    return TOKENS_PER_MESSAGE * (len(texts) + 1)
