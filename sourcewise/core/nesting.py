"""A limit on how deeply users' data may nest. Past it, code that recurses would overflow its stack."""

import json
from typing import Any

DEEPEST = 50


class NestingError(ValueError):
    """The data is nested past the limit."""

    def __init__(self) -> None:
        super().__init__(f"it is nested more deeply than the limit of {DEEPEST} levels")


def parse_json(text: str | bytes) -> Any:
    """Parse JSON as `json.loads` does, or raise `NestingError`."""
    try:
        return check_depth(json.loads(text))
    except RecursionError:
        raise NestingError from None


def check_depth(value: Any) -> Any:
    """Return the value, or raise `NestingError`."""
    level = [value]
    for _ in range(DEEPEST + 1):
        deeper: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                deeper.extend(item.values())
            elif isinstance(item, list | tuple):
                deeper.extend(item)
        if not deeper:
            return value
        level = deeper
    raise NestingError
