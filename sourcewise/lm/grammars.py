"""Pieces of GBNF, the form of grammar that both embedded engines take."""

import re
from collections.abc import Iterable
from itertools import groupby
from os.path import commonprefix


def literal(text: str) -> str:
    """`text` as a GBNF string."""
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda match: f"\\x{ord(match[0]):02x}", text) + '"'


def one_of(texts: Iterable[str]) -> str:
    """An expression that matches just these texts, as a tree of their shared starts.

    Given a plain list with repeated parts, OpenVINO's grammar compiler merges states and lets other texts through.
    """
    ordered = sorted(set(texts))
    start = commonprefix(ordered)  # noqa: RUF071  (these are not paths)
    if not (rests := [text[len(start) :] for text in ordered if text != start]):
        return literal(start)
    branches = " | ".join(one_of(group) for _, group in groupby(rests, key=lambda rest: rest[0]))
    return f"{literal(start) if start else ''} ({branches}){'?' * (start in ordered)}".lstrip()
