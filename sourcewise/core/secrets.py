"""Keeping keys and passwords out of messages and stored text."""

import os
import re

SHORTEST_SECRET = 6
_SECRET_NAME = re.compile(r"API_KEY|_TOKEN$|PASSWORD|SECRET")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*):\S*@")
_QUERY_SECRET = re.compile(r"((?:passw(?:or)?d|pwd|api[_-]?key|token)(?:=|%3D))[^&;\s]+", re.IGNORECASE)


def redact(text: str) -> str:
    """Hide passwords in URLs, and any secret from the environment: servers echo wrong keys in their errors."""
    for name, value in os.environ.items():
        if len(value) >= SHORTEST_SECRET and _SECRET_NAME.search(name):
            text = text.replace(value, "***")
    return _QUERY_SECRET.sub(r"\1***", _URL_PASSWORD.sub(r"\1:***@", text))
