"""Keeping keys and passwords out of messages and stored text."""

import os
import re

OPENAI_KEY = "OPENAI_API_KEY"
SHORTEST_SECRET = 6
_SECRET_NAME = re.compile(r"API_?KEY|_KEY$|_TOKEN$|BEARER_TOKEN|PASSWORD|_PWD$|SECRET", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*):\S*@")
_QUERY_SECRET = re.compile(
    r"((?:passw(?:or)?d|pwd|api[_-]?key|token|secret|[?&](?:key|sig))(?:=|%3D))[^&;\s]+", re.IGNORECASE
)


def redact(text: str, *keys: str) -> str:
    """Hide passwords in URLs, these keys, and any secret from the environment: servers echo wrong keys in errors."""
    from_environment = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    # The longest goes first, since another secret may be a part of it.
    for secret in sorted(map(str.strip, [*keys, *from_environment]), key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "***")
    text = _URL_PASSWORD.sub(r"\1:***@", text)
    return _QUERY_SECRET.sub(r"\1***", text)
