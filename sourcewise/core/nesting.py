"""A limit on how deeply users' data may nest. Past it, code that recurses would overflow its stack."""

import json
from typing import Any

DEEPEST = 50


class NestingError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"it is nested more deeply than the limit of {DEEPEST} levels")


def parse_json(text: str | bytes) -> Any:
    """`json.loads`, within the limit."""
    try:
        return check_depth(json.loads(text))
    except RecursionError:
        raise NestingError from None


def check_depth(value: Any) -> Any:
    """Return the value, or raise `NestingError`."""
    level = [value]
    for _ in range(DEEPEST + 1):
        containers = (each.values() if isinstance(each, dict) else each for each in level if _is_nested(each))
        if not (level := [item for container in containers for item in container]):
            return value
    raise NestingError


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)
