"""Reading JSON in a reply with the parser of DSPy's adapters, but never a reply that was cut or garbled."""

import json
import re
from typing import Any

from sourcewise.lm.private_api import parse_value

_FENCED = re.compile(r"\A```\w*\s*(.*?)\s*```\Z", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?")
_PADDING = re.compile(r"\s+|,(?=\s*[\]}])")


def json_in(reply: str, *, opening: str = "") -> Any:
    """Return the JSON value that the whole reply is, bare or fenced. Raises `ValueError` if it is none.

    `opening` is the bracket that the value must start with. DSPy forgives a trailing comma, or a line break in a
    string. It would also close what was cut off and drop what does not fit, and those repairs are refused.
    """
    text = _FENCED.sub(r"\1", reply.strip())
    if not text.startswith(opening):
        raise ValueError(f"it does not start with {opening}")
    try:
        value = parse_value(text, Any)
        is_whole = _skeleton(json.dumps(value)) == _skeleton(text)
    except (RecursionError, TypeError):
        is_whole = False
    if not is_whole:
        raise ValueError("it is not whole JSON")
    return value


def _skeleton(text: str) -> str:
    """Return JSON with every string empty and every number 0, which leaves its structure."""
    without_strings = _STRING.sub('""', text)
    return _PADDING.sub("", _NUMBER.sub("0", without_strings))
