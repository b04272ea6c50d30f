"""The order of text that is made of numbers, such as versions, codes and times of day."""

import re
from functools import lru_cache

BY_PARTS = "by_parts"


def compare_by_parts(left: str, right: str) -> int:
    """Compare two texts so that 1.10 follows 1.9, as a collation for SQLite."""
    return (_key(left) > _key(right)) - (_key(left) < _key(right))


@lru_cache(maxsize=50_000)
def _key(text: str) -> tuple[list[tuple[int, str]], str]:
    numbers = [digits.lstrip("0") for digits in re.findall(r"[0-9]+", text)]
    return [(len(digits), digits) for digits in numbers], text
