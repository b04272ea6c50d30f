"""Finding the credentials and personal numbers in an answer, before it is passed on or kept for others to see."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from sourcewise.core.evidence import Evidence
from sourcewise.core.sensitive import SHORTEST_SECRET, Placeholders


def secrets_behind(evidence: Iterable[Evidence | Mapping[str, Any]], question: str = "") -> set[str]:
    """Return the sensitive values in an answer's evidence, other than those that the question gives."""
    found: set[str] = set()
    for item in evidence:
        if isinstance(item, Evidence):
            found.update(_secrets_of(asdict(item), question))
        elif isinstance(item, Mapping) and "kind" in item:  # a user's own module may keep anything as evidence
            found.update(_secrets_of(item, question))
    return {secret for secret in found if len(secret) >= SHORTEST_SECRET}


def _secrets_of(item: Mapping[str, Any], question: str) -> Iterator[str]:
    placeholders = Placeholders(question)
    if item["kind"] == "triple":
        placeholders.hide(item["relation"], item["tail"])
    elif item["kind"] in ("query", "cells"):
        placeholders.hide_rows(item["columns"], dict(enumerate(map(tuple, item["rows"]))))
    return map(str, placeholders.hidden_values())
