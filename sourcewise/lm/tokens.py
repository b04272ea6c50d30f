"""Counting tokens, and knowing how many a model can take."""

import re
from typing import Any

import dspy
from dspy.lm15 import Request, TextPart

DEFAULT_WINDOW = 8192
OLLAMA_WINDOW = 4096
TOKENS_PER_MESSAGE = 6
# Long words, capitals, digits and other scripts split into more tokens than prose does.
_PIECE = re.compile(r"[A-Z]?[a-z]{1,5}|[A-Z]{1,2}| {2,8}| (?=\d)|[^ ]")


def estimate_tokens(text: str) -> int:
    """A count that errs high for the usual tokenizers, for servers whose own we cannot ask."""
    return len(_PIECE.findall(text)) + len(text.encode(errors="replace")) - len(text)


def count_tokens(lm: Any, text: str) -> int:
    return int(getattr(lm.engine, "count_tokens", estimate_tokens)(text))


def window_of(lm: Any) -> int:
    """The window of any DSPy model. For a user's own, `dspy.configure(context_window=...)` sets it."""
    return int(getattr(lm.engine, "window", None) or dspy.settings.get("context_window") or listed_window(lm.model))


def listed_window(model: str) -> int:
    if model.startswith("ollama"):
        return OLLAMA_WINDOW
    return int(listing(model).get("max_input_tokens") or DEFAULT_WINDOW)


def listing(model: str) -> dict[str, Any]:
    """What DSPy's bundled table says of a hosted model: its window and prices."""
    from dspy.clients.model_metadata import model_info

    provider, _, name = model.partition("/") if "/" in model else ("openai", "", model)
    return dict(model_info(provider, name) or {})


def texts_of(prompt: Request | Any) -> list[str]:
    """The text of each message in a request or an adapter's prompt."""
    turns = ["".join(part.text for part in turn.parts if isinstance(part, TextPart)) for turn in prompt.messages]
    return [prompt.system, *turns] if isinstance(prompt.system, str) else turns


def framing_tokens(texts: list[str]) -> int:
    return TOKENS_PER_MESSAGE * (len(texts) + 1)
