"""The texts of a prompt, and estimates of how many tokens they hold."""

import re

from dspy.adapters import Prompt
from dspy.lm15 import Request, TextPart

from sourcewise.core.text import UNSPACED

TOKENS_PER_MESSAGE = 6
CHARACTERS_FOR_AN_EXTRA_TOKEN = 4
EXTRA_TOKENS_IN_AN_EMOJI = 2
_ALPHABETS = "\u0370-\u052f\u0590-\u06ff"  # Greek, Cyrillic, Hebrew and Arabic
# Long words, capitals, digits and other scripts split into more tokens than English prose does.
_PIECE = re.compile(rf"[A-Z]?[a-z]{{1,5}}|[A-Z]{{1,2}}|[{_ALPHABETS}]{{1,2}}| {{2,8}}| (?=\d)|[^ ]")
_UNSPACED = re.compile(f"[{UNSPACED}\uac00-\ud7af]")  # Chinese, Japanese and Korean
_EMOJI = re.compile("[\U00010000-\U0010ffff]")


def estimate_tokens(text: str) -> int:
    """Return a count that errs high for multilingual tokenizers, for servers whose own we cannot ask."""
    for_unspaced = len(_UNSPACED.findall(text)) // CHARACTERS_FOR_AN_EXTRA_TOKEN
    for_emoji = len(_EMOJI.findall(text)) * EXTRA_TOKENS_IN_AN_EMOJI
    return len(_PIECE.findall(text)) + for_unspaced + for_emoji


def framing_tokens(texts: list[str]) -> int:
    """Return how many tokens a chat template adds around these messages and before the reply."""
    return TOKENS_PER_MESSAGE * (len(texts) + 1)


def messages_of(prompt: Request | Prompt) -> list[dict[str, str]]:
    """Return a prompt's turns in the form that chat templates take."""
    messages = []
    if isinstance(prompt.system, str):
        messages.append({"role": "system", "content": prompt.system})
    for turn in prompt.messages:
        text = "".join(part.text for part in turn.parts if isinstance(part, TextPart))
        messages.append({"role": turn.role, "content": text})
    return messages


def texts_of(prompt: Request | Prompt) -> list[str]:
    """Return the text of each of a prompt's turns."""
    return [message["content"] for message in messages_of(prompt)]
